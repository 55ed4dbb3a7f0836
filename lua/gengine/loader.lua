-- Loaders: epochs of batches, made ahead on a pool of threads.
local batch = require("gengine.batch")
local class = require("gengine.class")
local columns = require("gengine.loader.columns")
local config = require("gengine.config")
local core = require("gengine.core")
local dataset = require("gengine.dataset")
local device = require("gengine.device")
local errors = require("gengine.errors")
local feature = require("gengine.feature")
local make = require("gengine.array.make")
local options = require("gengine.config.options")
local sampler = require("gengine.sampler")
local stats = require("gengine.stats")
local units = require("gengine.units")

local loader = {}

---@class ge.LoaderState
---@field data ge.Dataset
---@field cfg table
---@field threads integer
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
  amounts.sample, amounts.plan, amounts.gather, amounts.wait = core.batch_seconds(taken)
  count(state.tallies, amounts)
end

---Becomes the driver of a cache that has none, and starts its policy if it is new to this loader or has failed.
---@param self ge.Loader
---@param name string
---@param runner ge.PolicyRunner
local function drive_cache(self, name, runner)
  local state = state_of(self)
  local each, is_new = state.features[name], state.driven[name] == nil
  if not state.driven[name] and core.feature_is_claimed(each) then
    if runner.dynamic then
      errors.notice("another loader drives the cache of column %s until it is closed, so this one only looks up", name)
    end
    return
  elseif not is_new and not state.in_epoch and runner:is_healthy() then
    return
  end
  -- This stops an epoch that was left early, which may itself fail the policy.
  state.driven[name] = core.loader_claim(self, name)
  if not runner:is_healthy() or (is_new and runner:depends_on(state.context)) then
    runner:start(each, state.context)
  end
  if runner.dynamic and not state.driven[name] then
    errors.notice("column %s is not in loader.prefetch.node, so the loader does not drive its policy", name)
  end
end

---@param self ge.Loader
local function drive_caches(self)
  for name, each in pairs(state_of(self).features) do
    local runner = feature.runner(each)
    if runner then
      drive_cache(self, name, runner)
    end
  end
end

---Gives the batches of a data set.
---@class ge.Loader
---@field data ge.Dataset
---@field features table<string, ge.Feature> The feature of each node column.
---@operator len: integer
local Loader = {}

local EPOCH = options.integer(nil, 1, 2 ^ 31 - 1)

---An iterator over the batches of an epoch, counted from 1. Each step gives the batch before it back.
---@param epoch integer
---@return fun(): ge.Batch?
function Loader:epoch(epoch)
  local state = state_of(self)
  core.loader_length(self)
  options.check(EPOCH, epoch, "the epoch")
  drive_caches(self)
  core.loader_start(self, epoch)
  state.tallies.epoch, state.in_epoch = stats.tally(), true
  local current
  local function iterator()
    if state.iterator ~= iterator then
      errors.fail("epoch %d ended when the loader began another: two loops at once need two loaders", epoch)
    elseif current then
      batch.give_back(current)
      current = nil
    end
    local taken = core.loader_next(self)
    state.in_epoch = taken ~= nil
    if taken then
      count_batch(state, taken)
      current = batch.wrap(taken, state.source, true)
    end
    return current
  end
  state.iterator = iterator
  return iterator
end

---One batch of any epoch, made now. It changes neither a running epoch nor a cache, and is never given back.
---@param epoch integer
---@param index integer
---@return ge.Batch
function Loader:batch(epoch, index)
  return batch.wrap(core.loader_batch(self, epoch, index), state_of(self).source)
end

local SPAN = options.choice({ "epoch", "total" })

---Counts and times of the batches consumed in the latest epoch, or with "total" in all.
---@param span? "epoch"|"total"
---@return ge.Stats
function Loader:stats(span)
  local state = state_of(self)
  return feature.report(state.columns.cached, state.tallies[options.check(SPAN, span or "epoch", "the span")])
end

---Ends the loader's threads. Its stats and the batches that are still held stay usable.
function Loader:close()
  local state = state_of(self)
  core.close(self)
  for name in pairs(state.driven) do
    local each = state.features[name]
    local runner = feature.runner(each)
    if runner and runner.host and state.columns.own[each] and not core.feature_is_claimed(each) then
      local ok, numbers = pcall(runner.stats, runner)
      runner:stop(each)
      runner.final_stats = ok and numbers or nil
    end
  end
  state.driven, state.closed = {}, true
end

class.define("loader", {
  methods = Loader,
  getters = class.stored("loader", { "data", "features" }),
  meta = {
    __len = function(self)
      return (core.loader_length(self))
    end,
    __tostring = function(self)
      local state = state_of(self)
      if state.closed then
        return "closed loader"
      end
      local cfg = state.cfg
      local text = ("loader of %s batches of %s seeds, fan-outs %s, %d threads, depth %d"):format(
        units.count(#self),
        units.count(cfg.loader.batch_size),
        table.concat(cfg.sampler.fanouts, " "),
        state.threads,
        cfg.loader.prefetch.depth
      )
      return state.columns.cached and ("%s\n  %s: %s"):format(text, cfg.cache.column, state.columns.cached) or text
    end,
  },
})

---It holds no reference to the loader, so a kept batch does not keep the threads.
---@param state ge.LoaderState
---@param sampling ge.SamplerOptions
---@return ge.ColumnSource
local function column_source(state, sampling)
  local by_scope, tallies, graph, twin = state.columns, state.tallies, state.data.graph, nil
  return {
    read = function(scope, name, ids)
      local column, start = errors.pick(by_scope[scope], name, scope .. " column"), core.now()
      local rows, counts = feature.look_up(column, ids)
      counts = column == by_scope.cached and counts or {}
      counts.bytes, counts.gather = make.bytes(rows), core.now() - start
      count(tallies, counts)
      return rows
    end,
    with_edge_ids = function(of)
      twin = twin or sampler.open(graph, setmetatable({ edge_ids = true }, { __index = sampling }), 2)
      return core.sample(twin, of.seeds, of.epoch, of.index)
    end,
  }
end

---@param data ge.Dataset
---@param cfg table
---@param seeds ge.Array
---@param presample? boolean
---@return ge.Loader
local function open(data, cfg, seeds, presample)
  device.resolve(cfg.device)
  local sampling, loading = options.copy(cfg.sampler), options.copy(cfg.loader)
  local state = { data = data, cfg = cfg, driven = {}, tallies = { epoch = stats.tally(), total = stats.tally() } }
  state.context = loader.context(data, cfg, seeds)
  state.columns = columns.open(data, cfg, state.context)
  state.features = state.columns.node
  state.threads = loading.threads == "auto" and math.min(core.cpu_count(), 1024) or loading.threads
  sampling.seed = cfg.seed
  for _, column in ipairs(state.columns.prefetched) do
    sampling.edge_ids = sampling.edge_ids or column.scope == "edge"
  end
  state.source = column_source(state, sampling)
  loading.threads, loading.depth, loading.presample = state.threads, loading.prefetch.depth, presample
  local sampled = sampler.open(data.graph, sampling, loading.depth + state.threads + cfg.cache.host.lookahead + 2)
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
    sampler = { fanouts = context.fanouts, expand = context.expand, replace = context.replace },
    loader = { batch_size = context.batch_size },
  })
  return open(dataset.open({ graph = context.graph }), cfg, context.seeds, true)
end

return loader
