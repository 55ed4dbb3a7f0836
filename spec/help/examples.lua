-- Runs every example of the help in the present folder, each with new objects. Prints those that fail, and the count.
package.path = arg[0]:gsub("spec/help/[^/]*$", "?.lua;") .. package.path
local catalog = require("gengine.help.catalog")
local new_world = require("spec.help.world")

-- A policy's hooks are given their cache by a feature.
local IN_POLICY = [[
local f = ge.feature(data.node.x, { graph = g, seeds = data.split.train, fanouts = { 2 }, batch_size = 16,
  device = "cpu", cache = { host = { size = "10%%", policy = "example.lua" } } })
for _ in ge.loader(ge.dataset{ graph = g, node = { x = f }, split = data.split }, cfg):epoch(1) do end]]

local count = 0
local function check(name, example)
  local _, run = new_world()
  if name:match("^cache") or name == "hooks" then
    local file = assert(io.open("example.lua", "w"))
    file:write(("return function(cache) local scores, policy, hooks = cache.graph:in_degrees()\n%s\n"):format(example))
    file:write("return hooks or policy(cache) end")
    file:close()
    example = IN_POLICY:format()
  end
  local ok, problem = pcall(function()
    return tostring((run(example)))
  end)
  count = count + 1
  if not ok then
    print(("FAILED %s: %s"):format(name, problem))
  end
  collectgarbage()
end

for _, group in ipairs(catalog) do
  check(group.variable, group.doc.example or "")
  for _, entry in ipairs(group.functions) do
    check(entry.name, entry.doc.example or "")
  end
end
for _, key in ipairs(require("gengine.config").reference()) do
  check("key " .. key[1], require("gengine.help").text("cfg." .. key[1]):match("Example: (.*)$"))
end
print(count .. " examples")
