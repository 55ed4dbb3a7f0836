local ge = require("gengine")
local importing = require("spec.import.support")
local support = require("spec.support.helpers")
local contains, refuses, run = support.contains, importing.refuses, importing.run

local SPARSE_IDS, DENSE_IDS = "10 20\n20 30\n30 10\n", "0 1\n1 2\n2 3\n3 0\n"

describe("a node table", function()
  local files = { e = SPARSE_IDS, n = "id,a,b,kind\n30,3,0.5,cat\n5,0,0,NA\n10,1,1.5,dog\n20,2,2.5,cat\n" }

  it("is joined on its ids in any order, and its other nodes count too", function()
    local data = run("--edges $e --node x=$n@1..-2 --node y=$n@kind", files)
    assert.same({ 5, 10, 20, 30 }, data:original_ids({ 0, 1, 2, 3 }):totable())
    assert.same({ { 0, 0 }, { 1, 1.5 }, { 2, 2.5 }, { 3, 0.5 } }, data.node.x:totable())
    assert.same({ { -1, 1, 0, 0 }, 2, { "cat", "dog" } }, { data.node.y:totable(), data.classes, data:class_names() })
  end)

  it("is joined on textual ids, in a column of any position", function()
    local named = { e = "bob,ann\nann,cy\n", n = "age,who\n30,cy\n10,ann\n20,bob\n" }
    assert.same({ 10, 20, 30 }, run("--edges $e --node age=$n@age --id-column who", named).node.age:totable())
  end)

  it("may have no ids, and then has a row for each node", function()
    local plain = { e = DENSE_IDS, x = "1 2\n3 4\n5 6\n7 8\n", y = "1\n0\n0\n2\n" }
    local data = run("--edges $e --node x=$x --node y=$y --id-column none", plain)
    assert.same({ { 7, 8 }, { 1, 0, 0, 2 } }, { data.node.x:totable()[4], data.node.y:totable() })
  end)

  it("reports the nodes that it lacks, whose label is -1", function()
    local data, report = run("--edges $e --node x=$n@1 --node y=$n@2", { e = SPARSE_IDS, n = "10,7,1\n30,8,\n" })
    assert.same({ { 7, 0, 8 }, { 1, -1, -1 } }, { data.node.x:totable(), data.node.y:totable() })
    contains(report, "no row for 1 of the 3 nodes", "no label for 2 nodes")
  end)

  it("is refused if it repeats an id, or its ids could be in two columns", function()
    refuses("--edges $e --node x=$n", { e = SPARSE_IDS, n = "10,1\n20,2\n10,3\n" }, "the id 10 comes a second time")
    refuses("--edges $e --node x=$n@x", { e = SPARSE_IDS, n = "rank,id,x\n1,10,5\n" }, "--id-column")
    refuses("--edges $e --node x=$n@0..1", files, "column 0 holds the ids")
  end)

  it("gives the type that --dtype names, unless a value would be cut", function()
    local data = run("--edges $e --node x=$n@a,b --node y=$n@a --dtype x=f16 --dtype y=text", files)
    assert.same({ "f16", { 3, 0.5 } }, { data.node.x.dtype, data.node.x:totable()[4] })
    assert.same({ "0", "1", "2", "3" }, data:class_names())
    refuses("--edges $e --node x=$n@b --dtype x=i32", files, "does not fit i32")
    refuses("--edges $e --node x=$n --dtype x=f16", { e = SPARSE_IDS, n = "10,70000\n" }, "70000 does not fit f16")
    refuses("--edges $e --node x=$n --dtype x=u8", { e = SPARSE_IDS, n = "10,300\n" }, "300", "u8")
    refuses("--edges $e --node x=$n@a --dtype z=f16", files, 'unknown column "z"')
  end)
end)

