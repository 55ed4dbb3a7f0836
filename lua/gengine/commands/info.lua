local dataset = require("gengine.dataset")
local units = require("gengine.units")
local yaml = require("gengine.config.yaml")

---@type ge.Command
return {
  summary = "Describe a data set.",

  define = function(parser)
    parser:argument("folder", "A data set's folder, or the name of a generated graph."):argname("DIR")
  end,

  run = function(arguments)
    local data = dataset.new(arguments.folder)
    print(data)
    if data.graph.node_count > 0 then
      local degrees = data.graph:in_degrees()
      local least, most, none = units.count(degrees:min()), units.count(degrees:max()), units.count(degrees:eq(0):sum())
      print(("in-degrees: %s to %s, mean %.1f; %s nodes have none"):format(least, most, degrees:mean(), none))
    end
    if next(data.origin) then
      print("origin: " .. yaml.inline(data.origin))
    end
  end,
}
