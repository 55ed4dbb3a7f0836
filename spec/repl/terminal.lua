-- Drives a command through a real pseudo-terminal.
local core = require("gengine.core")
local ffi = require("ffi")
local support = require("spec.support.helpers")

-- Declared once, though busted loads this module for each file.
if not pcall(ffi.sizeof, "struct terminal_poll") then
  ffi.cdef([[
    struct terminal_poll { int descriptor; short events, happened; };
    int terminal_open(int flags) asm("posix_openpt");
    int terminal_unlock(int master) asm("unlockpt");
    const char *terminal_name(int master) asm("ptsname");
    int terminal_modes(int master, void *modes) asm("tcgetattr");
    int terminal_poll(struct terminal_poll *polled, unsigned long count, int milliseconds) asm("poll");
    long terminal_read(int master, void *bytes, size_t count) asm("read");
    long terminal_write(int master, const void *bytes, size_t count) asm("write");
    int terminal_close(int master) asm("close");
  ]])
end

local READ_WRITE, NOT_CONTROLLING, CLOSE_ON_EXEC, READABLE, CANONICAL = 2, 0x100, 0x80000, 1, 2
-- Only a failing spec waits this long.
local PATIENCE = 60

local Terminal = {}
Terminal.__index = Terminal

-- Reads what has been written, waiting a moment for it.
function Terminal:pump()
  local buffer = ffi.new("char[4096]")
  local is_ready = ffi.C.terminal_poll(ffi.new("struct terminal_poll", self.master, READABLE), 1, 2) > 0
  local count = is_ready and tonumber(ffi.C.terminal_read(self.master, buffer, 4096)) or 0
  self.screen = self.screen .. ffi.string(buffer, math.max(count, 0)):gsub("\r", "")
  self.has_ended = count < 0
end

function Terminal:await(what, has_happened)
  local start = core.now()
  while not has_happened() do
    assert(core.now() - start < PATIENCE and not self.has_ended, ("expected %s after:\n%s"):format(what, self.screen))
    self:pump()
  end
end

-- Waits for some text after what was last expected, and gives what came before it.
function Terminal:expect(text)
  local from, start, stop = self.seen + 1, nil, nil
  self:await(("%q"):format(text), function()
    start, stop = self.screen:find(text, from, true)
    return start
  end)
  self.seen = stop
  return self.screen:sub(from, start - 1)
end

function Terminal:press(keys)
  assert(ffi.C.terminal_write(self.master, keys, #keys) == #keys)
  return self
end

-- Types once the line editor is waiting for a key, as a person would.
function Terminal:type(keys)
  local modes = ffi.new("unsigned[32]")
  self:await("the editor to wait", function()
    assert(ffi.C.terminal_modes(self.master, modes) == 0)
    local is_raw = bit.band(modes[3], CANONICAL) == 0
    return is_raw and support.read(("/proc/%s/stat"):format(self.process)):match("%) (%a)") == "S"
  end)
  return self:press(keys)
end

-- Enters a line, and gives what is printed before the next prompt.
function Terminal:enter(keys)
  self:type(keys .. "\r"):expect("\n")
  self.seen = self.seen - 1
  return self:expect("\n> "):sub(2)
end

-- Waits for the command to end, and gives its exit code.
function Terminal:finish()
  self:await("the end", function()
    return self.has_ended
  end)
  return self:close()
end

-- Hangs up, which ends a command that is still running.
function Terminal:close()
  if self.pipe then
    ffi.C.terminal_close(self.master)
    self.code = tonumber(self.pipe:read("*a"))
    self.pipe:close()
    self.pipe = nil
  end
  return self.code
end

-- Starts gengine with some arguments, and some variables in its environment.
return function(arguments, environment)
  local master = ffi.C.terminal_open(READ_WRITE + NOT_CONTROLLING + CLOSE_ON_EXEC)
  assert(master >= 0 and ffi.C.terminal_unlock(master) == 0, "cannot open a pseudo-terminal")
  local device = ffi.string(ffi.C.terminal_name(master))
  local command = [[exec 4<>%s; sh -c 'echo $$ >&3; exec "$@" 3>&-' sh ]]
    .. "env TERM=xterm NO_COLOR=1 EDITRC=/dev/null XDG_STATE_HOME=%s %s setsid --ctty %s %s 3>&1 <&4 >&4 2>&4; echo $?"
  local pipe = assert(io.popen(command:format(device, support.path(""), environment or "", support.program, arguments)))
  return setmetatable({ master = master, pipe = pipe, process = pipe:read("*l"), screen = "", seen = 0 }, Terminal)
end
