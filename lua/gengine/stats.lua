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

---@class ge.Stats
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
local FIELDS = { "batches", "nodes", "edges", "bytes", "hits", "misses", "refilled", "disk_bytes", unpack(STAGES) }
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
---@param ... number The engine's four counts.
---@return ge.Tally amounts
function stats.with_counts(amounts, ...)
  amounts.hits, amounts.misses, amounts.refilled, amounts.disk_bytes = ...
  return amounts
end

---@param hits number
---@param misses number
---@return number
function stats.hit_rate(hits, misses)
  return hits > 0 and hits / (hits + misses) or 0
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
  local host = report.host
  if host.capacity > 0 or not report.batches then
    local text = ("hit rate %.1f%% with %s rows"):format(100 * host.hit_rate, units.count(host.capacity))
    for _, key in ipairs(errors.sorted_keys(host)) do
      text = TIER_FIELDS[key] and text or ("%s, %s %.6g"):format(text, key, host[key])
    end
    parts[#parts + 1] = text
  end
  parts[#parts + 1] = report.disk_bytes > 0 and units.bytes(report.disk_bytes) .. " from disk" or nil
  return table.concat(parts, "; ")
end

local PRINTABLE = { __tostring = show }

---@param tally ge.Tally Without `batches` for a feature.
---@param capacity integer
---@param extra table<string, number> From the policy.
---@return ge.Stats
function stats.report(tally, capacity, extra)
  local host = { hits = tally.hits, misses = tally.misses, refilled = tally.refilled, capacity = capacity }
  host.hit_rate = stats.hit_rate(tally.hits, tally.misses)
  for key, value in pairs(extra) do
    if TIER_FIELDS[key] then
      errors.notice("the policy's stats hook returns %s, which the engine counts itself: it is left out", key)
    else
      host[key] = value
    end
  end
  local report = { host = host, disk_bytes = tally.disk_bytes }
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
