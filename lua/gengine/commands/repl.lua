local common = require("gengine.commands.common")
local config = require("gengine.config")
local observe = require("gengine.observe")

---@type ge.Command
return {
  summary = "Explore at a prompt. This is also what `gengine` alone does on a terminal.",

  define = function(parser)
    common.define_observers(parser)
    common.define_config(parser)
  end,

  run = function(arguments)
    config.set_ambient(common.read_config(arguments))
    observe.start(arguments)
    require("gengine.repl").run()
  end,
}
