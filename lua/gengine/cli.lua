-- The command line: parsing, and errors as one clear line.
local argparse = require("gengine.argparse")
local core = require("gengine.core")
local errors = require("gengine.errors")
local progress = require("gengine.progress")

local cli = {}

---@class ge.Command
---@field summary string
---@field define fun(parser: any) Adds the command's arguments.
---@field run fun(arguments: table): integer? Gives the exit code, by default 0.
---@field split? fun(words: string[]): string[], string[] The words to parse, and those to pass on as `rest`.

local COMMANDS = { "run", "simulate", "import", "fetch", "generate", "info", "bench" }
local EXIT_FAILURE, EXIT_USAGE, EXIT_INTERRUPTED = 1, 2, 130

---The frames of the user's code, innermost first.
---@return debuginfo[] frames
---@return boolean raised_by_engine
local function user_frames()
  local engine_functions, frames, raised_by_engine = {}, {}, nil
  for _, value in pairs(core) do
    engine_functions[value] = true
  end
  for level = 3, 200 do
    local info = debug.getinfo(level, "Slnf")
    if info and (info.what ~= "C" or engine_functions[info.func]) and info.source:sub(1, 7) ~= "package" then
      local is_engine = info.what == "C" or errors.is_internal(info)
      raised_by_engine = raised_by_engine == nil and is_engine or raised_by_engine or false
      frames[#frames + 1] = not is_engine and info or nil
    end
  end
  return frames, raised_by_engine or false
end

---An engine error gets the user's file and line. An error in the user's code, or below a call of theirs, gets a
---traceback.
---@param problem any
---@return string
function cli.describe(problem)
  local message = tostring(problem)
  local frames, raised_by_engine = user_frames()
  if message == "interrupted" or not frames[1] then
    return message
  elseif raised_by_engine then
    message = ("%s:%d: %s"):format(frames[1].short_src, frames[1].currentline, message)
  end
  local lines = { message, (frames[2] or not raised_by_engine) and "stack traceback:" or nil }
  for i = 1, lines[2] and math.min(#frames, 20) or 0 do
    local info = frames[i]
    local inside = info.what == "main" and "main chunk"
      or info.name and ("function '%s'"):format(info.name)
      or "a function"
    lines[#lines + 1] = ("\t%s:%d: in %s"):format(info.short_src, info.currentline, inside)
  end
  return table.concat(lines, "\n")
end

---@return any parser
---@return table<string, ge.Command>
local function new_parser()
  local parser = argparse("gengine", "A Lua-scriptable data engine for graph neural networks.")
  parser:command_target("command"):help_max_width(100):epilog("`gengine COMMAND --help` says more.")
  parser:flag("--version", "Show the version and exit."):action(function()
    print("gengine " .. core.version)
    os.exit(0)
  end)
  local commands = {}
  for _, name in ipairs(COMMANDS) do
    commands[name] = require("gengine.commands." .. name)
    commands[name].define(parser:command(name, commands[name].summary))
  end
  return parser, commands
end

---@param argv string[] With the program's name at 0.
---@return integer exit_code
function cli.main(argv)
  local parser, commands = new_parser()
  local words, command = { unpack(argv) }, commands[argv[1]]
  if not words[1] then
    io.stderr:write(parser:get_help(), "\n")
    return EXIT_USAGE
  end
  local rest
  if command and command.split then
    words, rest = command.split(words)
  end
  local parsed, arguments = parser:pparse(words)
  if not parsed then
    local help = command and ("gengine %s --help"):format(argv[1]) or "gengine --help"
    io.stderr:write(("gengine: %s (see %s)\n"):format(arguments:gsub("\n", ". "), help))
    return EXIT_USAGE
  end
  arguments.program, arguments.rest = argv[0], rest
  local ok, result = xpcall(commands[arguments.command].run, cli.describe, arguments)
  if ok then
    return result or 0
  end
  progress.clear()
  io.stderr:write("gengine: ", result, "\n")
  return result == "interrupted" and EXIT_INTERRUPTED or EXIT_FAILURE
end

return cli
