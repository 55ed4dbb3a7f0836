-- A GraphSAGE layer: out = own rows x root + mean of the neighbours' rows x neighbor + bias.
local core = require("gengine.core")
local make = require("gengine.array.make")
local place = require("gengine.array.place")

---@class ge.Layer
---@field weights table<string, ge.Array>
---@field gradients table<string, ge.Array>
---@field outputs integer
---@field device string
---@field package buffers table<string, ge.Array>
---@field package scratch userdata
local Layer = {}
Layer.__index = Layer

---A matrix with old contents, from memory that the next batch reuses.
---@param name string
---@param rows integer
---@param columns integer
---@return ge.Array
function Layer:buffer(name, rows, columns)
  if not self.buffers[name] or #self.buffers[name] < rows then
    self.buffers[name] = place.zeros("f32", { math.ceil(rows * 1.25), columns }, self.device)
  end
  return self.buffers[name]:slice(0, rows)
end

---@param sources ge.Array
---@param own ge.Array The rows of the destinations.
---@param indptr ge.Array
---@param indices ge.Array
---@param out? ge.Array
---@return ge.Array out
function Layer:forward(sources, own, indptr, indices, out)
  local weights, means = self.weights, self:buffer("means", #own, #self.weights.neighbor)
  out = out or self:buffer("out", #own, self.outputs)
  core.mean(means, sources, indptr, indices)
  core.fill_rows(out, weights.bias)
  core.matmul(out, own, weights.root, "a b", true, self.scratch)
  core.matmul(out, means, weights.neighbor, "a b", true, self.scratch)
  return out
end

---Sets the weights' gradients, after `forward` on the same block.
---@param gradient ge.Array Of the output.
---@param sources ge.Array
---@param block ge.Block
---@param passes_on boolean Whether the gradient of the sources is needed.
---@return ge.Array? source_gradient
function Layer:backward(gradient, sources, block, passes_on)
  local width = #self.weights.neighbor
  local means = self:buffer("means", #gradient, width)
  core.sum_rows(self.gradients.bias, gradient)
  core.matmul(self.gradients.root, sources:slice(0, #gradient), gradient, "a' b", false, self.scratch)
  core.matmul(self.gradients.neighbor, means, gradient, "a' b", false, self.scratch)
  if not passes_on then
    return nil
  end
  local source_gradient = self:buffer("source_gradient", #sources, width)
  core.matmul(means, gradient, self.weights.neighbor, "a b'", false, self.scratch)
  core.mean_backward(source_gradient, means, block.indptr, block.indices)
  core.matmul(source_gradient:slice(0, #gradient), gradient, self.weights.root, "a b'", true, self.scratch)
  return source_gradient
end

---Weights start uniform within 1 / sqrt(inputs), as PyTorch's linear layers do.
---@param inputs integer
---@param outputs integer
---@param random ge.Random
---@param device string Resolved.
---@return ge.Layer
return function(inputs, outputs, random, device)
  local layer = { weights = {}, gradients = {}, outputs = outputs, buffers = {}, scratch = core.scratch() }
  layer.device = device
  for _, name in ipairs({ "root", "neighbor", "bias" }) do
    local shape = { name == "bias" and 1 or inputs, outputs }
    local weight = make.zeros("f32", shape)
    local values = weight:view()
    for i = 0, #values - 1 do
      values[i] = (2 * random:uniform() - 1) / math.sqrt(inputs)
    end
    layer.weights[name], layer.gradients[name] = place.move(weight, device), place.zeros("f32", shape, device)
  end
  return setmetatable(layer, Layer)
end
