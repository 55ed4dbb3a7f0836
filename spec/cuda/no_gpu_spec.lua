-- `make test` hides any real GPU from these.
local ge = require("gengine")
local support = require("spec.support.helpers")

local function script(text)
  return support.file("script.lua", 'local ge = require("gengine")\n' .. text)
end

describe("without a GPU", function()
  it("device auto falls back with one line of notice", function()
    local path = script('local data = ge.dataset("demo") print(ge.loader(data).device, ge.nn.sage(data).device)')
    local output, notices = support.succeeds("gengine run " .. path)
    assert.equal("cpu\tcpu\n", output)
    assert.matches("^gengine: device: auto chose the CPU: [^\n]+\n$", notices)
  end)

  it("device cuda and the GPU's sampling modes are errors that give the reason", function()
    local data = support.random_dataset(10, 20)
    local _, reason = pcall(require("gengine.core").gpu_start)
    support.fails(function()
      ge.loader(data, { device = "cuda" })
    end, "cannot use device cuda", reason)
    support.fails(function()
      ge.sampler(data.graph, { mode = "uva" })
    end, "sampler.mode uva needs a GPU", reason)
    support.fails(function()
      ge.loader(data, { sampler = { mode = "gpu" } })
    end, "sampler.mode gpu needs a GPU")
  end)

  it("a pinned graph refuses a new format, and its clone does not", function()
    local graph = support.graph("0>1 1>2"):create_formats({ "out" }):pin()
    assert.same({ 1 }, graph:neighbors(0, "out"):totable())
    for _, make in ipairs({ graph.find_edges, graph.create_formats }) do
      support.fails(function()
        make(graph, make == graph.find_edges and { 0 } or nil)
      end, 'create_formats{"coo"} before pin()')
    end
    assert.is_false(graph:clone():is_pinned())
    assert.same({ 1 }, graph:clone():find_edges({ 1 }):totable())
    assert.same({ 1 }, graph:unpin():find_edges({ 1 }):totable())
  end)

  it("#plain pin locks pages, and a refusal names the limit", function()
    local path = script([[
      local function locked() return tonumber(io.open("/proc/self/status"):read("*a"):match("VmLck:%s*(%d+)")) end
      local array = ge.zeros("u8", 32768):pin()
      print(locked() >= 32, array:unpin():is_pinned(), locked())
      print(pcall(array.pin, ge.zeros("u8", 2 ^ 20)))]])
    -- Root may lock any amount, until it gives that right up.
    local as_anybody = "$([ $(id -u) != 0 ] || echo setpriv --bounding-set=-ipc_lock)"
    local output = support.succeeds(("ulimit -l 64 && %s gengine run %s"):format(as_anybody, path))
    support.contains(output, "true\tfalse\t0\n", "cannot pin 1048576 bytes", "limit is 65536 bytes", "ulimit -l")
  end)

  it("gengine doctor reports the build and the machine", function()
    local output = support.succeeds("gengine doctor")
    support.contains(
      output,
      "gengine " .. ge.version,
      "CPU path",
      "not usable: ",
      "locked memory",
      "huge pages",
      "io_uring"
    )
  end)
end)
