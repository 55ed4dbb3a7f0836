-- Like CLOCK, but a new node joins the newest end of a queue instead of taking its victim's place, so the hand
-- soon sifts out nodes that are used once (SIEVE; Zhang et al., 2024). The queue is a ring, closed by `ends`.
---@param cache ge.Cache
return function(cache)
  local ends = cache.capacity
  local newer, older = ge.zeros("i32", { ends + 1 }):view(), ge.zeros("i32", { ends + 1 }):view()
  local seen, hand = ge.zeros("u8", { ends + 1 }):view(), ends
  newer[ends], older[ends] = ends, ends
  return {
    hit = function(slot)
      seen[slot] = 1
    end,
    evict = function()
      local slot = hand
      while slot == ends or seen[slot] == 1 do
        seen[slot], slot = 0, newer[slot]
      end
      hand = newer[slot]
      newer[older[slot]], older[hand] = hand, older[slot]
      return slot
    end,
    insert = function(slot)
      local newest = older[ends]
      newer[newest], older[slot] = slot, newest
      newer[slot], older[ends] = ends, slot
    end,
  }
end
