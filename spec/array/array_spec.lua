local ge = require("gengine")
local support = require("spec.support.helpers")
local fails = support.fails

local DTYPES = { "u8", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "bool" }

describe("an array", function()
  it("holds nested lists of every type, counted from 0", function()
    for _, dtype in ipairs(DTYPES) do
      local a = ge.array(dtype, { { 1, 0, 1 }, { 0, 0, 1 } })
      assert.same({ { 2, 3 }, dtype, "cpu", 2 }, { a.shape, a.dtype, a.device, #a })
      assert.same({ { 1, 0, 1 }, { 0, 0, 1 } }, a:totable())
      assert.same({ "number", 1 }, { type(a[1][2]), a[1][2] })
    end
  end)

  it("may be empty", function()
    assert.same(
      { {}, 0, { 0, 3 } },
      { ge.array("i32", {}):totable(), ge.zeros("f32", { 0 }):sum(), ge.zeros("u8", { 0, 3 }).shape }
    )
    fails(function()
      ge.zeros("f32", { 0 }):max()
    end, "at least one element")
  end)

  it("refuses wrong types, shapes and values by name", function()
    fails(function()
      ge.zeros("float", { 1 })
    end, '"float"', "f32")
    fails(function()
      ge.zeros("f32", { -1 })
    end, "-1")
    fails(function()
      ge.zeros("f32", { 1.5 })
    end, "1.5")
    fails(function()
      ge.zeros("f64", { 2 ^ 30, 2 ^ 20 })
    end, "out of memory")
    fails(function()
      ge.zeros("f64", { 2 ^ 50, 2 ^ 50 })
    end, "out of memory")
    fails(function()
      ge.array("i32", { { 1, 2 }, { 3 } })
    end, "one length")
    fails(function()
      ge.array("i32", { 1.5 })
    end, "1.5", "i32")
    fails(function()
      ge.array("u8", { 256 })
    end, "256", "0 to 255")
    fails(function()
      ge.array("i32", { [0] = 1, 2 })
    end, "counted from 1")
    fails(function()
      ge.array("f32", { "1" })
    end, '"1"')
    fails(function()
      return ge.zeros("f32", { 2 }).shap
    end, '"shape"')
    fails(function()
      ge.zeros("f32", { 2 }).sum()
    end, "colon")
    fails(function()
      ge.zeros("f32", { 2 }):to("tpu")
    end, '"tpu"')
  end)

  it("does arithmetic with numbers and with arrays", function()
    local a = ge.array("i32", { 1, 2, 3 })
    assert.same({ 2, 4, 6 }, (a + a):totable())
    assert.same({ 9, 8, 7 }, (10 - a):totable())
    assert.same({ -1, -2, -3 }, (-a):totable())
    assert.same({ 0.5, 1, 1.5 }, (a / 2):totable())
    assert.same(
      { "i32", "f64", "f64", "f32" },
      { (a * 2).dtype, (a * 0.5).dtype, (a / a).dtype, (a + a:astype("f32")).dtype }
    )
    assert.same(
      { { 0, 1, 0 }, { 1, 0, 0 }, { 0, 0, 1 } },
      { a:eq(2):totable(), a:lt(2):totable(), a:gt(2.5):totable() }
    )
    assert.equal(1, ge.array("f32", { 0.1 }):eq(0.1):sum())
    fails(function()
      return a + ge.zeros("i32", { 2 })
    end, "i32[3]", "i32[2]")
  end)

  it("never wraps an integer", function()
    fails(function()
      return ge.array("i32", { 2 ^ 31 - 1 }) + 1
    end, "2147483648")
    fails(function()
      return ge.array("i64", { 2 ^ 53 }) * 2 ^ 20
    end, "does not fit")
    fails(function()
      ge.array("i64", { 2 ^ 31 }):astype("i32")
    end, "2147483648")
    fails(function()
      ge.array("f32", { 0 / 0 }):astype("i32")
    end, "does not fit")
    assert.equal(510, ge.array("u8", { 255, 255 }):sum())
  end)

  it("reduces as a whole or along an axis", function()
    local a = ge.array("f32", { { 1, 5, 3 }, { 4, 2, 6 } })
    assert.same({ 21, 1, 6, 3.5, 5 }, { a:sum(), a:min(), a:max(), a:mean(), a:argmax() })
    assert.same(
      { { 5, 7, 9 }, { 1, 2 }, { 1, 2 }, { 3, 4 } },
      { a:sum(0):totable(), a:min(1):totable(), a:argmax(-1):totable(), a:mean(1):totable() }
    )
    local largest = ge.array("f64", { 1, 0 / 0, 2 }):max()
    assert.is_true(largest ~= largest)
    fails(function()
      a:sum(2)
    end, "axis 2")
  end)

  it("sorts stably", function()
    math.randomseed(1)
    for _, dtype in ipairs({ "i64", "f32" }) do
      for _, descending in ipairs({ false, true }) do
        local values, order = {}, support.range(3000)
        for i = 1, #order do
          values[i] = math.random(-500, 500) * 4096
        end
        table.sort(order, function(a, b)
          local x, y = values[a + 1], values[b + 1]
          return x == y and a < b or x ~= y and (x < y) ~= descending
        end)
        assert.same(order, ge.array(dtype, values):argsort({ descending = descending }):totable())
      end
    end
    assert.same({ 2, 1, 0 }, ge.array("f64", { 0 / 0, 1, -1 / 0 }):argsort():totable())
  end)

  it("takes, slices and counts", function()
    local a = ge.array("i16", { { 1, 2 }, { 3, 4 }, { 5, 6 } })
    assert.same({ { 5, 6 }, { 1, 2 }, { 5, 6 } }, a:take({ 2, 0, 2 }):totable())
    assert.same({ { 3, 4 } }, a:take(ge.array("bool", { false, true, false })):totable())
    assert.same({ { 3, 4 } }, a:slice(1, 2):totable())
    assert.same({ 1, 0, 2, 0 }, ge.array("i32", { 2, 0, 2 }):bincount(4):totable())
    assert.same({ 1, 3 }, ge.array("f32", { 0, 2, 0, -1 }):nonzero():totable())
    fails(function()
      a:take({ 3 })
    end, "row 3", "0 to 2")
    fails(function()
      a:take(ge.array("i64", { 2 ^ 32 }))
    end, "4294967296")
    fails(function()
      a:take(ge.array("f32", { 1 }))
    end, "integers", "f32[1]")
    fails(function()
      a:take({ true, false })
    end, "mask of 3")
    fails(function()
      a:slice(2, 4)
    end, "stop 4")
    fails(function()
      ge.array("i32", { -1 }):bincount()
    end, "-1")
  end)

  it("shares memory with a slice, and not with a clone", function()
    local a = ge.array("i32", { 1, 2, 3 })
    local slice, clone = a:slice(1), a:clone()
    a[1] = 7
    assert.same({ 7, 2, false, true }, { slice[0], clone[1], a:equal(clone), a:equal(a:astype("f64")) })
  end)

  it("rounds to 16-bit floats as IEEE 754 does, and widens every one exactly", function()
    assert.same(
      { 2048, 2052, 65504, 1 / 0, 2 ^ -24, 0 },
      ge.array("f16", { 2049, 2051, 65519, 65520, 2 ^ -24, 2 ^ -25 }):totable()
    )
    assert.same({ 2050 }, ge.array("f16", { 2049 + 2 ^ -20 }):totable())
    assert.same({ 256, 260 }, ge.array("bf16", { 257, 259 }):totable())
    for _, dtype in ipairs({ "f16", "bf16" }) do
      local all = ge.zeros(dtype, { 65536 })
      local bits, value = all:view({ raw = true }), all:view()
      for i = 0, 65535 do
        bits[i] = i
      end
      local wide = all:astype("f32"):view()
      for i = 0, 65535 do
        assert(wide[i] == value[i] or (wide[i] ~= wide[i] and value[i] ~= value[i]))
      end
      assert.is_true(wide:astype(dtype):equal(all))
    end
  end)

  it("prints abridged", function()
    assert.equal("i32[100] [ 0  1  2 ... 97 98 99]", tostring(ge.array("i32", support.range(100))))
    assert.equal("f32[2, 2]\n[[1.  2.5]\n [3.  4. ]]", tostring(ge.array("f32", { { 1, 2.5 }, { 3, 4 } })))
  end)
end)

describe("a view", function()
  it("checks every index and value, in a hot loop too", function()
    local view = ge.zeros("i32", { 1000 }):view()
    for _, index in ipairs({ -1, 1000, 0.5, 2 ^ 32, 0 / 0, 1 / 0 }) do
      fails(function()
        for i = 0, 1000 do
          view[i < 1000 and i or index] = 1
        end
      end, "outside the view", "0 to 999")
      fails(function()
        return view[index]
      end, "outside the view")
    end
    fails(function()
      return view[nil]
    end, "index nil")
    for _, value in ipairs({ 2 ^ 31, 0.5, "1", true }) do
      fails(function()
        view[0] = value
      end, "cannot store", "i32")
    end
    assert.same({ 1000, 1000 }, { #view, view:sum() })
  end)

  it("reads any NaN as a plain NaN, which LuaJIT would take for a pointer", function()
    for _, dtype in ipairs({ "f32", "f64" }) do
      local array = ge.array(dtype, { 0, -1 / 0 })
      require("ffi").fill(require("gengine.core").memory(array), #support.bytes(array) / 2, 255)
      assert.same({ "number", "nan", -1 / 0 }, { type(array[0]), tostring(array[0]), array[1] })
    end
  end)

  it("keeps its array alive", function()
    local view = (ge.zeros("f64", { 2 ^ 20 }) + 3):view()
    support.collect()
    assert.equal(3, view[2 ^ 20 - 1])
  end)

  it("gives plain numbers, and boxes an i64 only on request", function()
    local a = ge.array("i64", { 2, 2 ^ 53 }) + ge.array("i64", { 0, 1 })
    assert.equal(2.5, 5 / a:view()[0])
    fails(function()
      return a:view()[1]
    end, "9007199254740993", "a:view{raw=true}")
    fails(function()
      a:totable()
    end, "raw=true")
    assert.equal("9007199254740993LL", tostring(a:view({ raw = true })[1]))
  end)
end)

describe("write_csv", function()
  it("writes integers exactly, and keeps text as text", function()
    local path = support.path("out.csv")
    local ids = ge.array("i64", { 2 ^ 53, 1 }) + 1
    ge.write_csv(path, { id = ids, name = { "=1+1", 'a,"b"' }, score = { 0.1, -2 } }, { "name", "id", "score" })
    assert.equal('name,id,score\n\'=1+1,9007199254740993,0.1\n"a,""b""",2,-2\n', support.read(path))
    fails(function()
      ge.write_csv(path, { a = { 1 }, b = { 1, 2 } })
    end, "2 rows")
  end)
end)
