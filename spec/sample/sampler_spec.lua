local ge = require("gengine")
local support = require("spec.support.helpers")
local fails = support.fails

local function edge_counts(batch)
  local counts = {}
  for i, block in ipairs(batch.blocks) do
    counts[i] = #block.indices
  end
  return counts
end

local function star(degree)
  return ge.graph({ src = support.range(degree, 1), dst = ge.zeros("i32", { degree }) })
end

-- The edges that each of many copies of node 0 draws, as lists of edge ids.
local function draws(graph, options, copies)
  options.edge_ids = true
  local block, rows = ge.sampler(graph, options):sample(ge.zeros("i32", { copies })).blocks[1], {}
  local ids, size = block.edge_ids:totable(), #block.indices / copies
  for copy = 1, copies do
    rows[copy] = { unpack(ids, (copy - 1) * size + 1, copy * size) }
  end
  return rows
end

-- Holds a batch to the rules, from the edge list alone.
local function check(batch, src, dst, seeds, options)
  local degree, nodes, position, count, expanded = {}, batch.nodes:totable(), {}, #seeds, 0
  for _, node in ipairs(dst) do
    degree[node] = (degree[node] or 0) + 1
  end
  for i, seed in ipairs(seeds) do
    assert(nodes[i] == seed)
    position[seed] = position[seed] or i - 1
  end
  local earlier = {}
  for hop, fanout in ipairs(options.fanouts) do
    local block = batch.blocks[#options.fanouts + 1 - hop]
    local indptr, indices, ids, fresh = block.indptr:totable(), block.indices:totable(), block.edge_ids:totable(), {}
    assert(block.dst_count == count and #indptr == count + 1 and indptr[1] == 0 and indptr[count + 1] == #indices)
    for i, id in ipairs(earlier) do
      assert(ids[i] == id, "expand: new keeps the edges of nearer hops")
    end
    for row = 1, count do
      local available, taken = degree[nodes[row]] or 0, {}
      local wanted = (fanout < 0 or available == 0) and available
        or options.replace and fanout
        or math.min(fanout, available)
      assert(row <= expanded or indptr[row + 1] - indptr[row] == wanted, "right count")
      for at = indptr[row] + 1, indptr[row + 1] do
        local edge = ids[at] + 1
        assert(dst[edge] == nodes[row] and src[edge] == nodes[indices[at] + 1], "real edge")
        assert(options.replace or not taken[edge], "distinct edges")
        taken[edge] = true
        if not position[src[edge]] then
          position[src[edge]], fresh[#fresh + 1] = -1, src[edge]
        end
      end
    end
    table.sort(fresh)
    for i, node in ipairs(fresh) do
      position[node] = count + i - 1
    end
    for at, index in ipairs(indices) do
      assert(index == position[src[ids[at] + 1]], "right numbering")
    end
    if options.expand == "new" then
      expanded, earlier = count, ids
    end
    count = count + #fresh
    assert(block.src_count == count)
  end
  assert(#nodes == count)
end

describe("a sampler", function()
  it("keeps the seeds of a graph without edges", function()
    local batch = ge.sampler(support.graph("", 5), { fanouts = { 2 }, replace = true }):sample({ 1, 2 })
    assert.same(
      { { 1, 2 }, { 0 }, { 0, 0, 0 } },
      { batch.nodes:totable(), edge_counts(batch), batch.blocks[1].indptr:totable() }
    )
  end)

  it("expands each position of a repeated seed, and points edges at the first", function()
    local batch = ge.sampler(support.graph("8>8 3>8"), { fanouts = { -1 } }):sample({ 8, 8 })
    assert.same({ { 8, 8, 3 }, { 0, 2, 0, 2 } }, { batch.nodes:totable(), batch.blocks[1].indices:totable() })
  end)

  it("refuses a wrong seed with its value and the range, and still works", function()
    local sampler = ge.sampler(support.graph("0>1 1>2"), { fanouts = { 1 } })
    for _, seed in ipairs({ 3, 102012, -1, 1.5 }) do
      fails(function()
        sampler:sample({ 0, seed })
      end, "seed " .. seed, "0 to 2")
    end
    fails(function()
      sampler:sample(ge.array("i64", { 2 ^ 32 + 1 }))
    end, "4294967297")
    assert.same({ 2, 1 }, sampler:sample({ false, false, true }).nodes:totable())
    assert.equal(0, #sampler:sample({}).nodes)
  end)

  it("refuses wrong options", function()
    local g = star(2)
    fails(function()
      ge.sampler(g, { fanout = { 1 } })
    end, '"fanouts"')
    fails(function()
      ge.sampler(g, { fanouts = { -2 } })
    end, "fanouts", "[-2]")
    fails(function()
      ge.sampler(g, { fanouts = {} })
    end, "fanouts")
    fails(function()
      ge.sampler({}, {})
    end, "must be a graph")
    fails(function()
      ge.sampler(g, { fanouts = { 2 ^ 30 }, replace = true }):sample({ 0, 0, 0 })
    end, "lower the batch size")
  end)

  it("takes 5, all or none of 7 edges", function()
    for fanout, edges in pairs({ [5] = 5, [-1] = 7, [0] = 0, [9] = 7 }) do
      assert.same({ edges }, edge_counts(ge.sampler(star(7), { fanouts = { fanout } }):sample({ 0 })))
    end
  end)

  it("expands all nodes so far, or only the new ones", function()
    local path = support.graph("1>2 2>3 3>4 4>5")
    assert.same({ 3, 2, 1 }, edge_counts(ge.sampler(path, { fanouts = { 1, 1, 1 } }):sample({ 5 })))
    local outermost = ge.sampler(path, { fanouts = { 1, 1, 1 }, expand = "new", edge_ids = true })
      :sample({ 5 }).blocks[1]
    assert.same({ 3, 2, 1 }, outermost.edge_ids:totable())
    assert.same({ 3, 1 }, edge_counts(ge.sampler(star(4), { fanouts = { 1, 3 } }):sample({ 0 })))
    assert.same({ 1, 1 }, edge_counts(ge.sampler(star(4), { fanouts = { 1, 3 }, expand = "new" }):sample({ 0 })))
  end)

  it("obeys the rules on random multigraphs, with the same bytes on each CPU path", function()
    math.randomseed(5)
    local fanouts = { -1, 0, 1, 2, 3, 5, 9, 32, 33, 70 }
    for round = 1, 120 do
      local node_count = round % 10 == 0 and 6000 or math.random(1, 200)
      local graph, src, dst = support.random_graph(node_count, math.random(0, 2500))
      local options = {
        fanouts = {},
        edge_ids = true,
        replace = round % 3 == 0,
        expand = round % 2 == 0 and "all" or "new",
        seed = round,
      }
      for hop = 1, math.random(3) do
        options.fanouts[hop] = fanouts[math.random(#fanouts)]
      end
      local seeds, prints = {}, {}
      for i = 1, math.random(40) do
        seeds[i] = math.floor(math.random() ^ 2 * node_count)
      end
      local sampler = ge.sampler(graph, options)
      support.on_each_cpu_path(function()
        prints[#prints + 1] = support.fingerprint(sampler:sample(seeds, { epoch = 1, index = round }))
      end)
      assert.is_true(prints[1] == prints[2])
      check(sampler:sample(seeds), src, dst, seeds, options)
    end
  end)

  it("numbers the nodes alike however thinly they are spread, which decides on a bitmap, ranges or a sort", function()
    math.randomseed(6)
    local _, src, dst = support.random_graph(3000, 40000)
    for _, expand in ipairs({ "all", "new" }) do
      local expected
      for _, spread in ipairs({ 1, 7, 61, 199, 1999, 6007 }) do
        local graph = ge.graph({
          src = ge.array("i32", src) * spread,
          dst = ge.array("i32", dst) * spread,
          node_count = 3000 * spread,
        })
        local sampler = ge.sampler(graph, { fanouts = { 9, 9, 9, 9 }, expand = expand })
        support.on_each_cpu_path(function()
          local batch = sampler:sample(ge.array("i32", { 70, 3, 70, 2999, 0, 12, 3 }) * spread, { index = 1 })
          local found = { (batch.nodes / spread):totable() }
          for i, block in ipairs(batch.blocks) do
            found[i + 1] = support.bytes(block.indices)
          end
          expected = expected or found
          assert.same(expected, found)
        end)
      end
    end
  end)

  it("draws each subset equally often", function()
    for _, case in ipairs({ { 4, 2, 6 }, { 2, 1, 2 }, { 7, 5, 21 }, { 35, 34, 35 } }) do
      local counts, probabilities, seen = {}, {}, 0
      for _, row in ipairs(draws(star(case[1]), { fanouts = { case[2] } }, 6000)) do
        table.sort(row)
        local key = table.concat(row, " ")
        seen = seen + (counts[key] and 0 or 1)
        counts[key], probabilities[key] = (counts[key] or 0) + 1, 1 / case[3]
      end
      assert.equal(case[3], seen)
      support.chi_square(counts, probabilities)
    end
  end)

  it("draws 24.7 distinct of 25 with replacement from 1,000, uniformly", function()
    local counts, probabilities, distinct = {}, {}, 0
    for _, row in ipairs(draws(star(1000), { fanouts = { 25 }, replace = true }, 4000)) do
      local seen = {}
      for _, id in ipairs(row) do
        counts[id], probabilities[id] = (counts[id] or 0) + 1, 1 / 1000
        distinct, seen[id] = distinct + (seen[id] and 0 or 1), true
      end
    end
    assert.near(24.70, distinct / 4000, 0.04)
    support.chi_square(counts, probabilities)
  end)

  it("draws independently between positions, hops, batches, epochs and seeds", function()
    local graph, copies = star(3), 3000
    local function picks(seed, epoch, index, block)
      local sampler = ge.sampler(graph, { fanouts = { 1, 1 }, seed = seed, edge_ids = true })
      return sampler:sample(ge.zeros("i32", { copies + 1 }), { epoch = epoch, index = index }).blocks[block].edge_ids
    end
    local first = picks(0, 1, 1, 2):view()
    for _, other in ipairs({
      first:slice(1),
      picks(0, 1, 1, 1),
      picks(0, 1, 2, 2),
      picks(0, 2, 1, 2),
      picks(1, 1, 1, 2),
    }) do
      local counts, probabilities = {}, {}
      for i = 0, copies - 1 do
        local pair = 3 * first[i] + other[i]
        counts[pair], probabilities[i % 9] = (counts[pair] or 0) + 1, 1 / 9
      end
      support.chi_square(counts, probabilities)
    end
  end)

  it("draws afresh at each call, and repeats at given coordinates", function()
    local sampler = ge.sampler(star(1000), { fanouts = { 10 } })
    assert.is_false(sampler:sample({ 0 }).nodes:equal(sampler:sample({ 0 }).nodes))
    assert.is_true(
      sampler:sample({ 0 }, { epoch = 2, index = 3 }).nodes:equal(sampler:sample({ 0 }, { epoch = 2, index = 3 }).nodes)
    )
  end)
end)
