local core = require("gengine.core")
local ge = require("gengine")
local support = require("spec.support.helpers")
local fails = support.fails

math.randomseed(30)
local data = support.random_dataset(600, 6000)
local base = ge.config({ sampler = { fanouts = { 4, 3 } }, loader = { batch_size = 16 } })

local function prints(loader, epoch)
  local all = {}
  for batch in loader:epoch(epoch) do
    all[#all + 1] = support.fingerprint(batch, "x") .. support.bytes(batch.seed.y)
  end
  return table.concat(all)
end

describe("a loader", function()
  it("gives 10,000 unshuffled seeds in ten batches, in order", function()
    local bare = ge.dataset({ graph = support.graph("", 10000), split = { train = support.range(10000) } })
    local options = { loader = { batch_size = 1024, shuffle = false, threads = 4 } }
    local loader, sizes = ge.loader(bare, options), {}
    for batch in loader:epoch(1) do
      sizes[#sizes + 1] = #batch.seeds
      assert.same({ 1, #sizes, 1024 * (#sizes - 1) }, { batch.epoch, batch.index, batch.seeds[0] })
    end
    assert.same({ 10, 10, 784 }, { #loader, #sizes, sizes[10] })
    options.loader.drop_last = true
    assert.equal(9, #ge.loader(bare, options))
  end)

  it("shuffles each seed in once an epoch, uniformly", function()
    local loader = ge.loader(data, base, { seeds = { 0, 1, 2, 3 } })
    local counts, probabilities = {}, {}
    for epoch = 1, 1500 do
      local order = table.concat(loader:batch(epoch, 1).seeds:totable())
      counts[order], probabilities[order] = (counts[order] or 0) + 1, 1 / 24
    end
    support.chi_square(counts, probabilities)
    local seen = ge.zeros("i64", { 600 })
    for batch in ge.loader(data, base):epoch(3) do
      seen = seen + batch.seeds:bincount(600)
    end
    assert.is_true(seen:equal(data.split.train:bincount(600)))
  end)

  it("gives the same bytes for any thread count, depth, cache, storage and CPU path", function()
    local folder = support.path("data")
    data:save(folder)
    local stored, reference = ge.dataset(folder), ge.loader(data, base)
    local expected = { prints(reference, 1), prints(reference, 2) }
    assert.is_true(expected[1] ~= expected[2] and expected[1] ~= prints(ge.loader(data, base:with("seed=1")), 1))
    local hosts =
      { {}, { size = "10%" }, { size = "30%", policy = "lru" }, { size = 20, policy = "belady", lookahead = 20 } }
    support.on_each_cpu_path(function()
      for _, threads in ipairs({ 1, 2, 5 }) do
        for _, depth in ipairs({ 0, 1, 4 }) do
          for number, host in ipairs(hosts) do
            local storage = ({ "mmap", "memory", "disk" })[(number + threads + depth) % 3 + 1]
            local loading = { threads = threads, prefetch = { depth = depth } }
            local loader =
              ge.loader(stored, base:with({ storage = storage, loader = loading, cache = { host = host } }))
            assert.is_true(prints(loader, 1) == expected[1] and prints(loader, 2) == expected[2])
            assert.is_true(prints(loader, 1) == expected[1])
            loader:close()
          end
        end
      end
    end)
  end)

  it("gives the batch that batch() and a sampler give at the same coordinates", function()
    local loader, sampler = ge.loader(data, base), ge.sampler(data.graph, { fanouts = { 4, 3 } })
    for batch in loader:epoch(4) do
      assert.is_true(support.fingerprint(batch, "x") == support.fingerprint(loader:batch(4, batch.index), "x"))
      assert.is_true(
        support.fingerprint(batch)
          == support.fingerprint(sampler:sample(batch.seeds, { epoch = 4, index = batch.index }))
      )
    end
    fails(function()
      loader:batch(1, #loader + 1)
    end, "batch 14", "1 to 13")
  end)

  it("gathers columns ahead or when they are first read, with the same rows", function()
    for _, prefetch in ipairs({ { node = "all", seed = "all", edge = "all" }, { node = {}, seed = {} } }) do
      for batch in ge.loader(data, base:with({ loader = { prefetch = prefetch } })):epoch(1) do
        assert.is_true(support.bytes(batch.node.x) == support.rows_of(data.node.x, batch.nodes:totable()))
        assert.is_true(support.bytes(batch.seed.x) == support.rows_of(data.node.x, batch.seeds:totable()))
        assert.is_true(batch.node.y:equal(data.node.y:take(batch.nodes)))
        local twin = ge.sampler(data.graph, { fanouts = { 4, 3 }, edge_ids = true })
          :sample(batch.seeds, { index = batch.index })
        for number, block in ipairs(batch.blocks) do
          assert.is_true(
            support.bytes(block.edge.weight)
              == support.rows_of(data.edge.weight, twin.blocks[number].edge_ids:totable())
          )
        end
        fails(function()
          return batch.node.z
        end, 'node column "z"')
      end
    end
  end)

  it("gives repeated seeds and repeated edges their own rows", function()
    local small = ge.dataset({
      graph = support.graph("2>1 1>0 2>1 0>1"),
      node = { x = { 10, 11, 12 }, y = { 0, 5, 0 } },
      edge = { weight = { 0.5, 1.5, 2.5, 3.5 } },
    })
    local options = { sampler = { fanouts = { -1 }, edge_ids = true }, cache = { host = { size = 8, policy = "lru" } } }
    local loader = ge.loader(small, options, { seeds = { 1, 1 } })
    local batch = loader:epoch(1)()
    assert.same({ { 11, 11, 10, 12 }, { 5, 5 } }, { batch.node.x:totable(), batch.seed.y:totable() })
    assert.same({ 0, 2, 3, 0, 2, 3 }, batch.blocks[1].edge_ids:totable())
    assert.same({ 0.5, 2.5, 3.5, 0.5, 2.5, 3.5 }, batch.blocks[1].edge.weight:totable())
    assert.equal(3, loader:stats().host.misses)
  end)

  it("counts the consumed batches, of the epoch and in total", function()
    local loader = ge.loader(data, base:with("cache.host.size=100%"))
    prints(loader, 1)
    local nodes, edges, bytes = 0, 0, 0
    for batch in loader:epoch(2) do
      nodes, edges = nodes + #batch.nodes, edges + #batch.blocks[1].indices + #batch.blocks[2].indices
      bytes = bytes + #support.bytes(batch.node.x) + #batch.seeds
      if batch.index == 3 then
        break
      end
    end
    local stats = loader:stats()
    assert.same(
      { 3, nodes, edges, bytes, 3 + #loader },
      { stats.batches, stats.nodes, stats.edges, stats.bytes, loader:stats("total").batches }
    )
    assert.same({ hits = nodes, misses = 0, hit_rate = 1, capacity = 600, refilled = 0 }, stats.host)
    assert.is_true(stats.seconds.sample > 0 and stats.seconds.gather > 0 and stats.seconds.wait > 0)
    assert.same({ 0, 0 }, { stats.seconds.plan, stats.seconds.copy })
    support.contains(tostring(stats) .. stats:line(), "3 batches", "hit rate 100.0%")
  end)

  it("works no further ahead than its depth", function()
    for _, depth in ipairs({ 0, 2 }) do
      local loader = ge.loader(data, base:with({ loader = { prefetch = { depth = depth } } }))
      local allowed = 0
      for index = 1, 1 + depth do
        allowed = allowed + #ge.loader(data, base):batch(1, index).nodes
      end
      loader:epoch(1)()
      while loader.features.x:stats().host.misses < allowed do
        os.execute("sleep 0.01")
      end
      os.execute("sleep 0.05")
      assert.equal(allowed, loader.features.x:stats().host.misses)
    end
  end)

  it("starts clean after a break, with no stale batch and no extra thread", function()
    local loader = ge.loader(data, base:with("cache.host.size=20%", "cache.host.policy=clock", "loader.threads=3"))
    local expected = prints(ge.loader(data, base), 2)
    support.collect()
    local threads = support.thread_count()
    for _ = 1, 5 do
      for batch in loader:epoch(1) do
        if batch.index == 3 then
          break
        end
      end
      assert.is_true(prints(loader, 2) == expected)
    end
    assert.is_true(support.thread_count() <= threads)
    loader:close()
    assert.is_true(support.thread_count() <= threads - 4)
  end)

  it("allocates no large buffer in a steady epoch", function()
    local wide = support.random_dataset(600, 6000, 1500)
    local options = { sampler = { fanouts = { -1, -1 } }, loader = { batch_size = 50, prefetch = { depth = 0 } } }
    local loader = ge.loader(wide, ge.config(options, "cache.host.size=20%", "cache.host.policy=fifo"))
    prints(loader, 1)
    local _, before = core.memory_in_use()
    assert.is_true(#prints(loader, 2) > #loader * 2 ^ 20)
    assert.equal(before, (select(2, core.memory_in_use())))
  end)

  it("has no batches without seeds", function()
    local loader = ge.loader(
      data,
      base:with("cache.host.size=20%", "cache.host.policy=belady", "cache.host.lookahead=2"),
      { seeds = {} }
    )
    assert.same({ 0, "", "" }, { #loader, prints(loader, 1), prints(loader, 2) })
  end)

  it("refuses wrong arguments by name", function()
    fails(function()
      ge.loader(data, { loader = { split = "trian" } })
    end, "loader.split", '"train"')
    fails(function()
      ge.loader(data, { loader = { prefetch = { node = { "z" } } } })
    end, "loader.prefetch.node", '"z"')
    fails(function()
      ge.loader(data, { cache = { column = "z", host = { size = 1 } } })
    end, "cache.column", '"z"')
    fails(function()
      ge.loader(data, { batch_size = 2 })
    end, '"loader.batch_size"')
    fails(function()
      ge.loader(data, base, { seeds = { 600 } })
    end, "seed 600", "0 to 599")
    fails(function()
      ge.loader(data.graph)
    end, "data set", "a graph")
    fails(function()
      ge.loader(data, base, { seeds = data.split.trian })
    end, "seeds is nil")
    local loader = ge.loader(data, base)
    fails(function()
      loader:epoch(0)
    end, "epoch", "0")
    fails(function()
      loader.epoch(1)
    end, "colon")
    local first = loader:epoch(1)
    loader:epoch(2)
    fails(first, "two loaders")
    loader:close()
    loader:close()
    fails(function()
      loader:epoch(1)
    end, "closed")
  end)
end)

describe("a batch from a loop", function()
  it("is given back at the next step, with its arrays and views", function()
    local step = ge.loader(data, base):epoch(1)
    local batch = step()
    local x, block, columns = batch.node.x, batch.blocks[1], batch.node
    local view, row, clone, lazy = x:view(), x[0]:view(), x:clone(), batch.node.y
    step()
    for _, use in ipairs({
      function()
        return batch.nodes
      end,
      function()
        return columns.x
      end,
      function()
        return block.indices
      end,
      function()
        return x:sum()
      end,
      function()
        return lazy[0]
      end,
      function()
        return view[0]
      end,
      function()
        return #view
      end,
      function()
        return row[0]
      end,
      function()
        return batch:keep()
      end,
    }) do
      fails(use, "batch:keep()")
    end
    assert.equal("f32", clone.dtype)
  end)

  it("stays whole when it is kept or is the last before a break, even after its loader", function()
    local loader, held = ge.loader(data, base:with("cache.host.size=5%", "cache.host.policy=lru")), {}
    for batch in loader:epoch(1) do
      held[#held + 1] = batch
      if batch.index == 9 then
        break
      end
      batch:keep()
    end
    prints(loader, 2)
    loader:close()
    support.collect()
    local reference = ge.loader(data, base)
    for index, batch in ipairs(held) do
      assert.is_true(support.fingerprint(batch, "x", "y") == support.fingerprint(reference:batch(1, index), "x", "y"))
    end
  end)

  it("takes a column in place of its own", function()
    local batch = ge.loader(data, base):epoch(1)()
    batch.seed.y = batch.seed.y * 0
    assert.equal(0, batch.seed.y:sum())
    fails(function()
      batch.node.x = batch.seed.y
    end, "a row for each node")
  end)

  it("can lend an array to an object that outlives it", function()
    local step = ge.loader(data, base):epoch(1)
    local batch = step()
    local feature, expected = ge.feature(batch.node.x), support.bytes(batch.node.x)
    repeat
    until not step()
    assert.is_true(support.bytes(feature:gather(support.range(#feature))) == expected)
  end)
end)
