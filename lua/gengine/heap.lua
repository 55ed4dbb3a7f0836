-- A heap of cache slots, for policies that evict by a key.
local errors = require("gengine.errors")
local make = require("gengine.array.make")
local options = require("gengine.config.options")
local view = require("gengine.array.view")

local rshift = require("bit").rshift

---Slots ordered by key, and by slot where keys are equal.
---@class ge.Heap
---@field package capacity integer
---@field package size integer
---@field package keys any By place. The root is place 1, and the children of place p are 2p and 2p + 1.
---@field package slots any By place.
---@field package places any By slot; 0 for a slot that has no key.
---@field package arrays ge.Array[] Keeps the pointers valid.
local Heap = {}
Heap.__index = Heap

---@param heap ge.Heap
---@param place integer
---@param slot integer
---@param key number
local function put(heap, place, slot, key)
  heap.keys[place], heap.slots[place], heap.places[slot] = key, slot, place
end

---@param heap ge.Heap
---@param place integer
---@param slot integer
---@param key number
---@return boolean
local function precedes(heap, place, slot, key)
  local other = heap.keys[place]
  return other < key or other == key and heap.slots[place] < slot
end

---Gives a slot its key, or a new one.
---@param slot integer
---@param key number
function Heap:set(slot, key)
  if type(slot) ~= "number" or not (slot >= 0 and slot < self.capacity and math.floor(slot) == slot) then
    errors.fail("slot %s is out of range for a heap of %d", errors.show(slot), self.capacity)
  elseif type(key) ~= "number" or key ~= key then
    errors.fail("a heap's key must be a number, got %s", errors.show(key))
  end
  local keys, slots, place = self.keys, self.slots, self.places[slot]
  if place == 0 then
    place = self.size + 1
    self.size = place
  end
  local size = self.size
  -- One loop goes either way, because LuaJIT compiles it better than two short ones.
  while true do
    local next = rshift(place, 1)
    if next == 0 or precedes(self, next, slot, key) then
      next = 2 * place
      if next < size and precedes(self, next + 1, slots[next], keys[next]) then
        next = next + 1
      end
      if next > size or not precedes(self, next, slot, key) then
        return put(self, place, slot, key)
      end
    end
    put(self, place, slots[next], keys[next])
    place = next
  end
end

---The slot with the least key, and that key. Nil if no slot has one.
---@return integer? slot
---@return number? key
function Heap:min()
  if self.size > 0 then
    return self.slots[1], self.keys[1]
  end
end

---An empty heap for slots 0 to `capacity` - 1.
---@param capacity integer
---@return ge.Heap
return function(capacity)
  options.check(options.integer(0, 0, 2 ^ 31 - 2), capacity, "a heap's capacity")
  local keys, slots = make.zeros("f64", capacity + 1), make.zeros("i32", capacity + 1)
  local places = make.zeros("i32", capacity)
  return setmetatable({
    capacity = capacity,
    size = 0,
    keys = view.pointer(keys),
    slots = view.pointer(slots),
    places = view.pointer(places),
    arrays = { keys, slots, places },
  }, Heap)
end
