local open_terminal = require("spec.repl.terminal")
local support = require("spec.support.helpers")

local UP, CONTROL_A, CONTROL_C, CONTROL_D, CONTROL_R = "\27[A", "\1", "\3", "\4", "\18"

describe("the REPL on a terminal #slow", function()
  local opened = {}

  local function start(arguments, environment)
    local terminal = open_terminal(arguments or "repl device=cpu", environment)
    opened[#opened + 1] = terminal
    terminal.greeting = terminal:expect("\n> ")
    return terminal
  end

  after_each(function()
    while opened[1] do
      table.remove(opened):close()
    end
  end)

  it("is what gengine alone starts, and Ctrl-D leaves it", function()
    local terminal = start("")
    support.contains(terminal.greeting, "help()")
    assert.equal("42", terminal:enter("6 * 7"))
    assert.equal(0, terminal:type(CONTROL_D):finish())
  end)

  it("edits a line", function()
    assert.equal("123", start():enter("2x\127" .. "3" .. CONTROL_A .. "1"))
  end)

  it("completes globals, fields and the methods of userdata", function()
    local terminal = start()
    assert.equal("7", terminal:enter("tonu\t('7')"))
    assert.equal("10000", terminal:enter("dat\t.gra\t.node_c\t"))
    assert.equal("64", terminal:enter("cfg.loa\t.batch_\t"))
    terminal:enter("a = ge.array('i32', {3, 9}); b = ge.loader(data, cfg):batch(1, 1)")
    assert.equal("1", terminal:enter("a:argma\t()"))
    assert.equal("64", terminal:enter("b.blocks[2].dst\t"))
  end)

  it("lists the choices when there are several, and offers only methods after a colon", function()
    local terminal = start()
    terminal:type("data.graph:\t"):expect("\n")
    local choices = terminal:expect("> data.graph:")
    support.contains(choices, "in_degrees", "neighbors")
    assert.is_nil(choices:find("node_count"))
    assert.equal("true", terminal:enter("in_d\t() ~= nil"))
  end)

  it("recalls and searches its history, in a later run too", function()
    local state = "XDG_STATE_HOME=" .. support.path("state")
    local first = start(nil, state)
    first:enter("('needle'):upper()")
    first:enter("count = (count or 0) + 1 return count")
    assert.equal("2", first:enter(UP))
    first:type(CONTROL_D):finish()
    local second = start(nil, state)
    assert.equal("1", second:enter(UP))
    second:type(CONTROL_R .. "needl"):expect("upper()")
    second:type("\r"):expect("\nNEEDLE\n")
  end)

  it("says so once when the history cannot be saved", function()
    local terminal = start(nil, "XDG_STATE_HOME=" .. support.file("file", ""))
    support.contains(terminal:enter("1"), "history is not saved")
    assert.equal("2", terminal:enter("2"))
  end)

  it("reads on until a statement is whole", function()
    local terminal = start()
    terminal:type("local function twice(n)\r"):expect("\n>> ")
    terminal:type("return 2 * n\r"):expect("\n>> ")
    terminal:enter("end")
    assert.equal("8", terminal:enter("twice(4)"))
  end)

  it("drops what is being typed at Ctrl-C, however often", function()
    local terminal = start()
    terminal:type("for i = 1, 3 do\r"):expect("\n>> ")
    terminal:type("error("):expect("error(")
    for _ = 1, 3 do
      terminal:type(CONTROL_C):expect("\n> ")
    end
    assert.equal("32", terminal:enter("#ge.loader(data, cfg):epoch(1)().node.x[0]"))
  end)

  it("interrupts an epoch at Ctrl-C, and the loader then gives a whole one", function()
    local terminal = start()
    terminal:enter("loader = ge.loader(data, cfg)")
    for _ = 1, 2 do
      terminal:type("for e = 1, 1e9 do for _ in loader:epoch(e) do end if e == 1 then print(6 * 7) end end\r")
      terminal:expect("\n42\n")
      terminal:press(CONTROL_C):expect("interrupted\n> ")
    end
    assert.equal("32", terminal:enter("n = 0 for _ in loader:epoch(1) do n = n + 1 end return n"))
  end)

  it("interrupts an interpreted loop, and exits at the second Ctrl-C in a compiled one", function()
    local terminal = start()
    terminal:type("jit.off() print(6 * 7) while true do end\r"):expect("\n42\n")
    terminal:press(CONTROL_C):expect("interrupted\n> ")
    -- The loop speaks from compiled code, and by a call that does not leave it.
    terminal:enter("ffi = require 'ffi' ffi.cdef 'int puts(const char *);' jit.on()")
    terminal:type("for i = 1, 1e18 do ffi.C.puts('') end\r")
    terminal:expect(("\n"):rep(2000))
    terminal:await("the exit", function()
      return terminal.has_ended or not terminal:press(CONTROL_C)
    end)
    assert.equal(130, terminal:finish())
  end)

  it("uses colour, but not under NO_COLOR", function()
    support.contains(start(nil, "NO_COLOR="):enter("error('x')"), "\27[31m")
    assert.is_nil(start():enter("help() error('x')"):find("\27", 1, true))
  end)
end)
