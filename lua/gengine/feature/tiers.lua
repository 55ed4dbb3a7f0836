-- Builds the engine's features for a table: one for the host tier, one for the GPU's, or one above the other.
local core = require("gengine.core")
local device = require("gengine.device")
local errors = require("gengine.errors")
local make = require("gengine.array.make")
local memory = require("gengine.share.memory")
local new_runner = require("gengine.policy.runner")
local place = require("gengine.array.place")
local placement = require("gengine.feature.placement")
local storage = require("gengine.storage")
local topology = require("gengine.topology")
local units = require("gengine.units")

---@param given ge.Ids|string
---@param count integer
---@return ge.Array
local function read_order(given, count)
  local order = make.ids(type(given) == "string" and make.load(given) or given --[[@as ge.Ids]], count, "node")
  if #order ~= count or #core.distinct(order, count) ~= count then
    errors.fail("expected each of the %d nodes once, as f:order() gives them", count)
  end
  return order
end

---Makes a runner stand for a cache that another process has filled.
---@param runner ge.PolicyRunner
---@param cache ge.FilledCache
local function follow(runner, cache)
  runner.source, runner.order = { name = cache.policy }, cache.order
  runner.is_shared, runner.started = true, true
end

---Sets the capacities, and makes a runner for each tier that holds rows, the GPU's first.
---@param state ge.FeatureState
---@param rows ge.Array
---@param settings ge.FeatureSettings
local function size_tiers(state, rows, settings)
  local unused = core.gpu_of(rows) and "the table is on the GPU"
  state.capacities, state.runners, state.groups = {}, {}, {}
  for _, name in ipairs({ "gpu", "host" }) do
    local tier = settings.cache[name]
    local reason = unused or name == "gpu" and state.device == "cpu" and "the device is the CPU"
    if reason and units.parse_size(tier.size) > 0 then
      errors.notice("cache.%s is unused, because %s", name, reason)
    end
    local capacity = reason and 0 or units.rows_in(tier.size, #rows, make.row_bytes(rows))
    local filled = settings.filled and settings.filled[name]
    if name == "gpu" and (filled or capacity > 0) then
      state.groups = filled and { filled.gpus } or placement.groups(tier, state.device)
      capacity = math.min(capacity * #state.groups[1], #rows)
    end
    capacity = filled and filled.capacity or capacity
    local runner = not reason and new_runner(tier, capacity, #rows)
    state.capacities[name] = capacity
    if runner and capacity > 0 then
      runner.name, runner.above = name, state.runners[1]
      runner.is_spread = name == "gpu" and (tier.placement == "clique" or #tier.devices > 1)
      table.insert(state.runners, runner)
    end
  end
  local order = settings.order or settings.cache.order
  for _, runner in ipairs(state.runners) do
    runner.given_order = order and errors.within("the cache's order", read_order, order, #rows)
  end
  if state.runners[2] and settings.cache.host.lookahead > 0 then
    errors.fail("cache.host.lookahead must be 0 below a GPU cache, whose coming misses are not known")
  end
end

---The table as the GPU's kernels see it, if they are to read it in place.
---@param state ge.FeatureState
---@param settings ge.FeatureSettings
---@return ge.Array?
local function in_place(state, settings)
  local rows, index = state.rows, device.index(state.device)
  if core.gpu_of(rows) then
    return core.freeze(rows)
  elseif not index or not storage.is_in_memory(state.storage) or state.capacities.host > 0 then
    return nil
  end
  local wanted = settings.pin_memory ~= false and (settings.in_place or state.capacities.gpu > 0)
  if not wanted and not core.is_pinned(rows) then
    return nil
  end
  if state.runners[1] and state.runners[1].is_spread then
    core.make_shareable(rows) -- which it is there for, and which pinned pages cannot become
  end
  local ok, result = pcall(place.window, rows, index)
  if not ok then
    errors.notice("the GPU cannot read %s in place, so its rows are staged (%s)", make.label(rows), result)
  end
  return ok and result or nil
end

---@param state ge.FeatureState
---@param wanted table
---@return userdata
local function open_host_tier(state, wanted)
  if state.storage == "disk" then
    wanted.on_disk, wanted.io_uring, wanted.direct = true, storage.disk_methods()
  elseif state.storage == "sharded" then
    wanted.shards = storage.shard(state.rows)
  end
  local made, io_uring, direct = core.feature(state.rows, wanted)
  state.storage_detail = wanted.on_disk and storage.describe_disk(state.rows, io_uring, direct) or state.storage
  return made
end

---@param state ge.FeatureState
---@param settings ge.FeatureSettings
---@param filled { host: ge.FilledCache?, gpu: ge.FilledCache? }
---@return any
local function open(state, settings, filled)
  for _, runner in ipairs(state.runners) do
    if filled[runner.name] then
      follow(runner, filled[runner.name])
    end
  end

  ---@param name "host"|"gpu"
  ---@param widen boolean
  ---@return table
  local function tier(name, widen)
    local wanted = { capacity = state.capacities[name], lookahead = settings.cache[name].lookahead, widen = widen }
    wanted.gpu, wanted.pageable = device.index(state.device), settings.pin_memory == false
    if filled[name] then
      wanted.directory, wanted.parts, wanted.own = filled[name].directory, filled[name].parts, filled[name].own
    elseif name == "gpu" and state.groups[1] then
      wanted.gpus, wanted.own = state.groups[1], topology.position(state.groups[1], wanted.gpu)
    end
    return wanted
  end

  local top = tier("gpu", settings.widen)
  if top.capacity > 0 then
    collectgarbage() -- a loader's threads cannot, if garbage and this cache leave no room for batches
  end
  top.in_place = in_place(state, settings)
  state.is_in_place = top.in_place ~= nil
  if top.in_place then
    state.storage_detail = core.gpu_of(state.rows) and state.device or state.storage .. " (pinned)"
  elseif top.capacity > 0 then
    top.below = open_host_tier(state, tier("host", false))
  else
    return open_host_tier(state, tier("host", settings.widen))
  end
  if state.runners[2] then
    state.runners[2].feature = top.below
  end
  local made = core.feature(state.rows, top)
  core.close(top.in_place)
  return made
end

---Fills in a feature's state, whose device is set.
---@param state ge.FeatureState
---@param rows ge.Array
---@param settings ge.FeatureSettings
---@return any
return function(state, rows, settings)
  if core.gpu_of(rows) and place.of(rows) ~= state.device then
    local text = "the table %s is on %s and the device is %s: move it with to()"
    errors.fail(text, make.label(rows), place.of(rows), state.device)
  end
  size_tiers(state, rows, settings)
  if core.gpu_of(rows) then
    state.storage = "memory"
  else
    state.storage, rows = storage.choose(rows, settings.storage)
  end
  -- A share of its own, so that rows from a batch stay valid after the batch.
  state.rows = core.freeze(rows)
  if not state.groups[1] or settings.cache.gpu.placement ~= "clique" or settings.alone then
    return open(state, settings, settings.filled or {})
  end
  -- The ranks that wait for the cache must first have taken their part of the table, from which it is filled.
  if state.storage == "sharded" then
    storage.shard(state.rows)
  end
  return placement.open_clique(state.groups[1], state.device, function(cache)
    return open(state, settings, { gpu = cache })
  end, function(made)
    state.runners[1]:start(made, state.context)
    return memory.export_cache(state.runners[1], made)
  end)
end
