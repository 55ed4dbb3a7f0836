-- Starts with the nodes of the highest degree, and after each epoch holds those that were really used most.
-- Option: memory, the share of its count that a node keeps from one epoch to the next, by default 0.5.
---@param cache ge.Cache
return function(cache)
  local uses = ge.zeros("f64", { cache.node_count }):view()
  return {
    rank = function()
      return cache.graph:out_degrees()
    end,
    batch_begin = function(nodes)
      for i = 0, #nodes - 1 do
        uses[nodes[i]] = uses[nodes[i]] + 1
      end
    end,
    epoch_end = function()
      cache:refill(uses)
      for node = 0, cache.node_count - 1 do
        uses[node] = uses[node] * (cache.options.memory or 0.5)
      end
    end,
  }
end
