local core = require("gengine.core")
local ge = require("gengine")
local support = require("spec.support.helpers")
local fails = support.fails

local function npy(descr, shape, data, column_major)
  local header = ("{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n"):format(
    descr,
    column_major and "True" or "False",
    shape
  )
  return support.file("a.npy", "\147NUMPY\1\0" .. string.char(#header, 0) .. header .. data)
end

describe("a .npy file", function()
  it("keeps every type to the bit, and loads read-only", function()
    math.randomseed(2)
    for dtype in ("u8 i8 i16 i32 i64 f16 bf16 f32 f64 bool"):gmatch("%S+") do
      for _, shape in ipairs({ { 5 }, { 3, 2, 4 }, { 0, 3 } }) do
        local array, path = support.noise(dtype, shape), support.path("a.npy")
        array:save(path)
        local loaded = ge.load(path)
        assert.same({ dtype, shape, support.bytes(array) }, { loaded.dtype, loaded.shape, support.bytes(loaded) })
        fails(function()
          loaded:view()[0] = 0
        end, "clone()")
      end
    end
  end)

  it("is read in any order, endianness and alignment", function()
    assert.same({ { 1, 2 }, { 3, 4 }, { 5, 6 } }, ge.load(npy("'|u1'", "(3, 2)", "\1\3\5\2\4\6", true)):totable())
    assert.same({ 258, -2 }, ge.load(npy("'>i2'", "(2L,)", "\1\2\255\254")):totable())
    assert.same({ 2 ^ 32 - 1 }, ge.load(npy("'<u4'", "(1,)", "\255\255\255\255")):totable())
    assert.same({ 1 }, ge.load(npy("'<f8'", "()", "\0\0\0\0\0\0\240\63")):totable())
  end)

  it("is refused with its name and the cause", function()
    for cause, path in pairs({
      ["cut short"] = npy("'<f4'", "(3,)", "12345678"),
      ["pickled"] = npy("'|O'", "(1,)", "x"),
      ["'<c8'"] = npy("'<c8'", "(1,)", "12345678"),
      ["named fields"] = npy("[('a', '<f4')]", "(1,)", "1234"),
      ["does not fit i64"] = npy("'<u8'", "(1,)", ("\255"):rep(8)),
      ["damaged"] = npy("'<f4'", "(-1,)", ""),
      ["too large"] = npy("'<f4'", "(99999999999999999, 99999999999999999)", ""),
      ["zip archive"] = support.file("a.npy", "PK\3\4"),
      ["expected a .npy file"] = support.file("a.npy", "0,1\n1,2\n2,3\n3,4\n"),
      ["is empty"] = support.file("a.npy", ""),
      ["No such file"] = support.path("a.npy"),
    }) do
      fails(function()
        ge.load(path)
      end, path, cause)
    end
  end)

  it("loads or is refused, whatever byte of it is damaged or missing", function()
    math.randomseed(3)
    local path, refused = support.path("a.npy"), 0
    ge.zeros("f32", { 2, 3 }):save(path)
    local whole = support.read(path)
    for at = 1, #whole do
      support.write(path, whole:sub(1, at - 1))
      fails(function()
        ge.load(path)
      end, path)
      support.write(path, whole:sub(1, at - 1) .. string.char(math.random(0, 255)) .. whole:sub(at + 1))
      refused = refused + (pcall(function()
        ge.load(path):sum()
      end) and 0 or 1)
    end
    assert.is_true(refused > 50)
  end)

  it("can be saved over while it is mapped", function()
    local path = support.path("a.npy")
    ge.array("i32", { 1, 2, 3 }):save(path)
    local first = ge.load(path)
    first:slice(1):save(path)
    assert.same({ { 1, 2, 3 }, { 2, 3 } }, { first:totable(), ge.load(path):totable() })
    fails(function()
      first:save(path .. "/b.npy")
    end, "cannot write", "b.npy")
  end)

  it("from NumPy's own tests loads, but for the pickle", function()
    local folder, loaded, refused = support.data("numpy", pending), 0, 0
    for path in support.succeeds("ls " .. support.quote(folder) .. "/*.npy"):gmatch("[^\n]+") do
      local ok, result = pcall(ge.load, path)
      loaded = loaded + (ok and result.dtype == "f64" and 1 or 0)
      refused = refused + (not ok and result:find("pickled") and 1 or 0)
    end
    assert.same({ 2, 1 }, { loaded, refused })
  end)

  it("opens in NumPy #plain", function()
    if select(2, support.shell("/usr/bin/python3 -c 'import numpy'")) ~= 0 then
      return pending("needs NumPy")
    end
    local folder = support.path("arrays")
    core.make_folder(folder)
    for dtype in ("u8 i8 i16 i32 i64 f16 bf16 f32 f64 bool"):gmatch("%S+") do
      ge.array(dtype, { { 1, 0, 1 }, { 0, 0, 1 } }):save(("%s/%s.npy"):format(folder, dtype))
    end
    local script = "import numpy, glob\nall = [numpy.load(p) for p in glob.glob('*.npy')]\n"
      .. "print(len(all), sum(a.tolist() == [[1, 0, 1], [0, 0, 1]] for a in all), {a.shape for a in all})"
    assert.equal(
      "10 9 {(2, 3)}\n",
      (support.succeeds(("cd %s; /usr/bin/python3 -c %s"):format(folder, support.quote(script))))
    )
  end)
end)
