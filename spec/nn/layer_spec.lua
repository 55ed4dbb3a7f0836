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

-- The output, the weights' gradients and the sources' gradient, by plain loops.
local function plain(case)
  local inputs, outputs = unpack(case.root.shape)
  local out, back = ge.zeros("f32", case.gradient.shape), ge.zeros("f32", case.sources.shape)
  local slopes = { ge.zeros("f32", case.root.shape), ge.zeros("f32", case.root.shape), ge.zeros("f32", { 1, outputs }) }
  local x, g, y, dx = case.sources:view(), case.gradient:view(), out:view(), back:view()
  local function connect(source, dst, share, weight, slope)
    for i = 0, inputs - 1 do
      local at = source * inputs + i
      for k = 0, outputs - 1 do
        y[dst * outputs + k] = y[dst * outputs + k] + share * x[at] * weight[i * outputs + k]
        slope[i * outputs + k] = slope[i * outputs + k] + share * x[at] * g[dst * outputs + k]
        dx[at] = dx[at] + (x[at] == 0 and 0 or 2 * share * g[dst * outputs + k] * weight[i * outputs + k])
      end
    end
  end
  local indptr, bias, bias_slope = case.indptr:view(), case.bias:view(), slopes[3]:view()
  for dst = 0, #out - 1 do
    connect(dst, dst, 1, case.root:view(), slopes[1]:view())
    for edge = indptr[dst], indptr[dst + 1] - 1 do
      connect(case.indices[edge], dst, 1 / (indptr[dst + 1] - indptr[dst]), case.neighbor:view(), slopes[2]:view())
    end
    for k = 0, outputs - 1 do
      y[dst * outputs + k], bias_slope[k] = y[dst * outputs + k] + bias[k], bias_slope[k] + g[dst * outputs + k]
    end
  end
  return { out, slopes[1], slopes[2], slopes[3], back }
end

local function new_case(dst_count, inputs, outputs, zero_share)
  local case = { root = matrix(inputs, outputs), neighbor = matrix(inputs, outputs), bias = matrix(1, outputs) }
  case.sources, case.gradient = matrix(2 * dst_count + 1, inputs), matrix(dst_count, outputs, zero_share)
  case.indptr, case.indices = block(dst_count, #case.sources)
  return case
end

local function forward(case, ...)
  local own = case.sources:slice(0, #case.gradient)
  local means, out = matrix(unpack(own.shape)), matrix(unpack(case.gradient.shape))
  core.layer_forward(case.root, case.neighbor, case.bias, case.sources, case.indptr, case.indices, own, means, out, ...)
  return out, own, means
end

-- Every result starts with other contents, and the scratch memory has been used before.
local scratch = core.scratch()
local function passes(case)
  local out, own, means = forward(case)
  local root, neighbor, bias, back = case.root:clone(), case.root:clone(), case.bias:clone(), case.sources:clone()
  core.layer_gradients(root, neighbor, bias, own, means, case.gradient, scratch)
  core.layer_backward(case.root, case.neighbor, case.bias, back, case.indptr, case.indices, case.gradient, 0.5, scratch)
  return { out, root, neighbor, bias, back }
end

describe("a layer", function()
  before_each(function()
    math.randomseed(7)
  end)

  it("gives what plain loops do, at the ends of its tiles, strips and panels", function()
    local shapes = { { 0, 3, 2 }, { 1, 1, 1 }, { 1100, 5, 3 }, { 65, 100, 47 }, { 9, 300, 65 }, { 64, 33, 300 } }
    for inputs = 4, 76, 8 do
      shapes[#shapes + 1] = { 7, inputs, 9 }
    end
    for number, shape in ipairs(shapes) do
      local case = new_case(shape[1], shape[2], shape[3], number % 2 * 0.75)
      local expected = plain(case)
      support.on_each_cpu_path(function()
        for i, result in ipairs(passes(case)) do
          assert(result:equal(expected[i]), ("result %d for %s"):format(i, table.concat(shape, " x ")))
        end
      end)
    end
  end)

  it("does not skip a NaN among the zeros of a gradient", function()
    local case = new_case(70, 3, 20, 1)
    case.sources = case.sources * 0 + 1
    case.gradient:view()[66 * 20 + 9] = 0 / 0
    support.on_each_cpu_path(function()
      local results = passes(case)
      for _, value in ipairs({ results[2]:view()[9], results[4]:view()[9], results[5]:view()[66 * 3] }) do
        assert.are_not.equal(value, value)
      end
      assert.equal(0, results[4]:view()[8])
    end)
  end)

  it("drops the stated share of values and keeps their mean, alike on each CPU path", function()
    local case, results = new_case(1000, 2, 101), {}
    case.sources, case.bias = case.sources * 0, case.bias * 0 + 1
    support.on_each_cpu_path(function()
      local values = forward(case, 0.25, 0, "dropout", 1, 1, 1)
      assert.near(0.25, values:eq(0):mean(), 0.01)
      assert.near(1, values:mean(), 0.01)
      results[#results + 1] = values
    end)
    assert.is_true(results[1]:equal(results[2]))
    -- The noise follows a value's place in the whole output, so tiles of another width change nothing.
    local narrow = new_case(101000, 1, 1)
    narrow.sources, narrow.bias = narrow.sources * 0, narrow.bias * 0 + 1
    assert.is_true(forward(narrow, 0.25, 0, "dropout", 1, 1, 1):reshape({ 1000, 101 }):equal(results[1]))
  end)

  it("refuses a block or a weight that does not fit", function()
    for key, wrong in pairs({
      indices = { ge.zeros("i32", 1), "does not fit" },
      indptr = { ge.zeros("i32", 3), "20 destinations" },
      neighbor = { matrix(4, 2), "f32[3, 2]" },
    }) do
      local case = new_case(20, 3, 2)
      case[key] = wrong[1]
      support.fails(function()
        forward(case)
      end, wrong[2])
    end
  end)
end)
