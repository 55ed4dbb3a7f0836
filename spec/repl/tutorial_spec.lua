local support = require("spec.support.helpers")

-- The steps of a page's `console` blocks: what is typed, and what it prints.
local function steps_of(page)
  local steps = {}
  for block in page:gmatch("```console\n(.-)```") do
    for line in block:gmatch("([^\n]*)\n") do
      local prompt, typed = line:match("^(>>?) (.*)$")
      steps[#steps + 1] = prompt == ">" and { typed = "", printed = "" } or nil
      local part = prompt and "typed" or "printed"
      steps[#steps][part] = steps[#steps][part] .. (typed or line) .. "\n"
    end
  end
  return steps
end

-- An ellipsis stands for anything, and the width of a column may differ.
local function as_pattern(printed)
  return "^" .. printed:gsub("%p", "%%%0"):gsub(" +", " +"):gsub("…", ".-") .. "$"
end

describe("the tutorial #slow", function()
  it("has a transcript that the REPL gives", function()
    local page, typed = support.read("docs/tutorial.md"), {}
    local steps = steps_of(page)
    for i, step in ipairs(steps) do
      typed[i] = step.typed .. "do io.write('\\f') end\n"
    end
    local input = support.file("input", table.concat(typed))
    local output =
      support.succeeds(("cd %s && %s < %s 2>&1"):format(support.path(""), page:match("gengine repl[^`\n]*"), input))
    local count = 0
    for printed in output:gmatch("([^\f]*)\f") do
      count = count + 1
      local step = steps[count]
      assert(printed:find(as_pattern(step.printed)), ("> %sgave\n%snot\n%s"):format(step.typed, printed, step.printed))
    end
    assert.is_true(count == #steps and count > 15)
  end)
end)
