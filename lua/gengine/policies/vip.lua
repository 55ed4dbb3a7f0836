-- Holds the nodes most likely to be in a batch, worked out hop by hop as if draws were independent
-- (vertex inclusion probability, SALIENT++; Kaler et al., 2023).
---@param cache ge.Cache
return function(cache)
  local count = cache.node_count

  ---For each node, the probability that a hop does not draw it.
  ---@param expanded ge.View The probability that the hop expands each node.
  ---@param fanout integer
  ---@return ge.Array
  local function spared_by(expanded, fanout)
    local indptr, indices = cache.graph.indptr:view(), cache.graph.indices:view()
    local result = ge.zeros("f64", { count }) + 1
    local spared = result:view()
    for node = 0, count - 1 do
      local degree = indptr[node + 1] - indptr[node]
      if expanded[node] > 0 and degree > 0 then
        local share = fanout < 0 and 1 or cache.replace and 1 - (1 - 1 / degree) ^ fanout or fanout / degree
        local passed_over = 1 - expanded[node] * math.min(share, 1)
        for edge = indptr[node], indptr[node + 1] - 1 do
          spared[indices[edge]] = spared[indices[edge]] * passed_over
        end
      end
    end
    return result
  end

  return {
    rank = function()
      assert(cache.graph and cache.seeds and cache.fanouts and cache.batch_size, "vip needs to know the batches")
      local included = cache.seeds:bincount(count):astype("f64")
      local chance, passed_over = included:view(), 1 - math.min(cache.batch_size / #cache.seeds, 1)
      for node = 0, count - 1 do
        chance[node] = 1 - passed_over ^ chance[node]
      end
      local expanded = included
      for _, fanout in ipairs(cache.fanouts) do
        local added = (1 - included) * (1 - spared_by(expanded:view(), fanout))
        included = included + added
        expanded = cache.expand == "all" and included or added
      end
      return included
    end,
  }
end
