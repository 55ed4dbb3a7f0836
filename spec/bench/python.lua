-- A Python loop beside Lua's, and gengine.pyg beside PyG. Usage: python.lua -c CONFIG PEERS_FOLDER PYTHON
local ge = require("gengine")
local measure = require("measure")
local versus = require("versus")

local cfg = ge.config("device=cpu")
local ROUNDS = 3

local function time_lua()
  local loader, times = ge.loader(ge.dataset(cfg.dataset), cfg), {}
  for epoch = 1, 4 do
    times[epoch] = 1000 * measure.epoch_seconds(loader, epoch) / #loader
  end
  loader:close()
  return measure.median({ unpack(times, 2) })
end

local function time_python(kind)
  local words = { arg[2], "spec/bench/python_loops.py", kind, cfg.dataset }
  for i, word in ipairs(words) do
    words[i] = measure.quote(word)
  end
  local ms, edges = measure.output_of(table.concat(words, " ")):match("result (%S+) (%S+)")
  return tonumber(ms), tonumber(edges)
end

local function row(name, ms, remark)
  return { name, ("%.1f"):format(ms), remark or "" }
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
  row("Lua loop", lua),
  row("gengine.Loader, to torch tensors", plain, ("%.0f%% of Lua's rate"):format(100 * lua / plain)),
  row("gengine.pyg.NeighborLoader", adapter),
}
local job = { method = "uniform", stage = "gather", batch_size = cfg.loader.batch_size, fanouts = cfg.sampler.fanouts }
for _, form in ipairs({ "as installed", "tuned" }) do
  local found = versus.peer("PyG", cfg.dataset, { job }, form == "tuned")[job]
  assert(math.abs(found.edges / edges - 1) < 0.03, "PyG sampled another number of edges, so the times do not compare")
  rows[#rows + 1] = row("PyG's own, " .. form, found.ms, ("the adapter is %.1fx"):format(found.ms / adapter))
end
measure.print_table("A batch of products-like (synthetic), sampled and gathered", rows, 1)
