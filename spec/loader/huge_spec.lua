local core = require("gengine.core")
local ffi = require("ffi")
local ge = require("gengine")
local support = require("spec.support.helpers")

-- A sparse .npy file, zero but for `last`, which ends it.
local function sparse(descr, shape, bytes, last)
  local header = ("{'descr': '%s', 'fortran_order': False, 'shape': %s, }"):format(descr, shape)
  local path = support.path("sparse.npy")
  local file = assert(io.open(path, "wb"))
  file:write("\147NUMPY\1\0\118\0", header, (" "):rep(117 - #header), "\n")
  file:seek("set", 128 + bytes - #last)
  file:write(last)
  file:close()
  return path
end

describe("sizes beyond 32 bits", function()
  it("work for edges: rows past 2^31, and degrees near and past 2^32", function()
    local edges = 3 * 2 ^ 30 + 2 ^ 32 + 2
    local indices =
      ge.load(sparse("<i4", ("(%.0f,)"):format(edges), 4 * edges, ffi.string(ffi.new("int32_t[2]", 1, 2), 8)))
    local graph = core.graph_from_csr(ge.array("i64", { 0, 3 * 2 ^ 30, edges - 2, edges }), indices)
    local sampler, prints = ge.sampler(graph, { fanouts = { 3 }, edge_ids = true }), {}
    assert.same({ edges - 2, edges - 1 }, sampler:sample({ 2 }).blocks[1].edge_ids:totable())
    support.on_each_cpu_path(function()
      prints[#prints + 1] = support.fingerprint(sampler:sample({ 0, 0, 1, 0, 1, 0, 0, 0, 0, 0 }, { index = 1 }))
    end)
    assert.is_true(prints[1] == prints[2])
  end)

  it("work for a data set of 100,000,000 nodes and over 2^31 edges, which opens at once", function()
    -- Only the last three nodes have in-edges. All come from node 0, but for the last two.
    local nodes, edges, folder = 1e8, 2 ^ 31 + 1002, support.path("huge")
    local ends = ffi.string(ffi.new("int64_t[3]", 2 ^ 31, edges - 2, edges), 24)
    local last_sources = ffi.string(ffi.new("int32_t[2]", nodes - 2, nodes - 3), 8)
    for name, path in pairs({
      ["graph/indptr"] = sparse("<i8", ("(%.0f,)"):format(nodes + 1), 8 * (nodes + 1), ends),
      ["graph/indices"] = sparse("<i4", ("(%.0f,)"):format(edges), 4 * edges, last_sources),
      ["node/x"] = sparse("|u1", ("(%.0f, 40)"):format(nodes), 40 * nodes, "\7"),
    }) do
      core.make_folder(folder .. "/" .. name:match("%a+"))
      assert(os.rename(path, ("%s/%s.npy"):format(folder, name)))
    end
    local manifest = "{format: 1, node_count: %.0f, edge_count: %.0f, node: {x: {dtype: u8, shape: [%.0f, 40]}}}"
    support.write(folder .. "/dataset.yaml", manifest:format(nodes, edges, nodes))
    local cfg = { device = "cpu", storage = "mmap", sampler = { fanouts = { 2, 5 }, expand = "new", edge_ids = true } }
    local batch = ge.loader(ge.dataset(folder), cfg, { seeds = { nodes - 1 } }):epoch(1)()
    assert.same({ nodes - 1, nodes - 3, nodes - 2, 0 }, batch.nodes:totable())
    assert.same({ { 0, 2, 7, 12 }, 7 }, { batch.blocks[1].indptr:totable(), batch.node.x[0][39] })
    local ids = batch.blocks[1].edge_ids
    assert.same({ edges - 2, edges - 1 }, ids:slice(0, 2):totable())
    assert.is_true(ids:slice(2, 7):max() < 2 ^ 31 and ids:slice(7):min() >= 2 ^ 31 and ids:slice(7):max() < edges - 2)
  end)

  it("keep draws unbiased at a degree where a quarter of all words must be rejected #slow", function()
    local degree = 3 * 2 ^ 30
    local graph = core.graph_from_csr(
      ge.array("i64", { 0, degree }),
      ge.load(sparse("<i4", ("(%.0f,)"):format(degree), 4 * degree, "\0"))
    )
    local ids = ge.sampler(graph, { fanouts = { 1 }, edge_ids = true })
      :sample(ge.zeros("i32", { 400 })).blocks[1].edge_ids
    -- Multiply-and-shift alone would give multiples of three half the time.
    local counts = {}
    for _, id in ipairs(ids:totable()) do
      counts[id % 3] = (counts[id % 3] or 0) + 1
    end
    support.chi_square(counts, { [0] = 1 / 3, 1 / 3, 1 / 3 })
  end)

  it("work for a row past element 2^31, mapped and from disk", function()
    local path = sparse("|u1", "(5000000, 1000)", 5e9, "\7")
    for _, storage in ipairs({ "mmap", "disk" }) do
      local rows = ge.feature(path, { storage = storage }):gather({ 4999999, 0 })
      assert.same({ 7, 7 }, { rows[0][999], rows:sum() })
    end
  end)
end)
