-- Holds the nodes that were asked for most often. Requests count whether or not the node is cached, and a node
-- comes in only when it has had more than the least wanted one there.
---@param cache ge.Cache
return function(cache)
  local requests, heap = ge.zeros("f64", { cache.node_count }):view(), ge.heap(cache.capacity)
  return {
    hit = function(slot, node)
      requests[node] = requests[node] + 1
      heap:set(slot, requests[node])
    end,
    miss = function(node)
      requests[node] = requests[node] + 1
    end,
    evict = function(node)
      local slot, fewest = heap:min()
      return requests[node] > fewest and slot or nil
    end,
    insert = function(slot, node)
      heap:set(slot, requests[node])
    end,
  }
end
