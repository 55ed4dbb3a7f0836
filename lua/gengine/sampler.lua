-- Neighbour sampling without a loader.
local batch = require("gengine.batch")
local class = require("gengine.class")
local core = require("gengine.core")
local errors = require("gengine.errors")
local graph = require("gengine.graph")
local make = require("gengine.array.make")
local options = require("gengine.config.options")
local schema = require("gengine.config.schema")
local yaml = require("gengine.config.yaml")

local sampler = {}

---@class ge.SamplerOptions
---@field fanouts? integer[] Neighbours a node at each hop, the seeds' first.
---@field expand? "all"|"new" Which nodes draw at each hop.
---@field replace? boolean Draw with replacement.
---@field edge_ids? boolean Give blocks their edge ids.
---@field mode? string Where sampling runs.
---@field seed? integer Decides every draw.

local OPTIONS = options.extend(schema.fields.sampler, { { "seed", schema.fields.seed } })
local COORDINATE = options.integer(1, 1, 2 ^ 31 - 1)
local COORDINATES = options.map({ { "epoch", COORDINATE }, { "index", COORDINATE } })

---@type ge.ColumnSource
local NO_COLUMNS = {
  names = { node = {}, edge = {} },
  read = function(_, name)
    error(("a sampler's batch has no column %s: use a loader, or f:gather(batch.nodes)"):format(errors.show(name)), 0)
  end,
}

---Draws neighbourhoods.
---Example: print(sampler:sample{ 0, 1 })
---@class ge.Sampler
---@field graph ge.Graph The graph that it samples.
local Sampler = {}

---Samples around `seeds`. Each call draws afresh; with coordinates, it gives that batch of a loader with this seed.
---Example: sampler:sample({ 0, 1 }, { epoch = 1, index = 2 })
---@param seeds ge.Ids
---@param coordinates? { epoch: integer, index: integer }
---@return ge.Batch
function Sampler:sample(seeds, coordinates)
  local state = class.state(self, "sampler")
  -- Loaders count epochs from 1, which leaves epoch 0 to fresh draws.
  local at = coordinates and options.read(COORDINATES, coordinates) or { epoch = 0, index = state.calls + 1 }
  local made = core.sample(self, make.unchecked_ids(seeds, state.graph.node_count, "seed"), at.epoch, at.index)
  state.calls = state.calls + (coordinates and 0 or 1)
  return batch.wrap(made, NO_COLUMNS)
end

class.define("sampler", {
  methods = Sampler,
  getters = class.stored("sampler", { "graph" }),
  meta = {
    __tostring = function(self)
      return "sampler " .. yaml.inline(class.state(self, "sampler").settings)
    end,
  },
})

---@param of ge.Graph
---@param settings ge.SamplerOptions Complete and checked.
---@param keep integer How many samples' buffers to hold for reuse.
---@return ge.Sampler
function sampler.open(of, settings, keep)
  if settings.mode ~= "auto" and settings.mode ~= "cpu" then
    errors.fail("sampler.mode %s needs a GPU: this build has no CUDA back end", settings.mode)
  end
  local made = core.sampler(of, settings.fanouts, {
    expand_all = settings.expand == "all",
    replace = settings.replace,
    edge_ids = settings.edge_ids,
    seed = settings.seed,
    keep = keep,
  })
  return class.attach(made, { graph = of, settings = settings, calls = 0 })
end

---A sampler over a graph. It takes the keys of the config's `sampler`, and `seed`.
---Example: ge.sampler(g, { fanouts = { 5, 5 }, seed = 1 })
---@param of ge.Graph
---@param given? ge.SamplerOptions
---@return ge.Sampler
function sampler.new(of, given)
  return sampler.open(graph.expect(of, "a sampler's first argument"), options.read(OPTIONS, given), 4)
end

return sampler
