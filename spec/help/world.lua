-- Makes one of every public object, on a small graph, under the names that the help's examples use.
local ge = require("gengine")

local MAKERS = {
  "cfg = ge.config{ device = 'cpu', loader = { threads = 2, batch_size = 16 }, model = { hidden = 4 } }",
  "data = ge.generate('demo', { scale = 0.02 })",
  "g = data.graph",
  "a = ge.array('f32', { { 1, 2 }, { 3, 4 }, { 5, 6 } })",
  "view = a:view()",
  "f = ge.feature(data.node.x, { graph = g, device = 'cpu', cache = { host = { size = '10%' } } })",
  "sampler = ge.sampler(g, { fanouts = { 2, 2 } })",
  "loader = ge.loader(data, cfg)",
  "batch = loader:batch(1, 1)",
  "block = batch.blocks[1]",
  "stats = loader:stats()",
  "model = ge.nn.sage(data, cfg)",
  "adam = ge.nn.adam(model, cfg.train)",
  "heap = ge.heap(8)",
  "trace = ge.record_trace(data, cfg)",
  "study = ge.simulate(data, cfg, { policies = { 'degree' }, sizes = { '10%' } })",
  "plot = ge.plot.lines{ 1, 2 }",
  "scores = g:in_degrees()",
}

local makers = {}
for _, code in ipairs(MAKERS) do
  makers[code:match("^%w+")] = code
end
-- The example of any other class makes one.
for _, group in ipairs(require("gengine.help.catalog")) do
  makers[group.variable] = makers[group.variable] or not group.value and group.doc.example or nil
end

-- Gives a table of globals, each made when it is first read, and a function that runs code with them.
return function()
  local globals, begun =
    {
      ge = ge,
      print = function(...)
        for i = 1, select("#", ...) do
          assert(tostring((select(i, ...))))
        end
      end,
    }, {}
  local function run(code)
    local as_printed = code:gsub("%f[%w]local ", "")
    return setfenv(assert(loadstring("return " .. as_printed) or loadstring(as_printed, "=" .. code)), globals)()
  end
  setmetatable(globals, {
    __index = function(_, name)
      if makers[name] and not begun[name] then
        begun[name] = true
        run(makers[name])
        return rawget(globals, name)
      end
      return _G[name]
    end,
  })
  return globals, run
end
