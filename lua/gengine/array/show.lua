-- Arrays as text, abridged.
local make = require("gengine.array.make")
local place = require("gengine.array.place")
local view = require("gengine.array.view")

local EDGE = 3

---@param array ge.Array
---@return string
return function(array)
  local dtype, shape = array.dtype, array.shape
  local elements = view.of(place.on_host(array), dtype == "i64")
  local longest = #shape == 1 and 20 or 2 * EDGE + 2

  ---@param at integer
  ---@return string
  local function element(at)
    return dtype == "i64" and tostring(elements[at]):sub(1, -3)
      or (view.TYPES[dtype].least and "%d" or "%.6g"):format(elements[at])
  end

  ---@param dimension integer
  ---@param first integer The position of the list among those of its level.
  ---@return string
  local function list(dimension, first)
    local items, length, i = {}, shape[dimension], 0
    while i < length do
      local at = first * length + i
      items[#items + 1] = dimension == #shape and element(at) or list(dimension + 1, at)
      i = i + 1
      if i == EDGE and length > longest then
        items[#items + 1], i = "...", length - EDGE
      end
    end
    return "[" .. table.concat(items, dimension == #shape and ", " or ",\n" .. (" "):rep(dimension)) .. "]"
  end

  local where = array.device == "cpu" and "" or " on " .. array.device
  return make.label(array) .. where .. (#shape > 1 and "\n" or " ") .. list(1, 0)
end
