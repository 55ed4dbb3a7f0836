local ge = require("gengine")
local support = require("spec.support.helpers")
local fails = support.fails

local function star(degree)
  return ge.graph({ src = support.range(degree, 1), dst = ge.zeros("i32", { degree }) })
end

-- Each destination's edge ids, in the block of one hop.
local function rows_of(block)
  local indptr, ids, rows = block.indptr:view(), block.edge_ids:view(), {}
  for row = 0, block.dst_count - 1 do
    rows[row + 1] = {}
    for at = indptr[row], indptr[row + 1] - 1 do
      table.insert(rows[row + 1], ids[at])
    end
    table.sort(rows[row + 1])
  end
  return rows
end

local function weighted(weights, fanout, replace, copies)
  local options = { fanouts = { fanout }, weight = weights, replace = replace, edge_ids = true }
  return rows_of(ge.sampler(star(#weights), options):sample(ge.zeros("i32", { copies or 1 })).blocks[1])
end

local function tally(rows)
  local counts = {}
  for _, row in ipairs(rows) do
    local key = table.concat(row, " ")
    counts[key] = (counts[key] or 0) + 1
  end
  return counts
end

-- The probability of each subset when edges are drawn one after another, in proportion to the weights that are left.
local function subset_probabilities(weights, size)
  local probabilities, taken = {}, {}
  local function draw(left, probability)
    local total, ids = 0, {}
    for i, weight in ipairs(weights) do
      total, ids[#ids + 1] = total + (taken[i] and 0 or weight), taken[i] and i - 1 or nil
    end
    if left == 0 then
      probabilities[table.concat(ids, " ")] = (probabilities[table.concat(ids, " ")] or 0) + probability
    end
    for i, weight in ipairs(left > 0 and weights or {}) do
      if not taken[i] and weight > 0 then
        taken[i] = true
        draw(left - 1, probability * weight / total)
        taken[i] = nil
      end
    end
  end
  draw(size, 1)
  return probabilities
end

local function same_on_each_cpu_path(sampler, seeds, index)
  local prints = {}
  support.on_each_cpu_path(function()
    prints[#prints + 1] = support.fingerprint(sampler:sample(seeds, { epoch = 1, index = index }))
  end)
  assert.is_true(prints[1] == prints[2])
  return sampler:sample(seeds, { epoch = 1, index = index })
end

describe("weighted sampling", function()
  it("never draws a zero", function()
    assert.same({ { 1, 3 } }, weighted({ 0, 1, 0, 2 }, 3))
    assert.same({ { 1, 3 } }, weighted({ 0, 1, 0, 2 }, -1))
    assert.same({ { 1, 3 } }, weighted({ 0, 1, 0, 2 }, -1, true))
    assert.same({ {}, {} }, { weighted({ 0, 0 }, 3)[1], weighted({ 0, 0 }, 3, true)[1] })
  end)

  it("includes weights 0.7, 0.2 and 0.1 with 0.9528, 0.6889 and 0.3583", function()
    local counts = tally(weighted({ 0.7, 0.2, 0.1 }, 2, false, 40000))
    for left_out, included in pairs({ ["1 2"] = 0.9528, ["0 2"] = 0.6889, ["0 1"] = 0.3583 }) do
      assert.near(included, 1 - counts[left_out] / 40000, 0.01)
    end
  end)

  it("draws each subset with its exact probability, however skewed the weights", function()
    for _, case in ipairs({
      { { 1, 2, 3, 4, 0, 5 }, 3 },
      { { 1e12, 1, 2, 0, 3 }, 3 },
      { { 1e-300, 2e-300, 0, 1e-300 }, 2 },
      { { 7e307, 7e307, 3e307 }, 1 },
      { { 1e30, 1e15, 1, 2, 1e15, 1 }, 4 },
    }) do
      local probabilities = subset_probabilities(unpack(case))
      for key, probability in pairs(probabilities) do
        probabilities[key] = probability > 1e-9 and probability or nil
      end
      support.chi_square(tally(weighted(case[1], case[2], false, 20000)), probabilities)
    end
  end)

  it("draws in proportion with replacement, and independently", function()
    local weights, probabilities = { 1, 0, 2, 5 }, {}
    for _, a in ipairs({ 0, 2, 3 }) do
      for _, b in ipairs({ 0, 2, 3 }) do
        local key = math.min(a, b) .. " " .. math.max(a, b)
        probabilities[key] = (probabilities[key] or 0) + weights[a + 1] * weights[b + 1] / 64
      end
    end
    support.chi_square(tally(weighted(weights, 2, true, 20000)), probabilities)
    weights, probabilities = support.range(300, 1), {}
    for id = 0, 299 do
      probabilities[tostring(id)] = (id + 1) / (150 * 301)
    end
    support.chi_square(tally(weighted(weights, 1, false, 200000)), probabilities)
  end)

  it("gives the right number of real, distinct, positive edges on random multigraphs", function()
    math.randomseed(9)
    for round = 1, 60 do
      local graph, src, dst = support.random_graph(math.random(1, 80), math.random(0, 2000))
      local weights, positive, fanout = {}, {}, ({ -1, 1, 3, 10, 33, 70 })[round % 6 + 1]
      for i, node in ipairs(dst) do
        weights[i] = math.random() < 0.3 and 0 or math.random() ^ (round % 7 * 4)
        positive[node] = (positive[node] or 0) + (weights[i] > 0 and 1 or 0)
      end
      local replace, seeds = round % 5 == 0, support.range(graph.node_count)
      local sampler = ge.sampler(graph, { fanouts = { fanout }, weight = weights, replace = replace, edge_ids = true })
      local block = same_on_each_cpu_path(sampler, seeds, round).blocks[1]
      for row, ids in ipairs(rows_of(block)) do
        local available = positive[row - 1] or 0
        assert(
          #ids == ((fanout < 0 or available == 0) and available or replace and fanout or math.min(fanout, available))
        )
        for i, id in ipairs(ids) do
          assert(weights[id + 1] > 0 and dst[id + 1] == row - 1 and (replace or id ~= ids[i - 1]))
        end
      end
      for at, id in ipairs(block.edge_ids:totable()) do
        assert(block.indices[at - 1] == src[id + 1])
      end
    end
  end)

  it("reads a column of any type by its name in a loader, and lazily finds the same edges", function()
    local weight = ge.array("i32", { 0, 1, 0, 2 })
    local data = ge.dataset({ graph = star(4), edge = { w = weight }, split = { train = { 0 } } })
    local batch = ge.loader(data, { sampler = { fanouts = { 3 }, weight = "w" } }):batch(1, 1)
    assert.same({ { 0, 2, 4 }, { 1, 2 } }, { batch.nodes:totable(), batch.blocks[1].edge.w:totable() })
    fails(function()
      ge.loader(data, { sampler = { weight = "v" } })
    end, "sampler.weight", '"v"')
  end)

  it("refuses weights that are negative, not finite or of another length", function()
    for text, weights in pairs({
      ["edge 1 is -1"] = { 1, -1 },
      ["edge 0 is nan"] = { 0 / 0, 1 },
      ["edge 1 is inf"] = { 1, math.huge },
      ["each of the 2 edges"] = { 1, 1, 1 },
      ["f64[2, 2]"] = { { 1, 1 }, { 1, 1 } },
      ["must be an array"] = "w",
    }) do
      fails(function()
        ge.sampler(star(2), { weight = weights })
      end, "sampler.weight", text)
    end
  end)
end)

describe("LABOR", function()
  local function labor(graph, options)
    options.method, options.edge_ids = "labor", true
    return ge.sampler(graph, options)
  end

  -- The neighbours of node 0 that a hop of a batch keeps.
  local function kept(sampler, index, block)
    return rows_of(sampler:sample({ 0 }, { epoch = 1, index = index }).blocks[block or 1])[1]
  end

  it("draws each subset equally often", function()
    for _, case in ipairs({ { 4, 2 }, { 7, 3 }, { 40, 1 } }) do
      local sampler, rows = labor(star(case[1]), { fanouts = { case[2] } }), {}
      for index = 1, 4000 do
        rows[index] = kept(sampler, index)
      end
      support.chi_square(tally(rows), subset_probabilities((ge.zeros("f64", case[1]) + 1):totable(), case[2]))
    end
  end)

  it("ranks the sources alike for every destination, on random multigraphs", function()
    math.randomseed(10)
    for round = 1, 40 do
      local count, fanout = math.random(2, 60), ({ 1, 2, 5, 10, 33 })[round % 5 + 1]
      local graph, src, dst = support.random_graph(count, math.random(0, 3000))
      local rows =
        rows_of(same_on_each_cpu_path(labor(graph, { fanouts = { fanout } }), support.range(count), round).blocks[1])
      local beats, is_kept = {}, {}
      for row, ids in ipairs(rows) do
        assert(#ids == math.min(fanout, graph:in_degrees()[row - 1]))
        for _, id in ipairs(ids) do
          assert(dst[id + 1] == row - 1 and not is_kept[id + 1])
          is_kept[id + 1] = true
        end
      end
      for loser, node in ipairs(dst) do
        for _, id in ipairs(is_kept[loser] and {} or rows[node + 1]) do
          assert(src[loser] == src[id + 1] or not beats[src[loser] * count + src[id + 1]])
          beats[src[id + 1] * count + src[loser]] = true
        end
      end
    end
  end)

  it("repeats a choice across hops only with layer dependency", function()
    local free, bound =
      labor(star(500), { fanouts = { 5, 5 } }), labor(star(500), { fanouts = { 5, 5 }, layer_dependency = true })
    assert.same(kept(bound, 1, 1), kept(bound, 1, 2))
    assert.are_not.same(kept(free, 1, 1), kept(free, 1, 2))
  end)

  it("changes its choice gradually under batch dependency, and stays uniform", function()
    local function overlap(period, distance)
      local sampler, shared = labor(star(2000), { fanouts = { 100 }, batch_dependency = period }), 0
      for index = 1, 40 do
        local both = ge.array("i32", { kept(sampler, index), kept(sampler, index + distance) })
        shared = shared + both:reshape({ 200 }):bincount():eq(2):sum()
      end
      return shared / 4000
    end
    assert.near(0.05, overlap(1, 1), 0.03)
    assert.near(0.93, overlap(16, 1), 0.03)
    assert.near(0.05, overlap(16, 16), 0.04)
    local rows = {}
    for seed = 1, 1500 do
      rows[seed] = kept(labor(star(4), { fanouts = { 2 }, batch_dependency = 4, seed = seed }), 3)
    end
    support.chi_square(tally(rows), subset_probabilities({ 1, 1, 1, 1 }, 2))
  end)

  it("makes a dynamic policy pay under batch dependency, in simulate as in a loader", function()
    local data, rates = ge.dataset("demo"), {}
    for _, period in ipairs({ 1, 32 }) do
      local cfg = ge.config({ sampler = { method = "labor", batch_dependency = period, fanouts = { 2, 2 } } })
      local loader = ge.loader(data, cfg:with("cache.host.size=10%", "cache.host.policy=lru"))
      local trace = ge.record_trace(data, cfg, { epochs = 1 })
      for batch in loader:epoch(1) do
        assert(batch.nodes:equal(trace.batches[batch.index]))
      end
      rates[period] = loader:stats().host.hit_rate
    end
    assert.is_true(rates[32] > rates[1] + 0.05)
    local settings =
      { "sampler={method: labor, batch_dependency: 4, fanouts: [2, 2]}", "cache.host={size: 10%, policy: lru}" }
    local of_a_rank = ge.loader(data, ge.config("loader={rank: 1, world: 4, batch_size: 64}", unpack(settings)))
    for _ in of_a_rank:epoch(1) do
      assert(of_a_rank:stats().batches <= 8)
    end
    assert.is_true(of_a_rank:stats().host.hit_rate > rates[1] + 0.02)
  end)

  it("refuses what it does not support", function()
    for text, options in pairs({
      ["labor does not support sampler.replace"] = { method = "labor", replace = true },
      ["labor does not support sampler.weight"] = { method = "labor", weight = { 1, 1 } },
      ["layer_dependency needs"] = { layer_dependency = true },
      ["batch_dependency needs"] = { batch_dependency = 2 },
    }) do
      fails(function()
        ge.sampler(star(2), options)
      end, text)
    end
  end)
end)

describe("presampling", function()
  it("draws by the loader's method, also from a stored trace", function()
    local weight = ge.zeros("f32", 50)
    weight[41] = 1
    local data = ge.dataset({
      graph = star(50),
      node = { x = ge.zeros("f32", { 51, 1 }) },
      edge = { w = weight },
      split = { train = { 0 } },
    })
    local cfg =
      ge.config({ sampler = { fanouts = { 1 }, weight = "w" }, cache = { host = { size = 8, policy = "presample" } } })
    assert.same({ 42, 0 }, ge.loader(data, cfg).features.x:order():slice(0, 2):totable())
    local path = support.path("trace")
    ge.record_trace(data, cfg):save(path)
    local study = ge.simulate(data, nil, { trace = ge.load_trace(path), policies = { "presample" }, sizes = { 8 } })
    support.contains(tostring(study):match("presample[^\n]*"), "100.0%")
  end)
end)
