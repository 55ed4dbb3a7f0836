-- What the specs of traces and of printing share.
local assert = require("luassert")
local ge = require("gengine")
local json = require("spec.observe.json")
local support = require("spec.support.helpers")

local PRELUDE = [[
local ge, core = require("gengine"), require("gengine.core")
local data = ge.generate("demo", { scale = 0.05 })
local loader = ge.loader(data, ge.config({ loader = { batch_size = 13, threads = 2 } }))
]]

-- Runs a script. Gives its spans by name and then by batch, the list of them all, and the names of the threads.
local function traced(body, settings, expected_code)
  local path = support.path("trace.json")
  local command = "gengine run %s --trace %s device=cpu %s"
  local _, code, errors = support.shell(command:format(support.file("run.lua", PRELUDE .. body), path, settings or ""))
  assert.equal(expected_code or 0, code, errors)
  local by_name, all, threads = {}, {}, {}
  for _, event in ipairs(json.read(path).traceEvents) do
    if event.ph == "X" then
      assert.is_true(event.ts >= 0 and event.dur >= 0)
      all[#all + 1], event.stop, by_name[event.name] = event, event.ts + event.dur, by_name[event.name] or {}
      if not (event.args and event.args.helping) then
        local listed = by_name[event.name]
        assert.is_nil(event.args and listed[event.args.batch])
        listed[event.args and event.args.batch or #listed + 1] = event
      end
    elseif event.name == "thread_name" then
      threads[event.tid] = event.args.name
    end
  end
  return by_name, all, threads
end

-- 1024 nodes with 1 KiB of x each, and a graph of 8,200 + 8,184 bytes.
local function saved_dataset()
  local ring = ge.array("i32", support.range(1023))
  local path, twice = support.path("ring"), {}
  for i = 1, 2046 do
    twice[i] = math.floor((i - 1) / 2)
  end
  local graph = ge.graph({ src = ge.array("i32", twice) + 1, dst = twice, node_count = 1024 })
  ge.dataset({ graph = graph, node = { x = ge.zeros("f32", { 1024, 256 }) }, split = { train = ring } }):save(path)
  return ge.dataset(path)
end

-- The printed loader, with single spaces.
local function printed(data, ...)
  local loader = ge.loader(data, ge.config("device=cpu", ...))
  local text = tostring(loader):gsub(" +", " ")
  loader:close()
  return text .. "\n"
end

return { traced = traced, saved_dataset = saved_dataset, printed = printed }
