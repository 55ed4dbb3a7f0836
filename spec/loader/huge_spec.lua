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
