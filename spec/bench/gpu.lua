-- Sampling and gathering on a GPU, beside plain copies and PyTorch. Usage: gpu.lua -c CONFIG real|emulated
-- On an emulated driver it does the same work on a small graph, and reports no speed.
local core = require("gengine.core")
local ffi = require("ffi")
local ge = require("gengine")
local make = require("gengine.array.make")
local measure = require("spec.bench.measure")
local place = require("gengine.array.place")
local units = require("gengine.units")

local is_emulated = ... == "emulated"
local cfg = ge.config():with({ device = "cuda" })
local data = is_emulated and ge.generate("demo", { scale = 0.02 }) or ge.dataset(cfg.dataset)
cfg = is_emulated and cfg:with({ sampler = { fanouts = { 2, 2 } } }) or cfg
local table_of_rows = data.node.x
data.edge.weight = data.graph.indices:astype("f32") + 1
local gpu = core.gpu_of(ge.zeros("u8", 1):to(cfg.device))

-- The median of three runs after a first, each until the GPU has finished.
local function seconds(work)
  local runs = {}
  for run = 0, is_emulated and 1 or 3 do
    local start = ge.now()
    work(run + 1)
    core.gpu_drain(gpu)
    runs[math.max(run, 1)] = ge.now() - start
  end
  return measure.median(runs)
end

local function figure(format, value)
  return is_emulated and "emulated" or format:format(value)
end

local function loaders()
  local bare = { prefetch = { node = {}, seed = {} } }
  local rows = { { "", "ms a batch", "M edges/s", "designed for, on an H100" } }
  for _, case in ipairs({
    { "sample, mode gpu", "gpu", 0, bare, "1,000" },
    { "sample, mode uva", "uva", 0, bare, "300" },
    { "sample by weight, mode gpu", "gpu", 0, bare, weight = "weight" },
    { "sample by weight, mode uva", "uva", 0, bare, weight = "weight" },
    { "sample with LABOR, mode gpu", "gpu", 0, bare, method = "labor" },
    { "sample with LABOR, mode uva", "uva", 0, bare, method = "labor" },
    { "sample + gather, mode gpu, all cached", "gpu", "100%" },
    { "sample + gather, mode gpu, 20% cached", "gpu", "20%" },
    { "sample + gather, mode uva, none cached", "uva", 0 },
    { "sample + gather on the CPU, then copy", "cpu", 0 },
  }) do
    local sampler = { mode = case[2], weight = case.weight, method = case.method }
    local changes = { sampler = sampler, cache = { gpu = { size = case[3] } }, loader = case[4] }
    local loader = ge.loader(data, cfg:with(changes))
    local taken = seconds(function(epoch)
      measure.epoch_seconds(loader, epoch)
    end)
    local edges = loader:stats().edges
    rows[#rows + 1] = { case[1], figure("%.3f", 1e3 * taken / #loader), figure("%.0f", edges / taken / 1e6), case[5] }
    loader:close()
    loader = nil -- luacheck: ignore 311
    collectgarbage()
  end
  measure.print_table("Loaders", rows)
end

-- Gives bytes a second by name, or nothing and the reason.
local function pytorch(nodes)
  local path = os.tmpname()
  local file = assert(io.open(path, "wb"))
  file:write(ffi.string(core.memory(nodes), make.bytes(nodes)))
  file:close()
  local python = measure.quote(os.getenv("PYTHON") or "python3")
  local command = ("%s spec/bench/index_select.py %s %d %d 2>&1"):format(python, path, unpack(table_of_rows.shape))
  local pipe = assert(io.popen(command))
  local output = pipe:read("*a")
  pipe:close()
  os.remove(path)
  return output:match("resident (%S+)"), output:match("staged (%S+)"), output:match("([^\n]*)\n*$")
end

local function gathers()
  local repeats = is_emulated and 1 or 50
  local nodes = ge.loader(data, cfg:with({ device = "cpu" })):batch(1, 1).nodes
  local expected = table_of_rows:take(nodes):pin()
  local ids, resident = nodes:to(cfg.device), expected:to(cfg.device)
  local window, cache = place.window(table_of_rows, gpu), table_of_rows:to(cfg.device)
  local slot_of = ge.zeros("u8", #table_of_rows):argsort():astype("i32"):to(cfg.device)
  local function rate(move, ...)
    local out, arguments = place.zeros(expected.dtype, expected.shape, ids.device), { ... }
    local taken = seconds(function()
      for _ = 1, repeats do
        move(out, unpack(arguments))
      end
    end)
    assert(out:equal(expected), "the rows are wrong")
    return repeats * make.bytes(expected) / taken
  end
  -- With the check of its ids on the host, and its waits.
  local function public_rate(size)
    local options = { graph = data.graph, device = cfg.device, cache = { gpu = { size = size } } }
    local feature = ge.feature(table_of_rows:pin(), options)
    assert(feature:gather(ids):equal(expected), "the rows are wrong")
    local taken = seconds(function()
      for _ = 1, repeats do
        core.close(feature:gather(ids))
      end
    end)
    return repeats * make.bytes(expected) / taken
  end
  local rows = { { "", "GiB/s", "of the copy", "designed for" } }
  local function add(name, speed, copy, goal)
    rows[#rows + 1] = { name, figure("%.1f", speed / 2 ^ 30), copy and figure("%.0f%%", 100 * speed / copy), goal }
  end
  local device_copy, pinned_copy = rate(core.gpu_overwrite, resident), rate(core.gpu_overwrite, expected)
  add("copy within the GPU", device_copy)
  add("gather, all cached", rate(core.gpu_gather_unchecked, window, ids, cache, slot_of), device_copy, "70%")
  add("f:gather, all cached", public_rate("100%"), device_copy)
  add("copy from pinned memory", pinned_copy)
  add("gather, none cached", rate(core.gpu_gather_unchecked, window, ids), pinned_copy, "85%")
  add("f:gather, none cached", public_rate(0), pinned_copy)
  local on_gpu, on_host, reason = pytorch(nodes)
  if on_gpu and on_host then
    add("PyTorch index_select on the GPU", tonumber(on_gpu), device_copy)
    add("PyTorch index_select on the CPU, then copy", tonumber(on_host), pinned_copy)
  end
  measure.print_table(
    ("One batch's rows: %s, %s"):format(make.label(expected), units.bytes(make.bytes(expected))),
    rows
  )
  if not (on_gpu and on_host) then
    print("PyTorch: skipped: " .. reason)
  end
end

measure.print_machine()
print(("%s\n%s"):format(core.gpu_describe(gpu), data))
loaders()
gathers()
