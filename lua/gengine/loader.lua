-- Loaders: epochs of batches, made ahead on a pool of threads.
local batch = require("gengine.batch")
local class = require("gengine.class")
local columns = require("gengine.loader.columns")
local config = require("gengine.config")
local core = require("gengine.core")
local dataset = require("gengine.dataset")
local describe = require("gengine.describe")
local device = require("gengine.device")
local errors = require("gengine.errors")
local feature = require("gengine.feature")
local graph_place = require("gengine.graph.place")
local make = require("gengine.array.make")
local observe = require("gengine.observe")
local options = require("gengine.config.options")
local place = require("gengine.array.place")
local sampler = require("gengine.sampler")
local stats = require("gengine.stats")
local stats_text = require("gengine.stats_text")

local loader = {}

---@class ge.LoaderState
---@field data ge.Dataset
---@field cfg table
---@field threads integer
---@field device string
---@field mode "cpu"|"uva"|"gpu" Where it samples.
---@field rows? ge.GpuRows
---@field context ge.PolicyContext
---@field columns ge.LoaderColumns
---@field features table<string, ge.Feature>
---@field driven table<string, boolean> False for a cache that this loader filled and does not prefetch.
---@field source ge.ColumnSource
---@field tallies { epoch: ge.Tally, total: ge.Tally }
---@field iterator? function That of the latest epoch.
---@field in_epoch? boolean Whether it has batches left.
---@field closed? boolean

---@param self any
---@return ge.LoaderState
local function state_of(self)
  return class.state(self, "loader")
end

---@param tallies table<string, ge.Tally>
---@param amounts ge.Tally
local function count(tallies, amounts)
  stats.add(tallies.epoch, amounts)
  stats.add(tallies.total, amounts)
end

---@param state ge.LoaderState
---@param taken userdata
local function count_batch(state, taken)
  local amounts = stats.with_counts({ batches = 1 }, core.batch_counts(taken))
  amounts.nodes, amounts.edges, amounts.bytes = core.batch_sizes(taken, state.cfg.sampler.expand == "all")
  amounts.sample, amounts.plan, amounts.gather, amounts.wait, amounts.copy = core.batch_seconds(taken)
  count(state.tallies, amounts)
end

