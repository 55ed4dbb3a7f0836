-- The public API. Every other module is private.
local core = require("gengine.core")
local dataset = require("gengine.dataset")
local make = require("gengine.array.make")
local trace = require("gengine.lab.trace")

require("gengine.array")
require("gengine.pinning")

-- The two kernel tables give the same bytes, so this only serves to test and to compare them.
core.cpu_path(os.getenv("GENGINE_CPU"))

---@class ge
local ge = {
  ---@type string
  version = core.version,
  ---@type fun(): number
  now = core.now,
  array = make.array,
  zeros = make.zeros,
  load = make.load,
  config = require("gengine.config").current,
  graph = require("gengine.graph").new,
  sampler = require("gengine.sampler").new,
  feature = require("gengine.feature").new,
  dataset = dataset.new,
  generate = dataset.generate,
  loader = require("gengine.loader").new,
  nn = { sage = require("gengine.nn.sage"), adam = require("gengine.nn.adam") },
  heap = require("gengine.heap"),
  simulate = require("gengine.lab.simulate"),
  record_trace = trace.record,
  load_trace = trace.load,
  progress = require("gengine.progress").wrap,
  write_csv = require("gengine.csv"),
}

return ge
