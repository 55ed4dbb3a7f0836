-- Features: a column with its storage and its cache.
local class = require("gengine.class")
local core = require("gengine.core")
local device = require("gengine.device")
local errors = require("gengine.errors")
local graph = require("gengine.graph")
local make = require("gengine.array.make")
local new_runner = require("gengine.policy.runner")
local options = require("gengine.config.options")
local schema = require("gengine.config.schema")
local stats = require("gengine.stats")
local storage = require("gengine.storage")
local units = require("gengine.units")

local feature = {}

---@class ge.FeatureState
---@field rows ge.Array
---@field dtype ge.Dtype
---@field device string
---@field storage string
---@field storage_detail string
---@field capacity integer
---@field context ge.PolicyContext
---@field runner? ge.PolicyRunner Nil without a cache.

---@param self any
---@return ge.FeatureState
local function state_of(self)
  return class.state(self, "feature")
end

---A table of rows behind a cache. A cache holds copies, so do not write to the array afterwards.
---Example: print(f, f:gather{ 0, 1 })
---@class ge.Feature
---@field shape integer[] The table's shape.
---@field dtype ge.Dtype The type of gathered rows.
---@field device string Where gathered rows arrive.
---@field storage "mmap"|"memory"|"disk" How the table is read.
---@operator len: integer
local Feature = {}

---A gather outside any epoch.
local LONE_STEP = { epoch = 0 }

