-- Holds the nodes that the most rows list, since those are sampled most.
---@param cache ge.Cache
return function(cache)
  return {
    rank = function()
      return assert(cache.graph, "degree needs a graph"):out_degrees()
    end,
  }
end
