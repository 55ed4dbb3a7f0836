-- What the terminal and SVG charts share: the data, and axes with round ticks.

---@class ge.Series
---@field name string
---@field points number[][] Pairs of x and y.
---@field dashed? boolean Drawn as a reference.

---@class ge.Chart
---@field x_label string
---@field y_label string
---@field series ge.Series[]

---@class ge.Axis
---@field ticks number[] The first and the last are the ends of the axis.
---@field share fun(value: number): number How far along the axis a value lies, from 0 to 1.

local MOST_STEPS = 6

---@param chart ge.Chart
---@param coordinate 1|2
---@return ge.Axis
local function axis(chart, coordinate)
  local most = 0
  for _, series in ipairs(chart.series) do
    for _, point in ipairs(series.points) do
      most = math.max(most, point[coordinate])
    end
  end
  most = most > 0 and most or 1
  local magnitude, step = 10 ^ math.floor(math.log10(most / MOST_STEPS)), 0
  for _, factor in ipairs({ 10, 5, 2, 1 }) do
    step = most / (factor * magnitude) <= MOST_STEPS + 1e-9 and factor * magnitude or step
  end
  local ticks = {}
  for i = 0, math.ceil(most / step - 1e-9) do
    ticks[i + 1] = i * step
  end
  return {
    ticks = ticks,
    share = function(value)
      return value / ticks[#ticks]
    end,
  }
end

---Sorts each series by x, and gives axes that start at zero.
---@param chart ge.Chart
---@return ge.Axis x
---@return ge.Axis y
return function(chart)
  for _, series in ipairs(chart.series) do
    table.sort(series.points, function(a, b)
      return a[1] < b[1]
    end)
  end
  return axis(chart, 1), axis(chart, 2)
end
