-- Evicts the node that was used longest ago. The slots form a ring, closed by one more entry, `ends`.
---@param cache ge.Cache
return function(cache)
  local ends = cache.capacity
  local newer, older = ge.zeros("i32", { ends + 1 }):view(), ge.zeros("i32", { ends + 1 }):view()
  for slot = 0, ends do
    newer[slot], older[slot] = slot, slot
  end

  ---@param slot integer
  local function make_newest(slot)
    local after, before = newer[slot], older[slot]
    newer[before], older[after] = after, before
    local newest = older[ends]
    newer[newest], older[slot] = slot, newest
    newer[slot], older[ends] = ends, slot
  end

  return {
    hit = make_newest,
    insert = make_newest,
    evict = function()
      return newer[ends]
    end,
  }
end
