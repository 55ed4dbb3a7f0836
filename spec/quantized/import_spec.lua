local ge = require("gengine")
local importing = require("spec.import.support")
local quantized = require("spec.quantized.support")
local support = require("spec.support.helpers")
local yaml = require("gengine.config.yaml")

-- Asserts that a column is what quantize() makes of the same import as f32.
local function assert_quantized(column, plain)
  assert.equal("q8", column.dtype)
  assert.is_true(support.bytes(quantized.values(column)) == support.bytes(quantized.values(plain:quantize("q8"))))
end

local EDGES = "src,dst,w,at\na,b,0.25,1.5\nb,c,-3.5,2.5\nd,a,9.125,3.5\nc,d,1,4.5\n"
local NODES = "id,p,q,kind,day\nc,0.5,7,u,2020-01-02\na,-2.25,7,v,2020-01-03\nb,11,7,u,2020-01-05\n"

describe("--dtype NAME=q8", function()
  before_each(function()
    math.randomseed(3)
  end)

  it("quantises an array that is larger than its memory, and makes the format 2 #slow", function()
    local x = quantized.floats(9000, 512)
    local folder = importing.folder({ x = x, e = "0 1\n8999 2\n" })
    local data, report, out = importing.run("--edges $e --node x=$x --dtype x=q8 --memory 16M", folder)
    assert_quantized(data.node.x, x)
    support.contains(report, "q8[9000, 512]")
    support.contains(importing.command("info", "--verify --json " .. out), '"q8"', "4608000")
    assert.equal(2, yaml.load(out .. "/dataset.yaml").format)
  end)

  it("quantises joined tables, sparse rows and edge columns", function()
    local folder = importing.folder({ e = EDGES, n = NODES, s = '{"a": [0, 3], "c": [1]}' })
    local line = "--edges $e --node x=$n@p,q --node words=$s --edge w=$e@w --undirected"
    local plain = importing.run(line, folder)
    local data = importing.run(line .. " --dtype x=q8 --dtype words=q8 --dtype w=q8", folder)
    assert_quantized(data.node.x, plain.node.x)
    assert_quantized(data.node.words, plain.node.words)
    assert_quantized(data.edge.w, plain.edge.w)
    assert.is_true(data.node.words:equal(plain.node.words))
  end)

  it("gives each type its own scales, from flags or from a schema", function()
    local schema = [[
nodes:
  user: { file: u, id: id, columns: { x: { column: [p, q], dtype: q8 } } }
  item: { file: i, id: id, columns: { x: { column: p, dtype: q8 } } }
edges:
  user:likes:item: { file: e, ends: [src, dst], columns: { w: { column: w, dtype: q8 } } }
]]
    local files = { s = schema, plain = schema:gsub("q8", "f32"), u = NODES, i = "id,p\nk,1000.5\nl,0.3\nm,77\n" }
    files.e = "src,dst,w\na,k,0.1\nb,l,0.7\nc,m,0.2\n"
    local folder = importing.folder(files)
    local plain = importing.run("--schema $plain", folder)
    local flags = "--relation user:likes:item=$e --node user/x=$u@p,q --node item/x=$i@p --edge likes/w=$e@w"
    for _, line in ipairs({ "--schema $s", flags .. " --dtype x=q8 --dtype likes/w=q8" }) do
      local types = importing.run(line, folder).types
      assert_quantized(types.user.node.x, plain.types.user.node.x)
      assert_quantized(types.item.node.x, plain.types.item.node.x)
      assert_quantized(types.likes.edge.w, plain.types.likes.edge.w)
    end
  end)

  it("names the row of a value that is not finite", function()
    local x = ge.zeros("f32", { 5, 3 })
    x[3][2] = 1 / 0
    importing.refuses("--edges $e --node x=$x --dtype x=q8", { e = "0 4\n", x = x }, "row 3 has infinity", "feature 2")
    local files = { e = EDGES, n = NODES:gsub("11", "") }
    importing.refuses("--edges $e --node x=$n@p,q --dtype x=q8", files, '"b", in row 3 of the data, has NaN')
    importing.refuses("--edges $e --edge w=$e@w --dtype w=q8", { e = EDGES:gsub("9.125", "nan") }, "row 2 has NaN")
  end)

  it("refuses labels, classes and times, and a file that is q8 already", function()
    local files = { e = EDGES, n = NODES, x = ge.zeros("f32", { 2, 3 }):quantize("q8"), two = "0 1\n" }
    for line, words in pairs({
      ["--node y=$n@p --dtype y=q8"] = "labels, which q8 would round",
      ["--node kind=$n@kind --dtype kind=q8"] = "classes, which q8 would round",
      ["--node day=$n@day --dtype day=q8"] = "not as q8",
      ["--edge at=$e@at --dtype at=q8 --edge-split test=0.25 --edge-split-by at"] = "times, which q8 would round",
    }) do
      importing.refuses("--edges $e " .. line, files, words)
    end
    importing.refuses("--edges $two --node x=$x", files, "the codes of q8")
  end)
end)
