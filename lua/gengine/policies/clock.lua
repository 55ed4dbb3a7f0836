-- A hand goes round the slots, and evicts the first whose node has not been hit since it last passed.
---@param cache ge.Cache
return function(cache)
  local seen, hand = ge.zeros("u8", { cache.capacity }):view(), -1
  return {
    hit = function(slot)
      seen[slot] = 1
    end,
    evict = function()
      while true do
        hand = (hand + 1) % cache.capacity
        if seen[hand] == 0 then
          return hand
        end
        seen[hand] = 0
      end
    end,
  }
end
