-- A hand goes round the slots, and evicts the first whose node has not been hit since it last passed.
---@param cache ge.Cache
return function(cache)
  local capacity = cache.capacity
  local seen, hand = ge.zeros("u8", { capacity }):view(), -1

  ---@param slot integer
  ---@return integer
  local function after(slot)
    return slot + 1 < capacity and slot + 1 or 0
  end

  return {
    hit = function(slot)
      seen[slot] = 1
    end,
    evict = function()
      local slot = after(hand)
      while seen[slot] == 1 do
        seen[slot], slot = 0, after(slot)
      end
      hand = slot
      return slot
    end,
  }
end
