-- Evicts the node that came in first. Slots fill in order, so that is the next one round.
---@param cache ge.Cache
return function(cache)
  local hand = -1
  return {
    evict = function()
      hand = (hand + 1) % cache.capacity
      return hand
    end,
  }
end
