-- Counters of caches and loaders, as plain tables that print well.
local errors = require("gengine.errors")
local units = require("gengine.units")

local stats = {}

---@class ge.TierStats
---@field hits integer
---@field misses integer
---@field hit_rate number
---@field capacity integer
---@field refilled integer Rows that `cache:refill` loaded.
---@field share? number For the GPU: the part of the table that it holds.

---@class ge.Stats
---@field gpu ge.TierStats
---@field host ge.TierStats With whatever the policy's `stats` hook adds.
---@field disk_bytes integer
---@field batches? integer
---@field nodes? integer
---@field edges? integer
---@field bytes? integer Gathered.
---@field seconds? { sample: number, plan: number, gather: number, copy: number, wait: number }

---Running totals, by the names in FIELDS.
---@alias ge.Tally table<string, number>

local STAGES = { "sample", "plan", "gather", "copy", "wait" }
local FIELDS = {
  "batches",
  "nodes",
  "edges",
  "bytes",
  "hits",
  "misses",
  "refilled",
  "disk_bytes",
  "gpu_hits",
  "gpu_misses",
  "gpu_refilled",
  unpack(STAGES),
}
local TIER_FIELDS = { hits = true, misses = true, hit_rate = true, capacity = true, refilled = true }

---@return ge.Tally
function stats.tally()
  local tally = {}
  for _, field in ipairs(FIELDS) do
    tally[field] = 0
  end
  return tally
end

---@param tally ge.Tally
---@param amounts ge.Tally
function stats.add(tally, amounts)
  for field, amount in pairs(amounts) do
    tally[field] = tally[field] + amount
  end
end

---@param amounts ge.Tally
---@param ... number The engine's counts.
---@return ge.Tally amounts
function stats.with_counts(amounts, ...)
  amounts.hits, amounts.misses, amounts.refilled, amounts.disk_bytes = ...
  amounts.gpu_hits, amounts.gpu_misses, amounts.gpu_refilled = select(5, ...)
  return amounts
end

---@param hits number
---@param misses number
---@return number
function stats.hit_rate(hits, misses)
  return hits > 0 and hits / (hits + misses) or 0
end

---@param tier ge.TierStats
---@return string
local function show_tier(tier)
  local text = ("hit rate %.1f%% with %s rows"):format(100 * tier.hit_rate, units.count(tier.capacity))
  for _, key in ipairs(errors.sorted_keys(tier)) do
    text = TIER_FIELDS[key] and text or ("%s, %s %.6g"):format(text, key, tier[key])
  end
  return text
end

---@param report ge.Stats
---@return string
local function show(report)
  local parts = {}
  if report.batches then
    local times = {}
    for _, stage in ipairs(STAGES) do
      if report.seconds[stage] > 0 then
        times[#times + 1] = stage .. " " .. units.seconds(report.seconds[stage])
      end
    end
    parts[1] = ("%s batches, %s"):format(units.count(report.batches), units.bytes(report.bytes))
    parts[2] = times[1] and table.concat(times, ", ")
  end
  if report.gpu.capacity > 0 then
    parts[#parts + 1] = "GPU " .. show_tier(report.gpu)
  end
  if report.host.capacity > 0 or not parts[1] then
    parts[#parts + 1] = show_tier(report.host)
  end
  parts[#parts + 1] = report.disk_bytes > 0 and units.bytes(report.disk_bytes) .. " from disk" or nil
  return table.concat(parts, "; ")
end

local PRINTABLE = { __tostring = show }

---@alias ge.TierFacts { capacity: integer, share: number, extra: table<string, number> }

---@param hits integer
---@param misses integer
---@param refilled integer
---@param facts? ge.TierFacts
---@return ge.TierStats
local function report_tier(hits, misses, refilled, facts)
  local tier = { hits = hits, misses = misses, refilled = refilled, capacity = facts and facts.capacity or 0 }
  tier.hit_rate = stats.hit_rate(hits, misses)
  for key, value in pairs(facts and facts.extra or {}) do
    if TIER_FIELDS[key] then
      errors.notice("the policy's stats hook returns %s, which the engine counts itself: it is left out", key)
    else
      tier[key] = value
    end
  end
  return tier
end

---@param tally ge.Tally Without `batches` for a feature.
---@param tiers { host: ge.TierFacts?, gpu: ge.TierFacts? } Those that hold rows.
---@return ge.Stats
function stats.report(tally, tiers)
  local report = {
    host = report_tier(tally.hits, tally.misses, tally.refilled, tiers.host),
    gpu = report_tier(tally.gpu_hits, tally.gpu_misses, tally.gpu_refilled, tiers.gpu),
    disk_bytes = tally.disk_bytes,
  }
  report.gpu.share = tiers.gpu and tiers.gpu.share or 0
  if tally.batches then
    report.batches, report.nodes, report.edges, report.bytes = tally.batches, tally.nodes, tally.edges, tally.bytes
    report.seconds = {}
    for _, stage in ipairs(STAGES) do
      report.seconds[stage] = tally[stage]
    end
  end
  return setmetatable(report, PRINTABLE)
end

return stats
