-- Compares policies when the seeds are spread over the graph, and when they all sit in one community.
-- Try: gengine run examples/cache_study.lua params.svg=clustered.svg
local ge = require("gengine")

local cfg = ge.config()
local data = ge.dataset(cfg.dataset)
local mine = arg[0]:gsub("cache_study", "adaptive_policy")
local policies = { "degree", "presample", "vip", "lru", "belady", mine }
print(data)

local labels = data.node.y --[[@as ge.Array]]
local cases = { { "spread", data.split.train }, { "clustered", labels:eq(0) } }
for _, case in ipairs(cases) do
  local study =
    ge.simulate(data, cfg, { policies = policies, sizes = { "5%", "10%", "20%" }, lookahead = 16, seeds = case[2] })
  print(("\nseeds %s: %s"):format(case[1], study))
  if cfg.params.svg and case[1] == "clustered" then
    study:save_svg(cfg.params.svg)
  end
end