---Becomes the driver of a cache that has none, and starts its policy if it is new to this loader or has failed.
---@param self ge.Loader
---@param name string
---@param runners ge.PolicyRunner[]
local function drive_cache(self, name, runners)
  local state = state_of(self)
  local each, is_new = state.features[name], state.driven[name] == nil
  local top, bottom = runners[1], runners[#runners]
  if not state.driven[name] and core.feature_is_claimed(each) then
    if top.dynamic or bottom.dynamic then
      errors.notice("another loader drives the cache of column %s until it is closed, so this one only looks up", name)
    end
    return
  elseif not is_new and not state.in_epoch and top:is_healthy() and bottom:is_healthy() then
    return
  end
  -- This stops an epoch that was left early, which may itself fail the policy.
  state.driven[name] = core.loader_claim(self, name)
  for _, runner in ipairs(runners) do
    if not runner:is_healthy() or (is_new and (runner.above or runner:depends_on(state.context))) then
      runner:start(each, state.context)
    end
  end
  if (top.dynamic or bottom.dynamic) and not state.driven[name] then
    errors.notice("column %s is not in loader.prefetch.node, so the loader does not drive its policy", name)
  end
end

---@param self ge.Loader
local function drive_caches(self)
  for name, each in pairs(state_of(self).features) do
    local runners = feature.runners(each)
    if runners[1] then
      drive_cache(self, name, runners)
    end
  end
end

---@param state ge.LoaderState
---@param tally ge.Tally
---@return ge.Stats
local function report(state, tally)
  local made = feature.report(state.columns.cached, tally)
  made.verdict = stats_text.verdict(made, {
    threads = state.threads,
    depth = state.cfg.loader.prefetch.depth,
    lazy_seconds = tally.lazy,
    lazy_column = state.source.latest,
  })
  return made
end

---Gives the batches of a data set. `#loader` is their number in an epoch.
---Example: print(loader, #loader)
---@class ge.Loader
---@field data ge.Dataset Its data set.
---@field device string Where its batches arrive.
---@field mode "cpu"|"uva"|"gpu" Where it samples.
---@field features table<string, ge.Feature> The feature of each node column.
---@operator len: integer
local Loader = {}

local EPOCH = options.integer(nil, 1, 2 ^ 31 - 1)

---An iterator over the batches of an epoch, counted from 1. Each step gives the batch before it back.
---Example: for batch in loader:epoch(1) do print(#batch.nodes) end
---@param epoch integer
---@return fun(): ge.Batch?
function Loader:epoch(epoch)
  local state = state_of(self)
  core.loader_length(self)
  options.check(EPOCH, epoch, "the epoch")
  drive_caches(self)
  local tally, current, handed_over = stats.tally(), nil, 0
  observe.epoch(epoch, state.cfg, function()
    return report(state, tally)
  end, describe.choices(state))
  core.loader_start(self, epoch)
  state.tallies.epoch, state.in_epoch = tally, true
  local function iterator()
    if state.iterator ~= iterator then
      errors.fail("epoch %d ended when the loader began another: two loops at once need two loaders", epoch)
    elseif current then
      observe.record("loop", handed_over, epoch, tally.batches)
      count(state.tallies, { loop = core.now() - handed_over })
      batch.give_back(current)
      current = nil
    end
    local asked = core.now()
    local taken = core.loader_next(self)
    state.in_epoch = taken ~= nil
    if taken then
      count_batch(state, taken)
      observe.record("wait", asked, epoch, tally.batches)
      current, handed_over = batch.wrap(taken, state.source, true), core.now()
    end
    return current
  end
  state.iterator = iterator
  return iterator
end

---One batch of any epoch, made now. It changes neither a running epoch nor a cache, and is never given back.
---Example: loader:batch(1, 2)
---@param epoch integer
---@param index integer
---@return ge.Batch
function Loader:batch(epoch, index)
  return batch.wrap(core.loader_batch(self, epoch, index), state_of(self).source)
end

local SPAN = options.choice({ "epoch", "total" })

---Counts and times of the batches consumed in the latest epoch, or with "total" in all.
---Example: print(loader:stats("total"))
---@param span? "epoch"|"total"
---@return ge.Stats
function Loader:stats(span)
  local state = state_of(self)
  return report(state, state.tallies[options.check(SPAN, span or "epoch", "the span")])
end

---Ends the loader's threads. Its stats and the batches that are still held stay usable.
---Example: loader:close()
function Loader:close()
  local state = state_of(self)
  core.close(self)
  for name in pairs(state.driven) do
    local each = state.features[name]
    for _, runner in ipairs(feature.runners(each)) do
      if runner.host and state.columns.own[each] and not core.feature_is_claimed(each) then
        local ok, numbers = pcall(runner.stats, runner)
        runner:stop(each)
        runner.final_stats = ok and numbers or nil
      end
    end
  end
  state.driven, state.closed = {}, true
end

class.define("loader", {
  methods = Loader,
  getters = class.stored("loader", { "data", "features", "device", "mode" }),
  meta = {
    __len = function(self)
      return (core.loader_length(self))
    end,
    __tostring = function(self)
      local state = state_of(self)
      return state.closed and "closed loader" or describe.loader(state, #self)
    end,
  },
})

---It holds no reference to the loader, so a kept batch does not keep the threads.
---@param state ge.LoaderState
---@param sampling ge.SamplerOptions
---@return ge.ColumnSource
local function column_source(state, sampling)
  local by_scope, tallies, graph, twin = state.columns, state.tallies, state.data.graph, nil
  local source, target, gpu_rows = { names = by_scope }, state.device, state.rows
  function source.read(listed_under, name, ids)
    local scope = listed_under == "edge" and "edge" or "node"
    local column, start = errors.pick(by_scope[scope], name, scope .. " column"), core.now()
    local rows, counts = feature.look_up(column, ids)
    counts = column == by_scope.cached and counts or {}
    counts.bytes, counts.gather = make.bytes(rows), core.now() - start
    counts.lazy, source.latest = counts.gather, ("list %s under loader.prefetch.%s"):format(name, listed_under)
    count(tallies, counts)
    observe.record(("lazy read %s.%s"):format(listed_under, name), start)
    return place.move(rows, target)
  end
  function source.with_edge_ids(of)
    twin = twin or sampler.open(graph, setmetatable({ edge_ids = true }, { __index = sampling }), 2, gpu_rows)
    return core.sample(twin, of.seeds, of.epoch, of.index)
  end
  return source
end

---@param data ge.Dataset
---@param cfg table
---@param seeds ge.Array
---@param presample? boolean
---@return ge.Loader
local function open(data, cfg, seeds, presample)
  local sampling, loading = options.copy(cfg.sampler), options.copy(cfg.loader)
  local state = { data = data, cfg = cfg, driven = {}, tallies = { epoch = stats.tally(), total = stats.tally() } }
  state.context = loader.context(data, cfg, seeds)
  state.device = device.resolve(cfg.device)
  state.rows = graph_place.for_sampling(data.graph, sampling.mode, state.device, columns.gpu_cache_bytes(data, cfg))
  state.mode = state.rows and state.rows.mode or "cpu"
  state.columns = columns.open(data, cfg, state.context, state.device, state.rows ~= nil)
  state.features = state.columns.node
  state.threads = loading.threads == "auto" and math.min(core.cpu_count(), 1024) or loading.threads
  sampling.seed = cfg.seed
  for _, column in ipairs(state.columns.prefetched) do
    sampling.edge_ids = sampling.edge_ids or column.scope == "edge"
  end
  state.source = column_source(state, sampling)
  loading.threads, loading.depth, loading.presample = state.threads, loading.prefetch.depth, presample
  loading.gpu, loading.pageable = device.index(state.device), not loading.pin_memory
  local lookahead = math.max(cfg.cache.host.lookahead, cfg.cache.gpu.lookahead)
  local sampled = sampler.open(data.graph, sampling, loading.depth + state.threads + lookahead + 2, state.rows)
  local made = class.attach(core.loader(sampled, seeds, state.columns.prefetched, loading), state)
  core.close(sampled)
  if #made == 0 and #seeds > 0 then
    errors.notice("the loader has no batch: drop_last is set, and %d seeds do not fill one", #seeds)
  end
  local ok, problem = pcall(drive_caches, made)
  if not ok then
    made:close()
    error(problem, 0)
  end
  return made
end

---@param data ge.Dataset
---@param cfg table
---@param seeds ge.Array
---@return ge.PolicyContext
function loader.context(data, cfg, seeds)
  return {
    graph = data.graph,
    seeds = seeds,
    fanouts = cfg.sampler.fanouts,
    batch_size = cfg.loader.batch_size,
    expand = cfg.sampler.expand,
    replace = cfg.sampler.replace,
    seed = cfg.seed,
  }
end

---The given seeds, or else those of the config's split.
---@param data ge.Dataset
---@param cfg table
---@param given? ge.Ids
---@return ge.Array
function loader.seeds(data, cfg, given)
  local ids = given or errors.within("loader.split", errors.pick, data.split, cfg.loader.split, "split")
  return make.ids(ids, data.graph.node_count, "seed")
end

local EXTRA = options.map({ { "seeds", options.any() } })

---A loader. It reads `seed`, `device`, `storage`, `sampler`, `loader` and `cache` from the config.
---Example: ge.loader(data, cfg, { seeds = data.split.valid })
---@param data ge.Dataset
---@param cfg? ge.ConfigLike
---@param extra? { seeds: ge.Ids } Seeds in place of a split.
---@return ge.Loader
function loader.new(data, cfg, extra)
  dataset.check(data, "a loader's first argument")
  cfg = config.resolve(cfg)
  local seeds = options.read(EXTRA, extra).seeds
  if extra and seeds == nil then
    errors.fail("the option seeds is nil: is a split's name misspelt?")
  end
  return open(data, cfg, loader.seeds(data, cfg, seeds))
end

---A loader without columns, whose draws no real epoch uses.
---@param context ge.PolicyContext
---@return ge.Loader
function loader.for_presampling(context)
  local cfg = config.resolve({
    seed = context.seed,
    device = "cpu",
    sampler = { mode = "cpu", fanouts = context.fanouts, expand = context.expand, replace = context.replace },
    loader = { batch_size = context.batch_size },
  })
  return open(dataset.open({ graph = context.graph }), cfg, context.seeds, true)
end

return loader
