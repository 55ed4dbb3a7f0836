-- Pinning a data set: its structure with its node and edge data.
local dataset = require("gengine.dataset")
local errors = require("gengine.errors")
local feature = require("gengine.feature")
local graph_place = require("gengine.graph.place")
local place = require("gengine.array.place")

---@class ge.Dataset
local Dataset = dataset.Dataset

---@param data ge.Dataset
---@param rows_of fun(column: ge.Array|ge.Feature): ge.Array
---@return ge.Array[]
local function arrays_of(data, rows_of)
  local arrays = graph_place.arrays(dataset.check(data, "the receiver").graph)
  for _, columns in ipairs({ data.node, data.edge }) do
    for _, name in ipairs(errors.sorted_keys(columns)) do
      arrays[#arrays + 1] = rows_of(columns[name])
    end
  end
  return arrays
end

---Page-locks the graph and every column in place, or nothing if one of them cannot be.
---Example: data:pin(); print(data:is_pinned()); data:unpin()
---@return ge.Dataset self
function Dataset:pin()
  local arrays = arrays_of(self, feature.rows_to_pin)
  graph_place.validate(self.graph)
  place.pin(arrays)
  return self
end

---Undoes `pin`.
---Example: data:pin():unpin()
---@return ge.Dataset self
function Dataset:unpin()
  place.unpin(arrays_of(self, feature.rows))
  return self
end

---Whether `pin` has page-locked the graph and every column.
---Example: print(data:is_pinned())
---@return boolean
function Dataset:is_pinned()
  return place.is_pinned(arrays_of(self, feature.rows))
end
