-- A loop in Python beside one in Lua, and gengine.pyg beside PyG. Usage: python.lua -c CONFIG PYTHON CONFIG
local ge = require("gengine")
local measure = require("measure")

local cfg, python, config_file = ge.config(), measure.quote(arg[1]), measure.quote(arg[2])
local TUNING = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=8000000000"
local ROUNDS = 3

local function run(settings, script, ...)
  local path = measure.quote((arg[0]:gsub("python%.lua$", script)))
  return measure.output_of(table.concat({ settings, python, path, ... }, " "))
end

local function time_lua()
  local loader, times = ge.loader(ge.dataset(cfg.dataset), cfg), {}
  for epoch = 1, 4 do
    times[epoch] = 1000 * measure.epoch_seconds(loader, epoch) / #loader
  end
  loader:close()
  return measure.median({ unpack(times, 2) })
end

local function time_python(kind)
  local ms, edges =
    run("", "python_loops.py", kind, config_file, measure.quote(cfg.dataset)):match("result (%S+) (%S+)")
  return tonumber(ms), tonumber(edges)
end

local function time_pyg(tuned, our_edges)
  local output, best =
    run(tuned and TUNING or "", "peer.py", "PyG", measure.quote(cfg.dataset), tuned and "0 2" or "0"), 1 / 0
  for ms, edges in output:gmatch("result gather %d+ (%S+) %S+ (%S+)") do
    assert(math.abs(edges / our_edges - 1) < 0.03, "PyG sampled another number of edges, so the times do not compare")
    best = math.min(best, tonumber(ms))
  end
  return best
end

measure.print_machine()
local in_lua, in_python = {}, {}
for round = 1, ROUNDS do
  in_lua[round], in_python[round] = time_lua(), time_python("loader")
end
local lua, plain = measure.median(in_lua), measure.median(in_python)
local adapter, edges = time_python("pyg")
local rows = {
  { "", "ms", "" },
  { "Lua loop", ("%.1f"):format(lua), "" },
  { "gengine.Loader, to torch tensors", ("%.1f"):format(plain), ("%.0f%% of Lua's rate"):format(100 * lua / plain) },
  { "gengine.pyg.NeighborLoader", ("%.1f"):format(adapter), "" },
}
for _, form in ipairs({ "as installed", "tuned" }) do
  local ms = time_pyg(form == "tuned", edges)
  rows[#rows + 1] = { "PyG's own, " .. form, ("%.1f"):format(ms), ("the adapter is %.1fx"):format(ms / adapter) }
end
measure.print_table("A batch of products-like (synthetic), sampled and gathered", rows, 1)
