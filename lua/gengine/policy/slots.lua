-- The policy's own record of what the cache holds, and the loops that call its hooks. LuaJIT compiles the hooks
-- into these loops, so they use bare pointers, and keep branches that cannot be predicted out of the way.
local bit = require("bit")
local core = require("gengine.core")
local errors = require("gengine.errors")
local make = require("gengine.array.make")
local view = require("gengine.array.view")

local floor, rshift = math.floor, bit.rshift

---@class ge.Slots
---@field capacity integer
---@field node_count integer
---@field holders ge.Array The node in each slot, or -1.
---@field places ge.Array The slot of each node, or -1.
---@field used integer Slots are first taken in order, and never freed.
local Slots = {}
Slots.__index = Slots

---The nodes from the highest score to the lowest; among equals, the lower id first.
---@param scores any
---@return ge.Array
function Slots:rank(scores)
  if type(scores) == "table" then
    local list = {}
    for i = scores[0] and 0 or 1, table.maxn(scores) do
      list[#list + 1] = scores[i] or errors.fail("the scores have a gap at %d", i)
    end
    scores = make.array("f64", list)
  end
  scores = make.expect(scores, "the scores")
  if #scores.shape > 1 or #scores ~= self.node_count then
    errors.fail("expected a score for each of the %d nodes, got %s", self.node_count, make.label(scores))
  end
  local order = scores:argsort({ descending = true }):astype("i32")
  local last = order[#order - 1]
  local lowest = scores.dtype:find("f") and scores[last] or 0
  if lowest ~= lowest then
    errors.fail("the score of node %d is NaN", last)
  end
  return order
end

---Holds the first nodes of `order`. Those that are there already keep their slots.
---@param order ge.Array
---@param insert fun(slot: integer, node: integer)
function Slots:fill(order, insert)
  local holder, slot_of = view.pointer(self.holders), view.pointer(self.places)
  local best, stays = order:view(), make.zeros("u8", self.capacity):view()
  for i = 0, self.capacity - 1 do
    if slot_of[best[i]] >= 0 then
      stays[slot_of[best[i]]] = 1
    end
  end
  local slot = 0
  for i = 0, self.capacity - 1 do
    local node = best[i]
    if slot_of[node] < 0 then
      while stays[slot] == 1 do
        slot = slot + 1
      end
      if holder[slot] >= 0 then
        slot_of[holder[slot]] = -1
      end
      holder[slot], slot_of[node], stays[slot] = node, slot, 1
      insert(slot, node)
    end
  end
  self.used = self.capacity
end

---Calls `hook` for each of `nodes` that is present.
---@param nodes ge.Array
---@param hook fun(slot: integer, node: integer)
function Slots:announce(nodes, hook)
  local ids, slot_of = view.pointer(nodes), view.pointer(self.places)
  for i = 0, #nodes - 1 do
    local slot = slot_of[ids[i]]
    if slot >= 0 then
      hook(slot, ids[i])
    end
  end
end

---Calls `hit` for the nodes that are present, and lists the positions of the others in `missed`.
---@param nodes ge.Array
---@param hit? fun(slot: integer, node: integer)
---@param found any Room for a slot for each node.
---@param missed any
---@return integer misses
function Slots:look_up(nodes, hit, found, missed)
  local ids, holder, slot_of = view.pointer(nodes), view.pointer(self.holders), view.pointer(self.places)
  local misses = 0
  for i = 0, #nodes - 1 do
    local slot = slot_of[ids[i]]
    found[i - misses], missed[misses] = slot, i
    misses = bit.tobit(misses + rshift(slot, 31))
  end
  for i = 0, hit and #nodes - misses - 1 or -1 do
    ---@cast hit -nil
    hit(found[i], holder[found[i]])
  end
  return misses
end

---Offers each missed node a slot, and cuts `positions` down to those that took one, with their `slots`.
---@param nodes ge.Array
---@param hooks table<string, function>
---@param misses integer
---@param slots any
---@param positions any
---@return integer admitted
function Slots:admit(nodes, hooks, misses, slots, positions)
  local ids, holder, slot_of = view.pointer(nodes), view.pointer(self.holders), view.pointer(self.places)
  local capacity, miss, evict, insert = self.capacity, hooks.miss, hooks.evict, hooks.insert
  local free = math.min(capacity - self.used, misses)
  for i = 0, free - 1 do
    local node, slot = ids[positions[i]], self.used
    miss(node)
    holder[slot], slot_of[node], slots[i], self.used = node, slot, slot, slot + 1
    insert(slot, node)
  end
  local admitted = free
  for i = free, misses - 1 do
    local position = positions[i]
    local node = ids[position]
    miss(node)
    local slot = evict(node)
    if slot ~= nil then
      if type(slot) ~= "number" or not (slot >= 0 and slot < capacity and floor(slot) == slot) then
        local info = debug.getinfo(evict, "S")
        local problem = ("evict returned %s: expected nil or a slot from 0 to %d"):format(
          errors.show(slot),
          capacity - 1
        )
        errors.fail("%s:%d: %s", info.short_src, info.linedefined, problem)
      end
      slot_of[holder[slot]] = -1
      holder[slot], slot_of[node] = node, slot
      slots[admitted], positions[admitted], admitted = slot, position, admitted + 1
      insert(slot, node)
    end
  end
  return admitted
end

---@param capacity integer
---@param node_count integer
---@return ge.Slots
return function(capacity, node_count)
  local holders, places = core.zeros("i32", { capacity }) - 1, core.zeros("i32", { node_count }) - 1
  return setmetatable(
    { capacity = capacity, node_count = node_count, holders = holders, places = places, used = 0 },
    Slots
  )
end
