-- New nodes wait in a small queue, and move to the main one if they are hit there. Those that are not are
-- remembered for a while, and go straight to the main queue if they return (S3-FIFO; Yang et al., 2023).
-- Option: small, the small queue's share of the cache, by default 0.1.
---@param cache ge.Cache
return function(cache)
  local capacity, share = cache.capacity, cache.options.small or 0.1
  assert(type(share) == "number" and share > 0 and share <= 1, "the option small must be a share, such as 0.1")
  local small_target = math.max(math.floor(capacity * share), 1)
  local hits = ge.zeros("u8", { capacity }):view()
  -- A node is remembered until as many others have been dropped as the main queue holds.
  local remembered_until, dropped, returning = ge.zeros("f64", { cache.node_count }):view(), 0, false

  local function queue()
    return { slots = ge.zeros("i32", { capacity }):view(), first = 0, size = 0 }
  end
  local function push(to, slot)
    to.slots[(to.first + to.size) % capacity], to.size = slot, to.size + 1
  end
  local function pop(from)
    local slot = from.slots[from.first]
    from.first, from.size = (from.first + 1) % capacity, from.size - 1
    return slot
  end
  local small, main = queue(), queue()
  local function next_queue()
    return small.size >= small_target and small or main
  end

  return {
    hit = function(slot)
      hits[slot] = math.min(hits[slot] + 1, 3)
    end,
    miss = function(node)
      returning, remembered_until[node] = dropped < remembered_until[node], 0
    end,
    evict = function()
      local from = next_queue()
      local slot = pop(from)
      while hits[slot] > 0 do
        hits[slot] = from == main and hits[slot] - 1 or 0
        push(main, slot)
        from = next_queue()
        slot = pop(from)
      end
      if from == small then
        dropped = dropped + 1
        remembered_until[cache.node[slot]] = dropped + capacity - small_target
      end
      return slot
    end,
    insert = function(slot)
      push(returning and main or small, slot)
    end,
  }
end
