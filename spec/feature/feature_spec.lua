local ge = require("gengine")
local support = require("spec.support.helpers")
local fails = support.fails

local function random_ids(count, limit)
  local ids = {}
  for i = 1, count do
    ids[i] = math.random(0, limit - 1)
  end
  return ids
end

local function cached(size, policy)
  return { cache = { host = { size = size, policy = policy } } }
end

describe("a feature", function()
  it("gathers the bits that a plain loop does, for any type, width and CPU path", function()
    math.randomseed(10)
    support.on_each_cpu_path(function()
      for dtype in ("u8 i16 i64 f16 bf16 f32 f64 bool"):gmatch("%S+") do
        for _, width in ipairs({ 0, 1, 3, 33, 100 }) do
          local rows, ids = support.noise(dtype, { 50, width }), random_ids(70, 50)
          for _, size in ipairs({ 0, "30%" }) do
            local gathered = ge.feature(rows, cached(size, "random")):gather(ids)
            assert.same({ dtype, { 70, width } }, { gathered.dtype, gathered.shape })
            assert.is_true(support.bytes(gathered) == support.rows_of(rows, ids))
          end
        end
      end
    end)
  end)

  it("gathers large requests, which stream, to the bit", function()
    math.randomseed(11)
    for _, width in ipairs({ 400, 416, 333, 8191, 9000 }) do
      local rows, ids = support.noise("u8", { 64, width }), random_ids(math.ceil(9e6 / width), 64)
      local expected = support.rows_of(rows, ids)
      support.on_each_cpu_path(function()
        assert.is_true(support.bytes(ge.feature(rows):gather(ids)) == expected)
      end)
    end
  end)

  it("widens f16 and bf16 inside the gather, and caches them as stored", function()
    math.randomseed(12)
    for _, dtype in ipairs({ "f16", "bf16" }) do
      local rows = support.noise(dtype, { 300, 33 })
      support.on_each_cpu_path(function()
        local plain = ge.feature(rows, { widen = true })
        local f = ge.feature(rows, { widen = true, cache = { host = { size = 100 * 66, policy = "lru" } } })
        for _, count in ipairs({ 200, 200, 70000 }) do
          local ids = random_ids(count, 300)
          local gathered = f:gather(ids)
          assert.is_true(gathered.dtype == "f32" and gathered:equal(rows:take(ids):astype("f32")))
          assert.is_true(support.bytes(gathered) == support.bytes(plain:gather(ids)))
        end
        assert.same({ 100, true }, { f:stats().host.capacity, f:stats().host.hits > 0 })
      end)
    end
  end)

  it("keeps an i64 beyond 2^53", function()
    local rows = ge.array("i64", { 2 ^ 53, 0 }) + 1
    assert.equal("9007199254740993LL", tostring(ge.feature(rows):gather({ 0 }):view({ raw = true })[0]))
  end)

  it("gives the right rows through a cache of 0, 1, 2 or more rows than the table has", function()
    local rows, ids = ge.array("i32", support.range(10, 100)), { 7, 1, 2, 9, 4, 0, 3, 8 }
    for _, policy in ipairs({ "random", "lru", "clock", "s3fifo" }) do
      for size, capacity in pairs({ [0] = 0, [4] = 1, [8] = 2, ["1G"] = 10, ["250%"] = 10 }) do
        local f = ge.feature(rows, cached(size, policy))
        for _ = 1, 3 do
          assert.is_true(f:gather(ids):equal(rows:take(ids)))
        end
        assert.equal(capacity, f:stats().host.capacity)
      end
    end
  end)

  it("counts each distinct node of a request once", function()
    local f = ge.feature(ge.array("i32", support.range(10)), cached("50%", "fifo"))
    assert.same({ 5, 5, 7, 5 }, f:gather({ 5, 5, 7, 5 }):totable())
    assert.same({ 5, 1, 5 }, f:gather({ 5, 1, 5 }):totable())
    assert.same({ hits = 1, misses = 3, hit_rate = 0.25, capacity = 5, refilled = 0 }, f:stats().host)
  end)

  it("ranks by out-degree, with ties to the lower id", function()
    local graph = support.graph("3>0 3>1 2>0 1>0")
    local f = ge.feature(ge.zeros("f32", { 4, 2 }), { graph = graph, cache = { host = { size = "50%" } } })
    assert.same({ 3, 1, 2, 0 }, f:order():totable())
    f:gather({ 1, 3, 2 })
    assert.equal(2, f:stats().host.hits)
  end)

  it("reads sizes as the design says", function()
    local rows = ge.zeros("u8", { 2 ^ 21 })
    for size, capacity in pairs({ ["0.9M"] = 943718, ["1kb"] = 1024, ["2 KiB"] = 2048, ["25%"] = 2 ^ 19, [77] = 77 }) do
      assert.equal(capacity, ge.feature(rows, cached(size, "fifo")):stats().host.capacity)
    end
    for _, size in ipairs({ "lots", "-1", "3 GBs", 0.2, "1.2.3M" }) do
      fails(function()
        ge.feature(rows, cached(size))
      end, "cache.host.size", tostring(size))
    end
  end)

  it("refuses wrong ids, tables and options", function()
    local rows = ge.zeros("f32", { 4, 2 })
    fails(function()
      ge.feature(rows):gather({ 4 })
    end, "id 4", "0 to 3")
    fails(function()
      ge.feature(rows):gather(ge.array("i8", { -1 }))
    end, "id -1")
    fails(function()
      ge.feature({ 1 })
    end, "must be an array")
    fails(function()
      ge.feature(rows, { graph = support.graph("0>1") })
    end, "4 rows", "2 nodes")
    fails(function()
      ge.feature(rows, { cache = { host = { sise = 1 } } })
    end, '"cache.host.size"')
    fails(function()
      ge.feature(rows, cached("50%", "lur"))
    end, '"lru"')
    fails(function()
      ge.feature(rows, cached("50%")):gather({ 0 })
    end, "degree.lua", "the option graph")
    fails(function()
      ge.feature(rows, { cache = { host = { size = 8, policy = "lru", lookahead = 2 } } }):gather({ 0 })
    end, "lookahead", "loader")
  end)
end)
