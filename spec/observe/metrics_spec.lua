local ge = require("gengine")
local json = require("spec.observe.json")
local support = require("spec.support.helpers")

local function run(path, body)
  local script = support.file("run.lua", "local ge = require('gengine')\n" .. body)
  return support.shell(("gengine run %s --metrics %s device=cpu seed=9007199254740991"):format(script, path))
end

local EPOCHS = [[
local loader = ge.loader(ge.generate("demo", { scale = 0.1 }), ge.config("cache.host.size=10%"))
for epoch = 1, 2 do
  for _ in loader:epoch(epoch) do end
  ge.metrics{ loss = 1 / 3 / epoch }
  ge.metrics{ nodes = loader:stats().nodes }
end
]]

describe("--metrics #slow", function()
  it("writes a line an epoch, with its stats, the script's values, the config, the version and the hardware", function()
    local path = support.path("metrics.jsonl")
    assert.equal(0, (select(2, run(path, EPOCHS))))
    local lines = json.read_lines(path)
    assert.equal(2, #lines)
    support.contains(support.read(path), '"devices":[]', '"edge":[]', '"params":{}')
    for epoch, line in ipairs(lines) do
      assert.same({ 1, ge.version, epoch, 4 }, { line.format, line.version, line.epoch, line.stats.batches })
      assert.same({ loss = 1 / 3 / epoch, nodes = line.stats.nodes }, line.script)
      assert.same(
        { 2 ^ 53 - 1, "10%", 64 },
        { line.config.seed, line.config.cache.host.size, line.config.loader.batch_size }
      )
      assert.same(
        { "cpu", "cpu", line.hardware.threads },
        { line.chosen.device, line.chosen.mode, line.chosen.threads }
      )
      assert.equal("memory", line.chosen.storage.x)
      assert.is_true(line.stats.host.hits > 0 and line.hardware.memory_bytes > 0 and #line.hardware.cpu > 0)
      assert.is_string(line.stats.verdict)
    end
  end)

  it("adds to a file that is there, and keeps the last epoch of a script that fails", function()
    local path = support.path("metrics.jsonl")
    run(path, EPOCHS)
    assert.equal(1, (select(2, run(path, EPOCHS .. "error('late')"))))
    assert.equal(4, #json.read_lines(path))
  end)

  it("keeps any name as text, and writes null for what is no number", function()
    local path = support.path("metrics.jsonl")
    run(path, [[ge.metrics{ ['a"\n\\'] = "\226\128\168\27[2J\192\128", nan = 0 / 0, list = { 1, 1 / 0 } }]])
    local expected = { ['a"\n\\'] = "\226\128\168\27[2J?", nan = json.null, list = { 1, json.null } }
    assert.same(expected, json.read_lines(path)[1].script)
  end)

  it("refuses a table that holds itself, and loses nothing", function()
    local path = support.path("metrics.jsonl")
    support.contains(select(3, run(path, EPOCHS .. "local t = {} t.t = t ge.metrics(t)")), "contains itself")
    assert.equal(2, #json.read_lines(path))
  end)

  it("reports a full disk", function()
    local _, code, errors = run("/dev/full", EPOCHS)
    assert.equal(1, code)
    support.contains(errors, "cannot write /dev/full")
  end)
end)
