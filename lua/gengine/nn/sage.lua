-- The reference model: GraphSAGE with mean aggregation (Hamilton et al., 2017).
local class = require("gengine.base.class")
local config = require("gengine.config")
local core = require("gengine.core")
local dataset = require("gengine.dataset")
local device = require("gengine.device")
local errors = require("gengine.base.errors")
local evaluation = require("gengine.loader.evaluation")
local link = require("gengine.nn.link")
local make = require("gengine.array.make")
local new_parallel = require("gengine.nn.parallel")
local new_typed = require("gengine.nn.typed.network")
local new_untyped = require("gengine.nn.network")
local options = require("gengine.config.options")
local residence = require("gengine.array.residence")
local Stateful = require("gengine.nn.state")
local trees = require("gengine.nn.trees")

---@alias ge.SeedOutputs fun(type: string?): ge.Array Gives a row for each seed of a type, until the next batch.

---A forward pass, in buffers that the next pass or evaluation overwrites.
---@class ge.Pass
---@field batch ge.Batch
---@field values table What the network needs to go backwards.
---@field outputs ge.Array[] The rows that a loss is about: one array, or two for links between two types.
---@field weights? ge.Array Those rows' weights in the loss.

---What differs between the model of an untyped graph and that of a typed one.
---@class ge.Network
---@field layers { outputs: integer, device: string }[]
---@field type? string That of the seeds, or of the links.
---@field ends? string[] The seeds' node type, or those of the links' sources and targets.
---@field weights table<string, ge.Array>
---@field gradients table<string, ge.Array>
---@field inputs string The widths of its input, in words.
---@field forward fun(self: any, batch: ge.Batch): ge.Pass
---@field labels_of fun(self: any, pass: ge.Pass): ge.Array The class of each output.
---@field backward fun(self: any, pass: ge.Pass) Once the outputs have been replaced with their gradient.
---@field labels fun(self: any, loader: ge.Loader, nodes: ge.Array): ge.Array On the host.
---@field nodes fun(self: any, loader: ge.Loader, ids: ge.Ids, type: string?): ge.Array Checks ids.
---@field pairs fun(self: any, loader: ge.Loader, pairs: any): ge.Array Checks pairs.
---@field output_type fun(self: any, depth: integer, type: string?): string? Checks a type, or gives the default.
---@field evaluate fun(self: any, batch: ge.Batch, depth: integer, loader: ge.Loader?): ge.SeedOutputs With a loader,
---it reads that one's columns in place of the batch's.
---@field infer fun(self: any, loader: ge.Loader, depth: integer, ids: ge.Ids, type: string?): ge.Array
---@field infer_ends fun(self: any, loader: ge.Loader, depth: integer, pairs: ge.Array): ge.Array, ge.Array
---@field non_edges fun(self: any, loader: ge.Loader, pairs: ge.Array): ge.Array

---GraphSAGE with mean aggregation, ReLU and dropout. Training gives the same bits for any number of threads. Evaluation
---uses all neighbours, and computes one layer at a time. It holds two layers' outputs for the nodes within reach, and
---256 MiB of gathered rows. It does not see changes that your loop made to a batch. If the loader has a `transform`,
---evaluation instead makes one batch of all the nodes within reach, and applies the transform to it. When sampling by
---time, it samples a tree for each node as the loader does, and takes the nodes' `times` as an option. On a typed
---graph, a weight's name includes its edge type, as in "1.user:buys:item.root".
---Example: print(model, model.weights["1.bias"])
---@class ge.Sage: ge.Stateful
---@field weights table<string, ge.Array> The weights, by names such as "1.root", "1.neighbor" and "1.bias".
---@field gradients table<string, ge.Array> The gradients from the latest `backward`, by the same names.
---@field device string Where its weights are.
---@field package network ge.Network
---@field package depth integer Its number of layers.
---@field package parallel? ge.Parallel
---@field package pass? ge.Pass That of the latest `forward`, while its buffers are intact.
---@field package dropout number
---@field package is_timed boolean Whether it was made for sampler.time.
---@field package task "node"|"link"
local Sage = class.publish("ge.Sage", setmetatable({ kind = "model" }, { __index = Stateful }))
Sage.__index = Sage

