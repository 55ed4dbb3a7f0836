-- Evicts the node whose next use is farthest away, as far as the look-ahead shows (Belady, 1966; Ginex, Park
-- et al., 2022). The ranking fills the cache and breaks ties. Option: scores, by default the out-degrees.
---@param cache ge.Cache
return function(cache)
  local next_use, heap = cache.next_use, ge.heap(cache.capacity)
  local scores = ge.array("f64", cache.options.scores or assert(cache.graph, "belady needs a graph"):out_degrees())
  local tie_break = ((scores - scores:min()) / (scores:max() - scores:min() + 1)):view()

  ---The least worth is evicted first.
  ---@param node integer
  ---@return number
  local function worth(node)
    return tie_break[node] - next_use[node]
  end

  ---@param slot integer
  ---@param node integer
  local function update(slot, node)
    heap:set(slot, worth(node))
  end

  return {
    rank = function()
      return scores
    end,
    hit = update,
    insert = update,
    upcoming = update,
    -- After a break, or an epoch out of turn, the future is another one.
    epoch_begin = function()
      for slot = 0, cache.capacity - 1 do
        update(slot, cache.node[slot])
      end
    end,
    evict = function(node)
      local slot, least = heap:min()
      return worth(node) > least and slot or nil
    end,
  }
end