---The rows that `ids` name. Unless a loader drives the cache, each call is one batch for its policy.
---Example: f:gather{ 3, 0, 3 }
---@param ids ge.Ids
---@return ge.Array
function Feature:gather(ids)
  local state = state_of(self)
  local given, runner = make.unchecked_ids(ids, #state.rows, "id"), state.runner
  local drives = runner and not core.feature_is_claimed(self)
  if runner and drives and runner.tier.lookahead > 0 then
    errors.fail("cache.host.lookahead needs a loader to supply the coming batches: without one, set it to 0")
  elseif runner and drives and not runner:is_healthy() then
    runner:start(self, state.context)
  end
  return (core.feature_gather(self, given, false, drives and LONE_STEP or nil))
end

---The cache's counts over every gather so far.
---Example: print(f:stats().host.hit_rate)
---@return ge.Stats
function Feature:stats()
  return feature.report(self, stats.with_counts({}, core.feature_totals(self)))
end

---The nodes as the policy's `rank` ordered them, best first. Nil if nothing was ranked.
---Example: f:order():slice(0, 5)
---@return ge.Array?
function Feature:order()
  local state = state_of(self)
  local runner = state.runner
  if runner and not runner.started and not runner.order then
    runner:start(self, state.context)
  end
  return runner and runner.order
end

local getters = class.stored("feature", { "dtype", "device", "storage" })
function getters.shape(self)
  return state_of(self).rows.shape
end

class.define("feature", {
  methods = Feature,
  getters = getters,
  meta = {
    __len = function(self)
      return #state_of(self).rows
    end,
    __tostring = function(self)
      local state = state_of(self)
      local text = ("feature %s, storage %s"):format(make.label(state.rows), state.storage_detail)
      if not state.runner then
        return text
      end
      local bytes = units.bytes(state.capacity * make.row_bytes(state.rows))
      return ("%s, %s rows (%s) cached by %s"):format(
        text,
        units.count(state.capacity),
        bytes,
        state.runner.source.name
      )
    end,
  },
})

---@class ge.FeatureSettings
---@field storage "auto"|"mmap"|"memory"|"disk"
---@field device string
---@field widen boolean
---@field cache { host: table, gpu: table }

---Makes a feature whose policy has not started.
---@param rows ge.Array
---@param settings ge.FeatureSettings
---@param context ge.PolicyContext
---@return ge.Feature
function feature.open(rows, settings, context)
  local tier = settings.cache.host
  local state = { context = context, device = device.resolve(settings.device) }
  if units.parse_size(settings.cache.gpu.size) > 0 then
    errors.notice("cache.gpu is unused, because the device is the CPU")
  end
  state.capacity = units.rows_in(tier.size, #rows, make.row_bytes(rows))
  local runner = new_runner(tier, state.capacity, #rows)
  state.runner = state.capacity > 0 and runner or nil
  state.storage, rows = storage.choose(rows, settings.storage)
  -- A share of its own, so that rows from a batch stay valid after the batch.
  state.rows = core.freeze(rows)
  state.dtype = settings.widen and rows.dtype:match("f16$") and "f32" or rows.dtype
  local wanted = { capacity = state.capacity, lookahead = tier.lookahead, widen = settings.widen }
  if state.storage == "disk" then
    wanted.on_disk, wanted.io_uring, wanted.direct = true, storage.disk_methods()
  end
  local made, io_uring, direct = core.feature(rows, wanted)
  state.storage_detail = wanted.on_disk and storage.describe_disk(rows, io_uring, direct) or state.storage
  return class.attach(made, state)
end

local sampler_keys = schema.fields.sampler.fields
local OPTIONS = options.map({
  { "graph", options.any() },
  { "storage", schema.fields.storage },
  { "device", schema.fields.device },
  { "widen", schema.fields.loader.fields.widen },
  { "cache", schema.fields.cache },
  { "seeds", options.any() },
  { "fanouts", options.value(nil, sampler_keys.fanouts.expected, sampler_keys.fanouts.accept) },
  { "batch_size", options.integer(nil, 1, 2 ^ 31 - 1) },
  { "expand", sampler_keys.expand },
  { "replace", sampler_keys.replace },
  { "seed", schema.fields.seed },
})

---@class ge.FeatureOptions: ge.PolicyContext
---@field storage? string As in the config.
---@field device? string As in the config.
---@field widen? boolean Gather f16 and bf16 rows as f32.
---@field cache? table As in the config.
---@field expand? string For the policy.
---@field replace? boolean For the policy.
---@field seed? integer For the policy.

---A feature over an array or a .npy file.
---Example: ge.feature(data.node.x, { graph = g, cache = { host = { size = "10%" } } })
---@param rows ge.Array|string
---@param given? ge.FeatureOptions
---@return ge.Feature
function feature.new(rows, given)
  local settings = options.read(OPTIONS, given)
  rows = type(rows) == "string" and make.load(rows) or make.expect(rows, "a feature's table")
  if settings.graph and graph.expect(settings.graph, "the option graph").node_count ~= #rows then
    errors.fail("the table has %d rows, and the graph %d nodes", #rows, settings.graph.node_count)
  end
  local context = { seeds = settings.seeds and make.ids(settings.seeds, #rows, "seed") }
  for _, key in ipairs({ "graph", "fanouts", "batch_size", "expand", "replace", "seed" }) do
    context[key] = settings[key]
  end
  local made = feature.open(rows, settings, context)
  local runner = state_of(made).runner
  if runner and runner.tier.lookahead == 0 then
    runner:start(made, context, true)
  end
  return made
end

---@param self ge.Feature
---@return ge.PolicyRunner?
function feature.runner(self)
  return state_of(self).runner
end

---The table behind a column, which is an array or a feature.
---@param column ge.Array|ge.Feature
---@return ge.Array
function feature.rows(column)
  return class.is(column, "feature") and state_of(column).rows or column --[[@as ge.Array]]
end

---Gathers without driving the policy.
---@param self ge.Feature
---@param ids ge.Array
---@return ge.Array rows
---@return ge.Tally counts
function feature.look_up(self, ids)
  local rows, _, hits, misses, refilled, disk_bytes = core.feature_gather(self, ids)
  return rows, stats.with_counts({}, hits, misses, refilled, disk_bytes)
end

---@param self ge.Feature?
---@param tally ge.Tally
---@return ge.Stats
function feature.report(self, tally)
  local state = self and state_of(self) or { capacity = 0 }
  return stats.report(tally, state.capacity, state.runner and state.runner:stats() or {})
end

return feature