---@package
---@param batch any
---@param method string
function Sage:expect_batch(batch, method)
  if not class.is(batch, "batch") then
    errors.fail("%s expected a batch, got %s", method, errors.show(batch))
  elseif (batch.pairs and "link" or "node") ~= self.task then
    errors.fail("the model was made for loader.task: %s, and the batch was not: give both the same config", self.task)
  end
end

---The last layer's outputs as in training, with dropout, for a loss of your own. They have a row for each seed, or
---for each node of a batch of nodes that has `weights`.
---Example: local logits = model:forward(batch)
---@param batch ge.Batch
---@return ge.Array outputs
---@return ge.Array? targets For links between two node types, the targets' outputs, after those of the sources.
function Sage:forward(batch)
  class.receiver(self, Sage, "a model")
  self:expect_batch(batch, "forward")
  self.pass = nil
  local pass = self.network:forward(batch)
  self.pass = pass
  if pass.outputs[2] then
    return pass.outputs[1]:clone(), pass.outputs[2]:clone()
  end
  return pass.outputs[1]:clone()
end

---@param outputs ge.Array[]
---@param gradients any[]
local function replace_outputs(outputs, gradients)
  if gradients[2] ~= nil and not outputs[2] then
    errors.fail("backward takes a second gradient only for links between two node types")
  end
  for number, rows in ipairs(outputs) do
    local given = make.expect(gradients[number], number == 1 and "the gradient" or "the gradient of the targets")
    if #given.shape ~= 2 or #given ~= #rows or make.width(given) ~= make.width(rows) then
      errors.fail("the gradient must have the shape of the outputs, %s, got %s", make.label(rows), make.label(given))
    end
    residence.overwrite(rows, given.dtype == "f32" and given or given:astype("f32"))
  end
end

