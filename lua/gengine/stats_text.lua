-- Stats as text, and the verdict on what limits a run.
local colour = require("gengine.colour")
local errors = require("gengine.errors")
local printable = require("gengine.text").printable
local units = require("gengine.units")

local text = {}

local STAGES = { "sample", "plan", "gather", "copy", "wait", "loop" }
local TIERS = { "gpu", "host" }
local COUNTED = { hits = true, misses = true, hit_rate = true, capacity = true, share = true, local_hits = true }
local RARE = { refilled = true, peer_hits = true }

---Below this share of an epoch, a wait is not worth advice.
local SMALL_SHARE = 0.1

---What a verdict needs to know beside the times.
---@class ge.Setup
---@field threads integer
---@field depth integer
---@field lazy_seconds number
---@field lazy_column? string How to prefetch the latest column that was read lazily.

---@param report ge.Stats
---@return string? source Where the rows that missed came from, unless that is memory.
---@return integer bytes
local function fetched(report)
  local source = report.disk_bytes > 0 and "from disk" or report.remote_bytes > 0 and "from other ranks" or nil
  return source, report.disk_bytes + report.remote_bytes
end

---@param report ge.Stats
---@param stage string
---@return string
local function advice_for(report, stage)
  if stage == "sample" then
    return "raise loader.threads if there are idle CPUs, or lower sampler.fanouts"
  elseif stage == "plan" then
    return "a static cache.host.policy, such as presample, needs no plan"
  elseif stage == "copy" then
    return "raise cache.gpu.size"
  elseif fetched(report) then
    return ("its rows come %s, so raise cache.host.size"):format((fetched(report)))
  end
  return "raise loader.threads if there are idle CPUs, or store the column as f16"
end

---Names the stage that limits the run, and the option that would help.
---@param report ge.Stats
---@param setup ge.Setup
---@return string
function text.verdict(report, setup)
  local seconds = assert(report.seconds)
  local total = seconds.wait + seconds.loop
  if report.batches == 0 then
    return "no batch has been consumed yet"
  elseif setup.lazy_seconds > math.max(seconds.wait, SMALL_SHARE * total) then
    return ("lazy reads limit the run: %s"):format(setup.lazy_column)
  elseif seconds.wait <= SMALL_SHARE * total then
    return "the loop's own work limits the run: the loader keeps up, and no loader option would help"
  end
  -- Threads sample several batches at once, and the other stages take one at a time.
  local times =
    { sample = seconds.sample / (setup.depth > 0 and setup.threads or 1), gather = seconds.gather - setup.lazy_seconds }
  local slowest = "sample"
  for _, stage in ipairs({ "plan", "gather", "copy" }) do
    times[stage] = times[stage] or seconds[stage]
    slowest = times[stage] > times[slowest] and stage or slowest
  end
  local advice = setup.depth == 0 and "raise loader.prefetch.depth, so that it overlaps the loop"
    or advice_for(report, slowest)
  return ("%s limits the run, and the loop waits %.0f%% of the time: %s"):format(
    slowest,
    100 * seconds.wait / total,
    advice
  )
end

---@param report ge.Stats
---@return string
function text.line(report)
  local parts = { report.seconds and "wait " .. units.seconds(report.seconds.wait) }
  for _, name in ipairs(TIERS) do
    local tier = report[name]
    if tier and tier.capacity > 0 then
      parts[#parts + 1] = ("%shit rate %.1f%%"):format(name == "gpu" and "GPU " or "", 100 * tier.hit_rate)
    end
  end
  local source, bytes = fetched(report)
  parts[#parts + 1] = source and units.bytes(bytes) .. " " .. source
  return table.concat(parts, ", ")
end

---@param report ge.Stats
---@param rows string[][]
local function add_loader_rows(report, rows)
  local batches = math.max(report.batches, 1)
  rows[1] = { units.counted(report.batches, "batch"), "in all", "a batch" }
  rows[2] = { "nodes", units.count(report.nodes), units.count(report.nodes / batches) }
  rows[3] = { "edges", units.count(report.edges), units.count(report.edges / batches) }
  rows[4] = { "gathered", units.bytes(report.bytes), units.bytes(report.bytes / batches) }
  local source, bytes = fetched(report)
  rows[5] = source and { source, units.bytes(bytes), units.bytes(bytes / batches) }
  for _, stage in ipairs(STAGES) do
    local seconds = report.seconds[stage]
    rows[#rows + 1] = seconds > 0 and { stage, units.seconds(seconds), ("%.3f ms"):format(1000 * seconds / batches) }
      or nil
  end
end

---@param report ge.Stats
---@return string
function text.table(report)
  local parts, tiers, extras = {}, { { "cache", "rows", "hits", "misses", "hit rate" } }, {}
  if report.batches then
    local rows = {}
    add_loader_rows(report, rows)
    parts[1] = units.table(rows)
  end
  for _, name in ipairs(TIERS) do
    local tier = report[name]
    if tier and (tier.capacity > 0 or name == "host" and not report.batches) then
      local rate = ("%.1f%%"):format(100 * tier.hit_rate)
      tiers[#tiers + 1] = { name, units.count(tier.capacity), units.count(tier.hits), units.count(tier.misses), rate }
      for _, key in ipairs(errors.sorted_keys(tier)) do
        local is_shown = RARE[key] and tier[key] > 0 or not (RARE[key] or COUNTED[key])
        extras[#extras + 1] = is_shown and { ("%s.%s"):format(name, printable(key)), units.exact(tier[key]) } or nil
      end
    end
  end
  local source, bytes = fetched(report)
  extras[#extras + 1] = source and not report.batches and { source, units.bytes(bytes) } or nil
  parts[#parts + 1] = tiers[2] and units.table(tiers)
  parts[#parts + 1] = extras[1] and units.table(extras)
  parts[#parts + 1] = report.verdict and colour("bold", "verdict: ") .. report.verdict
  return table.concat(parts, "\n")
end

return text
