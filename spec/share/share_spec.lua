local core = require("gengine.core")
local ge = require("gengine")
local share = require("spec.share.support")
local support = require("spec.support.helpers")

local CFG = "{ device = 'cpu', sampler = { fanouts = { 3, 2 }, edge_ids = true }, loader = { batch_size = 16 } }"
local EPOCH = ([[
  local parts = {}
  for batch in ge.loader(data, %s):epoch(1) do
    parts[#parts + 1] = support.fingerprint(batch, "x", "y") .. support.bytes(batch.blocks[1].edge.weight)
  end
  return table.concat(parts)]]):format(CFG)

local function epoch_of(data)
  return assert(load("local ge, support, data = ...\n" .. EPOCH))(ge, support, data)
end

local function epoch_of_worker(data, after)
  local text = "local data = ge.attach(handle) io.write((function() %s end)()) %s"
  return share.worker(data:share(), text:format(EPOCH, after or ""))
end

describe("a shared", function()
  before_each(function()
    math.randomseed(1)
  end)

  it("array has its type, shape and bytes in another process, and is read-only there", function()
    local path = support.path("a.npy")
    support.noise("f16", { 9, 3 }):save(path)
    local large = ge.zeros("i32", { 2 ^ 18, 2 }) + 7
    for _, array in ipairs({ ge.load(path):slice(2, 5), large:slice(2 ^ 18 - 3), ge.zeros("bool", { 0, 4 }) }) do
      local text = 'local a = ge.attach(handle) io.write(a.dtype, table.concat(a.shape, " "), support.bytes(a))'
      assert.equal(
        array.dtype .. table.concat(array.shape, " ") .. support.bytes(array),
        (share.worker(array:share(), text))
      )
    end
    support.fails(function()
      ge.attach(large:share()):view()[0] = 1
    end, "clone()")
  end)

  it("array is the same memory, leaves nothing in /dev/shm, and keeps its handle #plain", function()
    local listed, array = support.succeeds("ls -A /dev/shm | grep gengine; true"), ge.zeros("u8", 2 ^ 21)
    local handle, before = array:share(), core.memory_in_use()
    local attached = ge.attach(handle)
    array[5] = 9
    assert.equal(9, attached[5])
    assert.equal(listed, (support.succeeds("ls -A /dev/shm | grep gengine; true")))
    assert.equal(handle, array:share())
    assert.is_true(core.memory_in_use() - before < 5)
    assert.matches("^[%w-]+$", handle)
  end)

  it("data set gives the same batches, from memory and from files", function()
    local data, path = support.random_dataset(200, 2000), support.path("data")
    data:save(path)
    for _, each in ipairs({ data, ge.dataset(path) }) do
      assert.equal(epoch_of(data), (epoch_of_worker(each)))
    end
  end)

  it("data set keeps its splits, classes, names and origin, and can be shared on", function()
    local data = ge.generate("demo", { scale = 0.02 }):split_edges({ test = 0.1 })
    data.names["node.y"] = { values = ge.array("u8", { 97, 98 }), offsets = ge.array("i64", { 0, 1, 2 }) }
    local attached = ge.attach(ge.attach(data:share()):share())
    assert.equal(tostring(data), tostring(attached))
    assert.same({ data.origin, { "a", "b" } }, { attached.origin, attached:class_names() })
    assert(attached.edge_split.test:equal(data.edge_split.test) and attached.split.valid:equal(data.split.valid))
  end)

  it("sampler draws what the original draws, with any method", function()
    local graph = support.random_graph(100, 1500)
    for _, given in ipairs({
      { fanouts = { 3, 2 }, expand = "new", replace = true, edge_ids = true },
      { fanouts = { 3, 2 }, weight = ge.array("f32", support.range(1500)) },
      { fanouts = { 3, 2 }, method = "labor", layer_dependency = true, batch_dependency = 4 },
    }) do
      given.seed = 11
      local sampler = ge.sampler(graph, given)
      local text = "io.write(support.fingerprint(ge.attach(handle):sample({ 0, 1, 7 }, { epoch = 2, index = 3 })))"
      local expected = support.fingerprint(sampler:sample({ 0, 1, 7 }, { epoch = 2, index = 3 }))
      assert.equal(expected, (share.worker(sampler:share(), text)))
    end
  end)

  it("feature brings its cache, which no loader then refills", function()
    local path = support.path("data")
    support.random_dataset(200, 2000):save(path)
    for _, storage in ipairs({ "mmap", "memory", "disk" }) do
      local data = ge.dataset(path)
      local expected, cache = epoch_of(data), { host = { size = "30%", policy = "presample" } }
      local given = { graph = data.graph, seeds = { 1, 2 }, fanouts = { 2 }, batch_size = 2, cache = cache }
      given.storage, given.device = storage, "cpu"
      data.node.x = ge.feature(data.node.x, given)
      local order = data.node.x:order()
      local output =
        epoch_of_worker(data, "io.write(data.node.x:stats().host.hits, support.bytes(data.node.x:order()))")
      assert.equal(expected, epoch_of(data))
      assert(data.node.x:stats().host.hits > 0 and data.node.x:order():equal(order))
      assert.equal(expected .. data.node.x:stats().host.hits .. support.bytes(order), output)
      support.contains(tostring(ge.attach(data.node.x:share())), "storage " .. storage, "60 rows", "by presample")
    end
  end)

  it("feature must have a static policy, and a refused one works on", function()
    local rows = support.noise("f32", { 20, 2 })
    local feature = ge.feature(rows, { device = "cpu", cache = { host = { size = "50%", policy = "lru" } } })
    support.fails(function()
      feature:share()
    end, "policy lru of cache.host is dynamic", "degree")
    assert.equal(support.rows_of(rows, { 3, 4 }), support.bytes(feature:gather({ 3, 4 })))
  end)

  it("topology has no GPU to list on a CPU", function()
    assert.same({ {}, "topology without a GPU" }, { ge.topology().cliques, tostring(ge.topology()) })
    support.fails(function()
      ge.topology({ 0 })
    end, "there is no cuda:0")
  end)
end)

describe("a handle", function()
  local function refused(handle, ...)
    support.fails(function()
      ge.attach(handle)
    end, ...)
  end

  it("is stale once its process has ended, or its file has been replaced", function()
    refused(share.worker("", 'io.write(ge.zeros("u8", 3):share())'), "stale", "has ended")
    local path = support.path("a.npy")
    ge.array("i32", { 1 }):save(path)
    local array = ge.load(path)
    local handle = array:share()
    ge.array("i32", { 2 }):save(path)
    refused(handle, "stale", "has changed")
    os.remove(path)
    refused(handle, "stale", path)
  end)

  it("is refused if it is damaged, foreign or newer", function()
    local handle = ge.zeros("u8", 3):share()
    refused(nil, "expected a handle", "nil")
    refused(handle:sub(1, -2), "expected a handle")
    refused(handle:sub(1, -33) .. ("0"):rep(32), "stale")
    refused(handle:gsub("^gengine%-1%-", "%0f"), "foreign", "another machine")
    refused(handle:gsub("^gengine%-1", "gengine-2"), "format 2", "upgrade")
    support.fails(function()
      ge.attach(handle, { devise = "cpu" })
    end, 'did you mean "device"')
  end)

  it("gives nothing to another user #plain", function()
    if support.succeeds("id -u") ~= "0\n" then
      return pending("needs root, to become another user")
    end
    local text = [[
      local ffi = require("ffi")
      ffi.cdef("int setuid(unsigned); int setgid(unsigned);")
      assert(ffi.C.setgid(65534) == 0 and ffi.C.setuid(65534) == 0)
      print(pcall(ge.attach, handle))]]
    support.contains(share.worker(ge.zeros("u8", 3):share(), text), "false\tprocess", "belongs to another user")
  end)
end)
