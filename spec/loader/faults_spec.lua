local ffi = require("ffi")
local ge = require("gengine")
local support = require("spec.support.helpers")
local fails = support.fails

ffi.cdef("int ge_interrupt(void);")

math.randomseed(40)
local data = support.random_dataset(60, 400)

local function count(iterator)
  local batches = 0
  for _ in iterator do
    batches = batches + 1
  end
  return batches
end

-- Saves the data set with one element of a graph file changed.
local function damaged(name, at, value)
  local folder = support.path("data")
  data:save(folder)
  local array = ge.load(("%s/graph/%s.npy"):format(folder, name)):clone()
  array[at] = value
  array:save(("%s/graph/%s.npy"):format(folder, name))
  return ge.dataset(folder)
end

describe("a loader in trouble", function()
  it("reports a damaged graph, and never crashes", function()
    local options = { sampler = { fanouts = { -1 }, edge_ids = true }, loader = { shuffle = false, batch_size = 1 } }
    for _, case in ipairs({
      { "indices", 0, 60 },
      { "indices", 0, -1 },
      { "indptr", 1, 2 ^ 40 },
      { "indptr", 1, -5 },
      { "edge_ids", 0, 400 },
    }) do
      support.on_each_cpu_path(function()
        local broken = damaged(unpack(case))
        local loader = ge.loader(broken, options, { seeds = { 30, 0 } })
        for _ = 1, 2 do
          local step = loader:epoch(1)
          assert.equal(30, step().seeds[0])
          fails(step, "damaged", case[1])
          fails(step, "ended with an error")
        end
        fails(function()
          broken.graph:find_edges({ 0 })
        end, "damaged")
      end)
    end
  end)

  it("stops at an interrupt, and then starts clean", function()
    local loader = ge.loader(data, { loader = { batch_size = 2 }, cache = { host = { size = "20%", policy = "lru" } } })
    local step = loader:epoch(1)
    step()
    ffi.C.ge_interrupt()
    fails(step, "interrupted")
    assert.equal(#loader, count(loader:epoch(1)))
  end)
end)
