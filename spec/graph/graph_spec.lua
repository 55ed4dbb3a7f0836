local ge = require("gengine")
local support = require("spec.support.helpers")
local fails = support.fails

describe("a graph", function()
  it("lists each node's in-edges in edge-id order", function()
    local g = support.graph("2>1 1>0 2>1 0>1", 4)
    assert.same(
      { 4, 4, { 0, 1, 4, 4, 4 }, { 1, 2, 2, 0 } },
      { g.node_count, g.edge_count, g.indptr:totable(), g.indices:totable() }
    )
    assert.same(
      { { 1, 3, 0, 0 }, { 1, 1, 2, 0 }, { 3 } },
      { g:in_degrees():totable(), g:out_degrees():totable(), g:in_degrees({ 1 }):totable() }
    )
    assert.same({ { 2, 2, 0 }, { 1, 1 } }, { g:neighbors(1):totable(), g:neighbors(2, "out"):totable() })
  end)

  it("agrees with a plain loop over a large edge list", function()
    math.randomseed(4)
    local g, src, dst = support.random_graph(5000, 200000)
    local indptr, indices, ids, filled = g.indptr:view(), g.indices:view(), g.edge_ids:view(), {}
    for edge = 1, #src do
      local at = filled[dst[edge]] or indptr[dst[edge]]
      assert(at < indptr[dst[edge] + 1] and indices[at] == src[edge] and ids[at] == edge - 1)
      filled[dst[edge]] = at + 1
    end
    local found_src, found_dst = g:find_edges(support.range(#src))
    assert.is_true(found_src:equal(ge.array("i32", src)) and found_dst:equal(ge.array("i32", dst)))
  end)

  it("makes its other formats on request, and clones them", function()
    local g = support.graph("0>1 1>2")
    assert.same({ "in" }, g:formats())
    assert.is_nil(g.edge_ids)
    assert.same({ "in", "out", "coo" }, g:create_formats({ "out", "coo" }):clone():formats())
    fails(function()
      g:create_formats({ "csc" })
    end, "in, out or coo")
  end)

  it("may have no edges, and no nodes", function()
    assert.same({ 0, 0, 0 }, support.graph("", 3):create_formats():out_degrees():totable())
    assert.equal(0, support.graph("").node_count)
  end)

  it("is read-only, and does not follow the arrays it was made from", function()
    local indices = ge.array("i32", { 1, 0 })
    local g = ge.graph({ indptr = { 0, 1, 2 }, indices = indices })
    indices[0] = 99
    assert.same({ 1, 0 }, g.indices:totable())
    fails(function()
      g.indices[0] = 0
    end, "clone()")
    fails(function()
      g:neighbors(0):view()[0] = 0
    end, "clone()")
  end)

  it("refuses wrong ids and a wrong structure", function()
    for message, given in pairs({
      ["dst node 3 is out of range: expected an integer from 0 to 2"] = { src = { 0 }, dst = { 3 }, node_count = 3 },
      ["src node -1"] = { src = { -1 }, dst = { 0 } },
      ["node 2147483648"] = { src = { 2 ^ 31 }, dst = { 0 } },
      ["1.5"] = { src = { 1.5 }, dst = { 0 } },
      ["one length"] = { src = { 0, 1 }, dst = { 0 } },
      ["dst is missing"] = { src = { 0 } },
      ['"node_count"'] = { src = { 0 }, dst = { 0 }, nodes_count = 1 },
      ["from 0 to the length of indices"] = { indptr = { 0, 1 }, indices = { 0, 0 } },
      ["ascending offsets"] = { indptr = { 0, 2, 1, 2 }, indices = { 0, 0 } },
      ["indices[1] is 2"] = { indptr = { 0, 1, 2 }, indices = { 0, 2 } },
      ["4294967296 does not fit"] = { indptr = { 0, 1 }, indices = { 2 ^ 32 } },
      ["edge_ids[1] is 0"] = { indptr = { 0, 2 }, indices = { 0, 0 }, edge_ids = { 0, 0 } },
    }) do
      fails(function()
        ge.graph(given)
      end, message)
    end
    fails(function()
      support.graph("0>1"):neighbors(2)
    end, "node 2", "0 to 1")
    fails(function()
      support.graph("0>1"):find_edges({ 1 })
    end, "edge 1")
  end)
end)
