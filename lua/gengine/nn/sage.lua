-- The reference model: GraphSAGE with mean aggregation (Hamilton et al., 2017).
local class = require("gengine.class")
local config = require("gengine.config")
local core = require("gengine.core")
local dataset = require("gengine.dataset")
local device = require("gengine.device")
local errors = require("gengine.errors")
local feature = require("gengine.feature")
local inference = require("gengine.nn.inference")
local make = require("gengine.array.make")
local new_layer = require("gengine.nn.layer")
local new_random = require("gengine.random")
local place = require("gengine.array.place")
local Stateful = require("gengine.nn.state")

---GraphSAGE with mean aggregation, ReLU and dropout. Training gives the same bits for any number of threads.
---Evaluation takes all neighbours, a layer at a time: it holds two layers' outputs for the nodes within reach, and
---256 MiB of gathered rows.
---Example: print(model, model.weights["1.bias"])
---@class ge.Sage: ge.Stateful
---@field weights table<string, ge.Array> By names such as "1.root", "1.neighbor" and "1.bias".
---@field gradients table<string, ge.Array> Those of the latest `backward`, by the same names.
---@field device string Where its weights are.
---@field package layers ge.Layer[]
---@field package column string
---@field package dropout number
---@field package seed integer
local Sage = class.publish("ge.Sage", setmetatable({ kind = "model" }, { __index = Stateful }))
Sage.__index = Sage

---Runs a batch forwards and backwards, and sets `gradients`. Unlabelled seeds add nothing.
---Example: local loss = model:backward(batch)
---@param batch ge.Batch
---@return number loss The mean cross-entropy.
function Sage:backward(batch)
  if not class.is(batch, "batch") then
    errors.fail("backward expected a batch, got %s (a method is called with a colon)", errors.show(batch))
  elseif #batch.blocks ~= #self.layers then
    errors.fail("the model has %d layers, and the batch %d blocks", #self.layers, #batch.blocks)
  elseif batch.nodes.device ~= self.device then
    errors.fail("the model is on %s, and the batch on %s: give both the same device", self.device, batch.nodes.device)
  end
  local values = { [0] = self:check_inputs(inference.as_matrix(batch.node[self.column])) }
  for number, layer in ipairs(self.layers) do
    local block, sources = batch.blocks[number], values[number - 1]
    values[number] = layer:forward(sources, sources:slice(0, block.dst_count), block.indptr, block.indices)
    if number < #self.layers then
      core.activate(values[number], self.dropout, self.seed, "dropout", batch.epoch, batch.index, number)
    end
  end
  local gradient = values[#self.layers] ---@type ge.Array?
  local loss = core.cross_entropy(gradient, batch.seed.y)
  for number = #self.layers, 1, -1 do
    gradient = self.layers[number]:backward(assert(gradient), values[number - 1], batch.blocks[number], number > 1)
    if gradient then
      core.activate_backward(gradient, values[number - 1], self.dropout)
    end
  end
  return loss
end

---@package
---@param rows ge.Array
---@return ge.Array rows
function Sage:check_inputs(rows)
  local inputs = #self.layers[1].weights.root
  if make.width(rows) ~= inputs then
    errors.fail("the model takes rows of %d features, and column %s has %d", inputs, self.column, make.width(rows))
  end
  return rows
end

---@param loader ge.Loader
---@param ids ge.Ids
---@return ge.Array
local function checked_ids(loader, ids)
  return make.ids(ids, class.state(loader, "loader").data.graph.node_count, "node")
end

---@package
---@param loader ge.Loader
---@param ids ge.Ids
---@param depth integer
---@return ge.Array
function Sage:infer(loader, ids, depth)
  local nodes, features = checked_ids(loader, ids), errors.pick(loader.features, self.column, "node column")
  self:check_inputs(feature.rows(features))
  return inference.run(self.layers, depth, loader.data.graph:to("cpu"), features, nodes)
end

---The class of each node, from all its neighbours, on the host.
---Example: model:predict(loader, data.split.test)
---@param loader ge.Loader
---@param ids ge.Ids
---@return ge.Array
function Sage:predict(loader, ids)
  return place.on_host(self:infer(loader, ids, #self.layers)):argmax(1)
end

---What the last layer is given for each node, from all its neighbours.
---Example: model:embed(loader, { 0, 1 })
---@param loader ge.Loader
---@param ids ge.Ids
---@return ge.Array
function Sage:embed(loader, ids)
  return self:infer(loader, ids, #self.layers - 1)
end

---The share of the labelled nodes among `ids` whose class is predicted.
---Example: model:accuracy(loader, data.split.valid)
---@param loader ge.Loader
---@param ids ge.Ids
---@return number
function Sage:accuracy(loader, ids)
  local nodes = checked_ids(loader, ids)
  local labels =
    place.on_host((feature.look_up(errors.pick(loader.features, "y", "node column"), nodes))):reshape({ #nodes })
  local labelled = labels:gt(-1):sum()
  if labelled == 0 then
    errors.fail("accuracy needs a labelled node, and none of these %d has a label", #nodes)
  end
  return self:predict(loader, nodes):eq(labels):sum() / labelled
end

---@return string
function Sage:__tostring()
  local widths = { #self.layers[1].weights.root }
  for number, layer in ipairs(self.layers) do
    widths[number + 1] = layer.outputs
  end
  return ("GraphSAGE %s, dropout %g"):format(table.concat(widths, " -> "), self.dropout)
end

---A model with a layer for each fan-out, from the column `cache.column` to the classes in `y`.
---Example: ge.nn.sage(data, cfg)
---@param data ge.Dataset
---@param cfg? ge.ConfigLike
---@return ge.Sage
return function(data, cfg)
  dataset.check(data, "a model's first argument")
  cfg = config.resolve(cfg)
  local column = cfg.cache.column
  local inputs = make.width(feature.rows(errors.pick(data.node, column, "node column")))
  local classes = data.classes or 0
  if inputs == 0 or classes == 0 then
    errors.fail("the model needs features in the node column %s, and classes, counted from 0, in y", column)
  end
  local model =
    { layers = {}, weights = {}, gradients = {}, column = column, dropout = cfg.model.dropout, seed = cfg.seed }
  model.device = device.resolve(cfg.device)
  for number = 1, #cfg.sampler.fanouts do
    local outputs = number < #cfg.sampler.fanouts and cfg.model.hidden or classes
    local layer = new_layer(inputs, outputs, new_random(cfg.seed, "weights", number), model.device)
    for name, weight in pairs(layer.weights) do
      model.weights[number .. "." .. name], model.gradients[number .. "." .. name] = weight, layer.gradients[name]
    end
    model.layers[number], inputs = layer, outputs
  end
  model.arrays = model.weights
  return setmetatable(model, Sage)
end
