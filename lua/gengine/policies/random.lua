-- Holds nodes chosen at random: the baseline that any policy should beat.
---@param cache ge.Cache
return function(cache)
  return {
    rank = function()
      local scores = ge.zeros("f64", { cache.node_count }):view()
      for node = 0, cache.node_count - 1 do
        scores[node] = math.random()
      end
      return scores
    end,
  }
end
