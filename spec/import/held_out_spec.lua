local ge = require("gengine")
local importing = require("spec.import.support")
local support = require("spec.support.helpers")
local contains, edges, pairs_of = support.contains, importing.edges, importing.pairs
local refuses, run = importing.refuses, importing.run

-- The pairs in a text such as "1>2 3>1" without their direction, as a set, and how many they are.
local function undirected(arrows)
  local set, count = {}, 0
  for from, to in arrows:gmatch("(%d+)>(%d+)") do
    local key = math.min(from, to) .. "-" .. math.max(from, to)
    set[key], count = true, count + (set[key] and 0 or 1)
  end
  return set, count
end

describe("an edge split from a file", function()
  local files = { e = "10 20 1\n20 30 2\n30 20 3\n20 30 4\n30 40 5\n", test = "20 30\n40 50\n", train = "10 20\n" }

  it("takes its edges and their data out of the graph, both ways, unless it is train", function()
    local data, report = run("--edges $e --edge w=$e@2 --edge-split test=$test --edge-split train=$train", files)
    assert.same({ "10>20 30>40", { 1, 5 } }, { edges(data), data.edge.w:totable() })
    assert.same({ "20>30 40>50", "10>20" }, { pairs_of(data, "test"), pairs_of(data, "train") })
    contains(report, "3 edges of held-out pairs left the graph")
  end)

  it("stays out under --undirected, and turns round with --reverse", function()
    local data = run("--edges $e --edge-split test=$test --undirected --reverse", files)
    assert.same({ "20>10 40>30 10>20 30>40", "30>20 50>40" }, { edges(data), pairs_of(data, "test") })
  end)

  it("may be an array, or have textual ids", function()
    local given = { e = "0 1\n1 2\n2 3\n", ["p.npy"] = ge.array("i64", { { 2, 1 } }) }
    local data = run("--edges $e --edge-split valid=$p.npy", given)
    assert.same({ "0>1 2>3", "2>1" }, { edges(data), pairs_of(data, "valid") })
    data = run("--edges $e --edge-split valid=$p", { e = "a,b\nb,c\nc,a\n", p = "c,b\n" })
    assert.same({ "a>b c>a", "c>b" }, { edges(data), pairs_of(data, "valid") })
  end)

  it("is reported if it overlaps another, and its pairs leave the graph all the same", function()
    local data, report = run("--edges $e --edge-split train=$e --edge-split test=$test", files)
    assert.equal("10>20 30>40", edges(data))
    contains(report, "test and train overlap in 3 pairs")
  end)
end)

describe("an edge split that is a share #slow", function()
  math.randomseed(11)
  local lines = {}
  for i = 1, 30000 do
    lines[i] = math.random(0, 299) .. ">" .. math.random(0, 299)
  end
  local text = table.concat(lines, "\n"):gsub(">", " ")
  local SHARES = "--edges $e --edge-split valid=0.1 --edge-split test=20% --edge-split train=rest "

  it("is that share of the distinct pairs, none of which stays in the graph", function()
    local data = run(SHARES .. "--undirected", text)
    local left = undirected(edges(data))
    local all, count = undirected(table.concat(lines, " "))
    for node = 0, 299 do
      local loop = node .. "-" .. node
      assert.equal(all[loop], left[loop])
      all[loop], count = nil, count - (all[loop] and 1 or 0)
    end
    for name, share in pairs({ valid = 0.1, test = 0.2, train = 0.7 }) do
      assert.near(share * count, #data.edge_split[name], 1)
      for key in pairs((undirected(pairs_of(data, name)))) do
        assert(all[key] and left[key] == (name == "train" or nil), key)
        all[key] = nil
      end
    end
    assert.is_nil(next(all))
  end)

  it("depends on the seed, and not on the memory", function()
    local function checksums(options)
      return importing.checksums((select(3, run(SHARES .. options, text))))
    end
    assert.same(checksums("--seed 1"), checksums("--seed 1 --memory 1M"))
    assert.are_not.same(checksums("--seed 1"), checksums("--seed 2"))
    refuses(SHARES .. "--edge-split more=0.8", text, "add up to more than 1")
  end)

  it("feeds a loader of links", function()
    local data = run(SHARES, text)
    local loader = ge.loader(data, { device = "cpu", loader = { task = "link", split = "valid", batch_size = 100 } })
    assert.equal(math.ceil(#data.edge_split.valid / 100), #loader)
    assert.equal(100, loader:batch(1, 1).labels:sum())
    loader:close()
  end)
end)
