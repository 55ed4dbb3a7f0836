local core = require("gengine.core")
local ge = require("gengine")
local support = require("spec.support.helpers")

-- Small whole numbers and degrees of 0, 1, 2 and 4 keep every sum exact, in any order.
local function matrix(rows, columns, zero_share)
  local made = ge.zeros("f32", { rows, columns })
  local values = made:view()
  for i = 0, #values - 1 do
    values[i] = math.random() < (zero_share or 0) and 0 or math.random(-3, 3)
  end
  return made
end

local function block(dst_count, source_count)
  local indptr, indices = { 0 }, {}
  for dst = 1, dst_count do
    for _ = 1, ({ 0, 1, 2, 4 })[math.random(4)] do
      indices[#indices + 1] = math.random(0, source_count - 1)
    end
    indptr[dst + 1] = #indices
  end
  return ge.array("i32", indptr), ge.array("i32", indices)
end

local scratch = core.scratch()

-- Calls `visit` on each term of the layer's output.
local function each_term(case, visit)
  local inputs, outputs = unpack(case.root.shape)
  local indptr, weights = case.indptr:view(), { case.root:view(), case.neighbor:view() }
  local function connect(source, dst, share, kind)
    for i = 0, inputs - 1 do
      for k = 0, outputs - 1 do
        visit(source * inputs + i, dst * outputs + k, share, weights[kind][i * outputs + k], kind, i * outputs + k)
      end
    end
  end
  for dst = 0, #indptr - 2 do
    connect(dst, dst, 1, 1)
    for edge = indptr[dst], indptr[dst + 1] - 1 do
      connect(case.indices[edge], dst, 1 / (indptr[dst + 1] - indptr[dst]), 2)
    end
  end
end

local function plain_output(case)
  local out = ge.zeros("f32", case.gradient.shape)
  local x, y, bias = case.sources:view(), out:view(), case.bias:view()
  each_term(case, function(from, to, share, weight)
    y[to] = y[to] + share * x[from] * weight
  end)
  for i = 0, #y - 1 do
    y[i] = y[i] + bias[i % #bias]
  end
  return out
end

-- The gradients of the three weights, and that of the sources, which a dropout of one half gave.
local function plain_gradients(case, gradient)
  local results = { case.root * 0, case.root * 0, case.bias * 0, case.sources * 0 }
  local slopes, bias, back = { results[1]:view(), results[2]:view() }, results[3]:view(), results[4]:view()
  local x, g = case.sources:view(), gradient:view()
  each_term(case, function(from, to, share, weight, kind, at)
    slopes[kind][at] = slopes[kind][at] + share * x[from] * g[to]
    back[from] = back[from] + (x[from] == 0 and 0 or 2 * share * g[to] * weight)
  end)
  for i = 0, #g - 1 do
    bias[i % #bias] = bias[i % #bias] + g[i]
  end
  return results
end

local function marks_of(values)
  local rows, columns = unpack(values.shape)
  local marks = ge.zeros("u8", { rows, math.ceil(columns / 8) })
  local mark, value = marks:view(), values:view()
  for i = 0, #value - 1 do
    local at = math.floor(i / columns) * marks.shape[2] + math.floor(i % columns / 8)
    mark[at] = mark[at] + (value[i] ~= 0 and 2 ^ (i % columns % 8) or 0)
  end
  return marks
end

local function new_case(dst_count, inputs, outputs, zero_share)
  local case = { root = matrix(inputs, outputs), neighbor = matrix(inputs, outputs), bias = matrix(1, outputs) }
  case.sources, case.gradient = matrix(2 * dst_count + 1, inputs), matrix(dst_count, outputs, zero_share)
  case.indptr, case.indices = block(dst_count, #case.sources)
  return case
end

-- Every result starts with other contents, and any scratch memory has been used before.
local function forward(case, dropout)
  local made = { own = case.sources:slice(0, #case.gradient), out = matrix(unpack(case.gradient.shape)) }
  made.means, made.marks = matrix(unpack(made.own.shape)), case.marks or marks_of(made.out)
  local activation = dropout and { made.marks, dropout, 0, "dropout", 1, 1, 1 } or {}
  local root, neighbor, bias, indptr, indices = case.root, case.neighbor, case.bias, case.indptr, case.indices
  local own, means = made.own, made.means
  core.layer_forward(root, neighbor, bias, case.sources, indptr, indices, own, means, made.out, unpack(activation))
  return made
end

local function gradients(case)
  local made, root, neighbor, bias = forward(case), case.root:clone(), case.root:clone(), case.bias:clone()
  core.layer_gradients(root, neighbor, bias, made.own, made.means, case.gradient, scratch)
  return { root, neighbor, bias }
end

-- The gradients of the weights below, and what is left in the place of the sources.
local function backward(case, below, is_first)
  local made, sources = forward(below), case.sources:clone()
  local root, neighbor, bias = below.root:clone(), below.root:clone(), below.bias:clone()
  -- stylua: ignore
  core.layer_backward(
    case.root, case.neighbor, case.bias, sources, case.indptr, case.indices, case.gradient, scratch,
    root, neighbor, bias, made.own, made.means, case.marks or marks_of(sources), 0.5, is_first
  )
  return { root, neighbor, bias, sources }
end

-- What dropout multiplies each output by.
local function factors(rows, columns, dropout)
  local case = new_case(rows, 1, columns)
  case.sources, case.bias = case.sources * 0, case.bias * 0 + 1
  return forward(case, dropout).out
end

-- Destinations, inputs and outputs, at the ends of tiles, strips and panels.
local SHAPES = { { 0, 3, 2 }, { 1, 1, 1 }, { 1100, 5, 3 }, { 65, 100, 47 }, { 9, 300, 65 }, { 64, 33, 300 } }
for inputs = 4, 76, 8 do
  SHAPES[#SHAPES + 1] = { 7, inputs, 9 }
end

local function expect_equal(expected, results, shape)
  for i, result in ipairs(results) do
    assert(result:equal(expected[i]), ("result %d for %s"):format(i, table.concat(shape, " x ")))
  end
end

describe("a layer", function()
  before_each(function()
    math.randomseed(7)
  end)

  it("gives the output and the gradients that plain loops do #slow", function()
    for number, shape in ipairs(SHAPES) do
      local case = new_case(shape[1], shape[2], shape[3], number % 2 * 0.75)
      local below = new_case(#case.sources, 3, shape[2])
      local out, slopes = plain_output(case), plain_gradients(case, case.gradient)
      local under = plain_gradients(below, slopes[4])
      support.on_each_cpu_path(function()
        expect_equal({ out }, { forward(case).out }, shape)
        expect_equal(slopes, gradients(case), shape)
        expect_equal({ under[1], under[2], under[3], slopes[4] }, backward(case, below, false), shape)
        expect_equal({ under[1], under[2], under[3], case.sources }, backward(case, below, true), shape)
      end)
    end
  end)

  it("activates and marks the outputs that dropout keeps #slow", function()
    for _, shape in ipairs(SHAPES) do
      local case = new_case(unpack(shape))
      local out = plain_output(case)
      for _, dropout in ipairs({ 0, 0.25, 0.5, 0.75, 0.999 }) do
        core.cpu_path("portable")
        local expected = factors(shape[1], shape[3], dropout)
        local value, plain = expected:view(), out:view()
        for i = 0, #value - 1 do
          value[i] = value[i] * math.max(plain[i], 0)
        end
        support.on_each_cpu_path(function()
          local made = forward(case, dropout)
          expect_equal({ expected, marks_of(expected) }, { made.out, made.marks }, shape)
        end)
      end
    end
  end)

  it("does not skip a NaN among the zeros of a gradient", function()
    local case, below = new_case(70, 3, 20, 1), new_case(141, 2, 3)
    case.sources = case.sources * 0 + 1
    case.gradient:view()[66 * 20 + 9] = 0 / 0
    support.on_each_cpu_path(function()
      local results, under = gradients(case), backward(case, below, false)
      for array, at in pairs({ [results[1]] = 9, [results[3]] = 9, [under[3]] = 0, [under[4]] = 66 * 3 }) do
        assert.are_not.equal(array:view()[at], array:view()[at])
      end
      assert.equal(0, results[3]:view()[8])
    end)
  end)

  it("passes a NaN on to the kept outputs of its row, and to no other", function()
    local case = new_case(3, 105, 21)
    case.indptr, case.indices = ge.zeros("i32", 4), ge.zeros("i32", 0)
    case.sources:view()[105 + 7] = 0 / 0
    support.on_each_cpu_path(function()
      local made, kept = forward(case, 0.5), factors(3, 21, 0.5):view()
      local values = made.out:view()
      for i = 0, #values - 1 do
        assert.equal(i >= 21 and i < 42 and kept[i] > 0, values[i] ~= values[i])
      end
      assert.is_true(made.marks:equal(marks_of(made.out)))
    end)
  end)

  it("drops the stated share of each column, with no row like another, and keeps the mean #slow", function()
    for _, dropout in ipairs({ 0.25, 0.5, 0.6 }) do
      local values, seen = factors(4000, 101, dropout), {}
      assert.near(1, values:mean(), 0.01)
      local dropped = values:eq(0):astype("f32")
      assert.near(dropout, dropped:mean(1):mean(), 0.005)
      assert.is_true(dropped:mean(0):min() > dropout - 0.04 and dropped:mean(0):max() < dropout + 0.04)
      for _, row in ipairs(marks_of(values):totable()) do
        assert.is_nil(seen[table.concat(row, " ")])
        seen[table.concat(row, " ")] = true
      end
    end
  end)

  it("refuses a block, a weight or marks that do not fit", function()
    for key, wrong in pairs({
      indices = { ge.zeros("i32", 1), "does not fit" },
      indptr = { ge.zeros("i32", 3), "20 destinations" },
      neighbor = { matrix(4, 2), "f32[3, 2]" },
      marks = { ge.zeros("u8", { 19, 1 }), "a bit for each value" },
    }) do
      local case = new_case(20, 3, 2)
      case[key] = wrong[1]
      support.fails(function()
        forward(case, 0.5)
      end, wrong[2])
      support.fails(function()
        backward(case, new_case(41, 2, 3))
      end, wrong[2])
    end
    support.fails(function()
      backward(new_case(20, 3, 2), new_case(40, 2, 3))
    end, "f32[41, 2]")
  end)
end)