describe("JSON lists of active features", function()
  local ROWS = { { 1, 0, 1 }, { 0, 0, 0 }, { 0, 1, 0 } }

  it("become rows of zeros and ones, by key or by position", function()
    for _, text in ipairs({
      '{"30": [1], "10": [2, 0, 2], "20": []}',
      '// exported [today]\n{\r\n "10": [0.0, 2], "30": [1] }',
      "\239\187\191" .. '{"10":[0,2],"30":[1]}',
      importing.utf16('{"10":[0,2],"30":[1]}'),
    }) do
      assert.same(ROWS, run("--edges $e --node x=$j", { e = SPARSE_IDS, j = text }).node.x:totable())
    end
    assert.same(ROWS, run("--edges $e --node x=$j", { e = "0 2\n", j = "[[0, 2], [], [1]]" }).node.x:totable())
    local named = { e = "a,b\nb,é\n", j = '{"\\u00e9": [1], "a": [0, 2]}' }
    assert.same(ROWS, run("--edges $e --node x=$j", named).node.x:totable())
  end)

  it("are refused when they are something else", function()
    for text, message in pairs({
      ['{"10": [0.5]}'] = "0.5 is no feature number",
      ['{"10": [1],\n"10": [2]}'] = "the id 10 comes a second time",
      ['{"10": [1],\n"20": [2'] = "line 2: invalid JSON",
      ['{"10": {"a": 1}}'] = "found an object",
      ['{"10": [0, 1, 1, 0]}'] = "like dense rows",
      ['{"10": [2000000000]}'] = "expected an integer from 0 to 1048575",
      [("["):rep(100000)] = "a list inside a list",
    }) do
      refuses("--edges $e --node x=$j", { e = SPARSE_IDS, j = text }, message)
    end
  end)
end)

describe("a split", function()
  it("is a list of the files' ids, in its own order", function()
    local files = { e = SPARSE_IDS, a = "id\n30\n10\n", ["b.npy"] = ge.array("i64", { 20 }) }
    local data = run("--edges $e --split train=$a --split test=$b.npy", files)
    assert.same({ { 2, 0 }, { 1 } }, { data.split.train:totable(), data.split.test:totable() })
    refuses("--edges $e --split train=$a", { e = SPARSE_IDS, a = "10\n11\n" }, "node 11 is out of range")
    assert.same({ 1 }, run("--edges $e --split train=$a", { e = "a,b\nb,a\n", a = "b\n" }).split.train:totable())
  end)

  it("is a mask, in an array or in a table", function()
    local masks = ge.array("bool", { { 1, 0, 0, 1 }, { 0, 1, 1, 0 } })
    local files = { e = DENSE_IDS, ["m.npy"] = masks, t = "id,test\n3,True\n0,False\n2,True\n1,False\n" }
    local data = run("--edges $e --split train=$m.npy@0 --split valid=$m.npy@-1 --split test=$t@test", files)
    local split = data.split
    assert.same(
      { { 0, 3 }, { 1, 2 }, { 2, 3 } },
      { split.train:totable(), split.valid:totable(), split.test:totable() }
    )
    refuses("--edges $e --split train=$m.npy", files, "choose one split")
  end)

  it("is a seeded share of the labelled nodes", function()
    local labels = ge.array("i32", support.range(1000, -100)):gt(-1):astype("i32") - 1
    local function draw(seed)
      local line = "--edges $e --node y=$y.npy --split train=0.6 --split valid=20% --split test=rest --seed " .. seed
      local data = run(line, { e = DENSE_IDS, ["y.npy"] = labels })
      assert.equal(seed, data.origin.seed)
      return { data.split.train:totable(), data.split.valid:totable(), data.split.test:totable() }
    end
    local drawn, all = draw(3), {}
    for _, nodes in ipairs(drawn) do
      for _, node in ipairs(nodes) do
        all[#all + 1] = node
      end
    end
    table.sort(all)
    assert.same({ 540, 180, 180 }, { #drawn[1], #drawn[2], #drawn[3] })
    assert.same(support.range(900, 100), all)
    assert.same(drawn, draw(3))
    assert.are_not.same(drawn, draw(4))
    refuses("--edges $e --split a=0.6 --split b=0.6", DENSE_IDS, "add up to more")
  end)

  it("is reported if it overlaps another, repeats ids or holds unlabelled nodes", function()
    local files = { e = DENSE_IDS, y = "0,1\n1,0\n2,1\n", a = "2\n3\n", b = "2\n0\n0\n" }
    local _, report = run("--edges $e --node y=$y --split train=$a --split test=$b", files)
    contains(report, "train and test overlap in 1 node\n", "train has 1 unlabelled node\n", "test repeats 1 id\n")
  end)
end)
