local support = require("spec.support.helpers")

describe("gengine new #slow", function()
  local function new_experiment()
    local folder = support.path("my study/one")
    support.succeeds("gengine new " .. support.quote(folder))
    return folder, "cd " .. support.quote(folder) .. " && "
  end

  it("writes an experiment that runs at once, with its own YAML and policy", function()
    local folder, there = new_experiment()
    local output = support.succeeds(there .. "gengine run train.lua train.epochs=2")
    assert.is_true(tonumber(output:match("test accuracy ([%d.]+)%%")) > 70)
    assert.is_true(tonumber(output:match("hit rate ([%d.]+)%%")) > 20)
    support.write(folder .. "/policy.lua", "error('edited')")
    support.contains(select(3, support.shell("gengine run " .. support.quote(folder .. "/train.lua"))), "edited")
  end)

  it("writes a policy whose suggested comparison runs", function()
    local folder, there = new_experiment()
    local command = support.read(folder .. "/policy.lua"):match("gengine simulate[^\n]*")
    support.contains(support.succeeds(there .. command), "policy.lua", "lru")
  end)

  it("writes nothing where one of its files exists", function()
    local path = support.file("train.yaml", "mine")
    local folder = path:match("^(.*)/")
    local _, code, errors = support.shell("gengine new " .. folder)
    assert.same({ 1, "mine", "train.yaml\n" }, { code, support.read(path), (support.succeeds("ls -A " .. folder)) })
    support.contains(errors, "train.yaml exists")
    support.contains(select(3, support.shell("gengine new " .. path)), "train.yaml")
  end)
end)