---How much a rank's loss counts beside those of the others.
---@param pass ge.Pass
---@param labels? ge.Array
---@return number
local function weight_of(pass, labels)
  local counts = labels and residence.on_host(labels):gt(-1):reshape({ #labels })
  if pass.weights then
    return (residence.on_host(pass.weights) * (counts or 1)):sum()
  end
  return counts and counts:sum() or #(pass.batch.pairs or pass.outputs[1])
end

---Runs a batch forwards and backwards, and sets `gradients`. The loss is the cross-entropy with `batch.labels`, or
---else with the seeds' `y`, and unlabelled seeds add nothing. For another loss, give its `gradient` with respect to the
---outputs of `forward`. Under mpirun it waits for the other ranks, and the loss and the gradients are those of the mean
---over all their batches.
---Example: local loss = model:backward(batch)
---@param batch ge.Batch
---@param gradient? ge.Array
---@param target_gradient? ge.Array For the second result of `forward`, if there was one.
---@return number? loss The mean over the labelled seeds or over the pairs. Nil if a gradient was given.
function Sage:backward(batch, gradient, target_gradient)
  class.receiver(self, Sage, "a model")
  self:expect_batch(batch, "backward")
  local kept, is_given = rawget(self, "pass"), gradient ~= nil or target_gradient ~= nil
  self.pass = nil
  local pass = is_given and kept and rawequal(kept.batch, batch) and kept or self.network:forward(batch)
  local outputs, loss, labels = pass.outputs, nil, nil
  if is_given then
    replace_outputs(outputs, { gradient, target_gradient })
  elseif batch.pairs then
    loss = link.loss(batch, outputs[1], outputs[2] or outputs[1])
  else
    labels = self.network:labels_of(pass)
    loss = core.cross_entropy(outputs[1], labels, pass.weights)
  end
  if loss ~= loss then
    errors.notice("the loss is NaN, so training learns nothing: look for NaN in the features, or lower train.lr")
  end
  self.network:backward(pass)
  if rawget(self, "parallel") then
    local mean = self.parallel:average(loss or 0, weight_of(pass, labels))
    return loss and mean
  end
  return loss
end

---The network, for an evaluation, which overwrites the buffers of `forward`.
---@package
---@return ge.Network
function Sage:evaluator()
  self.pass = nil
  return self.network
end

---@protected
function Sage:after_loading()
  self.pass = nil
  if rawget(self, "parallel") then
    self.parallel.weights_are_new = true
  end
end

---@package
---@param task "node"|"link"
---@param method string
function Sage:expect_task(task, method)
  if self.task ~= task then
    errors.fail("%s needs a model for loader.task: %s, and this one was made for %s", method, task, self.task)
  end
end

---@package
---@return integer
function Sage:embedding_depth()
  return self.task == "link" and self.depth or self.depth - 1
end

local OPTIONS = options.map({ { "times", options.any() } })
local ACCURACY_OPTIONS = options.extend(OPTIONS, { { "labels", options.any() } })
local AUC_OPTIONS = options.extend(OPTIONS, { { "negative_times", options.any() } })

---Options may take the place of the optional argument before them.
---@param argument any
---@param given? table
---@return any argument
---@return table? given
local function shift_options(argument, given)
  if given == nil and type(argument) == "table" and type((next(argument))) == "string" then
    return nil, argument
  end
  return argument, given
end

---What to give `trees`, if the loader samples under time.
---@package
---@param loader ge.Loader
---@param depth integer
---@param settings table
---@return ge.Evaluation?
function Sage:timed_job(loader, depth, settings)
  local state = class.state(loader, "loader")
  if state.context.timing then
    return (depth > 0 or state.transform) and { network = self:evaluator(), loader = loader, depth = depth } or nil
  elseif self.is_timed then
    errors.fail(
      "the model was made for sampler.time, and this loader would show it the future: give both the same config"
    )
  elseif settings.times or settings.negative_times then
    errors.fail("the option %s needs a loader with sampler.time.column", settings.times and "times" or "negative_times")
  end
end

---@package
---@param loader ge.Loader
---@param depth integer
---@param ids ge.Ids
---@param type? string
---@param settings table
---@return ge.Array
function Sage:infer(loader, depth, ids, type, settings)
  local job, network = self:timed_job(loader, depth, settings), self:evaluator()
  local own = job and network:output_type(depth, type)
  local nodes = job and network:nodes(loader, ids, type)
  if not (job and nodes) or depth == 0 and #nodes == 0 then
    return network:infer(loader, depth, ids, type)
  end
  return trees.outputs(job, nodes, own, settings.times)
end

---The last layer's outputs for each node, as `predict` computes them. For classes, these are logits.
---Example: model:outputs(loader, data.split.test)
---@param loader ge.Loader
---@param ids ge.Ids
---@param type? string As for `embed`.
---@param given? { times: any } As for `predict`.
---@return ge.Array
function Sage:outputs(loader, ids, type, given)
  class.receiver(self, Sage, "a model")
  type, given = shift_options(type, given)
  return self:infer(loader, self.depth, ids, type, options.read(OPTIONS, given))
end

---The predicted class of each node, as an array on the host. It uses all of a node's neighbours, or its past when
---sampling by time.
---Example: model:predict(loader, data.split.test)
---@param loader ge.Loader
---@param ids ge.Ids
---@param given? { times: any } An array or a list with each node's time. By default, its row of sampler.time.column.
---@return ge.Array
function Sage:predict(loader, ids, given)
  class.receiver(self, Sage, "a model")
  self:expect_task("node", "predict")
  return residence.on_host(self:infer(loader, self.depth, ids, nil, options.read(OPTIONS, given))):argmax(1)
end

---The embedding of each node. That is the last layer's input, or for link prediction its output.
---Example: model:embed(loader, { 0, 1 })
---@param loader ge.Loader
---@param ids ge.Ids
---@param type? string On a typed graph, the nodes' type. By default it is that of the seeds, if they have only one.
---@param given? { times: any } As for `predict`.
---@return ge.Array
function Sage:embed(loader, ids, type, given)
  class.receiver(self, Sage, "a model")
  type, given = shift_options(type, given)
  return self:infer(loader, self:embedding_depth(), ids, type, options.read(OPTIONS, given))
end

---The share of the labelled nodes among `ids` whose class is predicted.
---Example: model:accuracy(loader, data.split.valid)
---@param loader ge.Loader
---@param ids ge.Ids
---@param given? { times: any, labels: any } Arrays or lists with an entry for each node. `labels` replaces `y`.
---@return number
function Sage:accuracy(loader, ids, given)
  class.receiver(self, Sage, "a model")
  self:expect_task("node", "accuracy")
  local nodes, settings = self.network:nodes(loader, ids), options.read(ACCURACY_OPTIONS, given)
  local job = evaluation.is_needed(loader, #nodes) and self:timed_job(loader, self.depth, settings)
  local labels = settings.labels
    or job and trees.labels(job, nodes, settings.times)
    or self.network:labels(loader, nodes)
  labels = type(labels) == "table" and make.array("f64", labels) or residence.on_host(make.expect(labels, "the labels"))
  if #labels ~= #nodes or make.width(labels) ~= 1 then
    errors.fail("expected a label for each of the %d nodes, got %s", #nodes, make.label(labels))
  end
  labels = labels:reshape({ #nodes })
  local labelled = labels:gt(-1):sum()
  if labelled == 0 then
    errors.fail("accuracy needs a labelled node, and none of these %d has a label", #nodes)
  end
  return self:predict(loader, nodes, { times = settings.times }):eq(labels):sum() / labelled
end

---The score of each pair of nodes, on the host: the dot product of their embeddings. Above 0, a link is likely.
---Example: model:score(loader, { { 0, 1 }, { 0, 2 } })
---@param loader ge.Loader
---@param pairs ge.Array|integer[][] Of shape [n, 2].
---@param given? { times: any } An array or a list with each pair's time. In a split by time, by default its edge's.
---@return ge.Array
function Sage:score(loader, pairs, given)
  class.receiver(self, Sage, "a model")
  local settings = options.read(OPTIONS, given)
  local job = self:timed_job(loader, self:embedding_depth(), settings)
  if job then
    return (trees.scores(job, pairs, settings.times))
  end
  return link.scores(self:evaluator():infer_ends(loader, self:embedding_depth(), self.network:pairs(loader, pairs)))
end

---The area under the ROC curve: the chance that an edge scores above a negative pair.
---Example: model:auc(loader, { { 0, 1 }, { 2, 3 } })
---@param loader ge.Loader
---@param edges ge.Array|integer[][] Of shape [n, 2], such as `data.edge_split.test`.
---@param negatives? ge.Array|integer[][] By default as many random pairs that are no edges, the same at every call.
---@param given? { times: any, negative_times: any } As for `score`. By default the negatives repeat the edges' times.
---@return number
function Sage:auc(loader, edges, negatives, given)
  class.receiver(self, Sage, "a model")
  negatives, given = shift_options(negatives, given)
  local settings = options.read(AUC_OPTIONS, given)
  local job = self:timed_job(loader, self:embedding_depth(), settings)
  local positive, negative = self.network:pairs(loader, edges), negatives and self.network:pairs(loader, negatives)
  if #positive == 0 or #(negative or positive) == 0 then
    errors.fail("auc needs an edge and a negative pair, and got %d and %d", #positive, #(negative or positive))
  elseif settings.negative_times and not negative then
    errors.fail("the option negative_times needs the negatives")
  elseif job then
    local high, low, times = trees.scores(job, edges, settings.times, not negative)
    if negative then
      low = trees.scores(job, negative, settings.negative_times or trees.negative_times(times, #negative))
    end
    return link.auc(high, low)
  end
  -- One pass over the graph serves both.
  local scores = self:score(loader, link.joined(positive, negative or self.network:non_edges(loader, positive)))
  return link.auc(scores:slice(0, #positive), scores:slice(#positive, #scores))
end

---@return string
function Sage:__tostring()
  local widths = { self.network.inputs }
  for number, layer in ipairs(self.network.layers) do
    widths[number + 1] = tostring(layer.outputs)
  end
  return ("GraphSAGE %s, dropout %g"):format(table.concat(widths, " -> "), self.dropout)
end

---A model with a layer for each fan-out, from the column `model.input` to the classes in `y`. With
---`loader.task: link` it ends in embeddings of `model.hidden` values instead. `model.outputs` sets another width
---for the last layer. On a typed graph it is for the type `loader.type`, and sums a mean and its weights for each
---edge type.
---Example: ge.nn.sage(data, cfg)
---@param data ge.Dataset
---@param cfg? ge.ConfigLike
---@return ge.Sage
return function(data, cfg)
  dataset.check(data, "a model's first argument")
  cfg = config.resolve(cfg)
  local model = { depth = #cfg.sampler.fanouts, dropout = cfg.model.dropout, task = cfg.loader.task }
  model.is_timed, model.device = cfg.sampler.time.column ~= nil, device.resolve(cfg.device)
  model.network = (dataset.is_typed(data) and new_typed or new_untyped)(data, cfg, model.device)
  model.weights, model.gradients = model.network.weights, model.network.gradients
  model.arrays, model.parallel = model.weights, new_parallel(model.weights, model.gradients, cfg.loader.world)
  return setmetatable(model, Sage)
end
