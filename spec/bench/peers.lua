-- gengine beside DGL, GraphBolt and PyG on the same files. Usage: peers.lua -c CONFIG PEERS_FOLDER
local ge = require("gengine")
local measure = require("measure")
local units = require("gengine.units")

local cfg, peers_folder = ge.config(), arg[1]
local TUNING = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=8000000000"
local STAGES = { "sample", "gather" }
local PEERS = {
  { name = "DGL", environment = "dgl", expand = "all" },
  { name = "GraphBolt", environment = "dgl", expand = "all" },
  { name = "PyG", environment = "pyg", expand = "new" },
}

local function time_gengine(expand)
  local data, results = ge.dataset(cfg.dataset), {}
  for _, stage in ipairs(STAGES) do
    local prefetch = stage == "sample" and { node = {}, seed = {} } or {}
    local loader = ge.loader(data, cfg:with({ sampler = { expand = expand }, loader = { prefetch = prefetch } }))
    local times = {}
    for epoch = 1, 4 do
      times[epoch] = 1000 * measure.epoch_seconds(loader, epoch) / #loader
    end
    local stats = loader:stats()
    results[stage] =
      { ms = measure.median({ unpack(times, 2) }), nodes = stats.nodes / #loader, edges = stats.edges / #loader }
    loader:close()
  end
  return results
end

local function time_peer(peer, tuned)
  local python = measure.quote(("%s/%s/bin/python"):format(peers_folder, peer.environment))
  local script = measure.quote((arg[0]:gsub("peers%.lua$", "peer.py")))
  local words = { "DGLBACKEND=pytorch", tuned and TUNING or "", python, script, peer.name, measure.quote(cfg.dataset) }
  local output, best = measure.output_of(table.concat(words, " ") .. (tuned and " 0 2" or " 0")), {}
  for stage, ms, nodes, edges in output:gmatch("result (%a+) %d+ (%S+) (%S+) (%S+)") do
    if not best[stage] or tonumber(ms) < best[stage].ms then
      best[stage] = { ms = tonumber(ms), nodes = tonumber(nodes), edges = tonumber(edges) }
    end
  end
  return best
end

local function row(name, expand, results, ours)
  local cells = { name, expand, units.count(results.sample.nodes), units.count(results.sample.edges) }
  for _, stage in ipairs(STAGES) do
    cells[#cells + 1] = ("%.1f"):format(results[stage].ms)
    cells[#cells + 1] = ours and ("%.1fx"):format(results[stage].ms / ours[stage].ms) or ""
  end
  return cells
end

measure.print_machine()
local rows = { { "", "expand", "nodes", "edges", "sample, ms", "gengine is", "with gather, ms", "gengine is" } }
local ours, least = {}, {}
for _, expand in ipairs({ "all", "new" }) do
  ours[expand] = time_gengine(expand)
  rows[#rows + 1] = row("gengine", expand, ours[expand])
end
for _, form in ipairs({ "as installed", "tuned" }) do
  least[form] = { sample = math.huge, gather = math.huge }
  for _, peer in ipairs(PEERS) do
    local results = time_peer(peer, form == "tuned")
    local work = results.sample.edges / ours[peer.expand].sample.edges
    assert(math.abs(work - 1) < 0.03, peer.name .. " sampled another number of edges, so the times do not compare")
    rows[#rows + 1] = row(("%s, %s"):format(peer.name, form), peer.expand, results, ours[peer.expand])
    for _, stage in ipairs(STAGES) do
      least[form][stage] = math.min(least[form][stage], results[stage].ms / ours[peer.expand][stage].ms)
    end
  end
end
measure.print_table("A batch of products-like (synthetic); each peer against gengine under its own rule", rows, 2)
for _, form in ipairs({ "as installed", "tuned" }) do
  print(
    ("against the fastest peer %s: sampling %.1fx, with gather %.1fx"):format(
      form,
      least[form].sample,
      least[form].gather
    )
  )
end
