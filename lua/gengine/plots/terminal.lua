-- A line chart in plain text. Each series has a letter, so it reads without colour.
local axes = require("gengine.plots.axes")

local WIDTH, ROWS_A_TICK, MARGIN = 60, 4, 6

---@param number integer
---@return string
local function letter(number)
  return string.char(("A"):byte() + (number - 1) % 26)
end

---@param chart ge.Chart
---@return string
return function(chart)
  local x, y = axes(chart)
  local height, grid = (#y.ticks - 1) * ROWS_A_TICK, {}
  for row = 0, height do
    grid[row] = {}
  end
  ---@param point number[]
  ---@return integer column
  ---@return number row
  local function place(point)
    return math.floor(x.share(point[1]) * WIDTH + 0.5), y.share(point[2]) * height
  end

  for number, series in ipairs(chart.series) do
    for i, point in ipairs(series.points) do
      local column, row = place(point)
      local from_column, from_row = place(series.points[math.max(i - 1, 1)])
      for between = from_column + 1, column - 1 do
        local cells =
          grid[math.floor(from_row + (row - from_row) * (between - from_column) / (column - from_column) + 0.5)]
        cells[between] = cells[between] or "."
      end
      -- Letters that fall on one cell stand side by side.
      local cells = grid[math.floor(row + 0.5)]
      while cells[column] and cells[column] ~= "." do
        column = column + 1
      end
      cells[column] = letter(number)
    end
  end

  local lines = { chart.y_label }
  for row = height, 0, -1 do
    local tick = row % ROWS_A_TICK == 0 and y.ticks[row / ROWS_A_TICK + 1]
    local line = ("%" .. MARGIN .. "s |"):format(tick and ("%g"):format(tick) or "")
    for column = 0, table.maxn(grid[row]) do
      line = line .. (grid[row][column] or " ")
    end
    lines[#lines + 1] = line:gsub(" +$", "")
  end
  lines[#lines + 1] = (" "):rep(MARGIN + 1) .. "+" .. ("-"):rep(WIDTH + 1)
  local labels = ""
  for _, tick in ipairs(x.ticks) do
    labels = labels .. (" "):rep(MARGIN + 2 + place({ tick, 0 }) - #labels) .. ("%g"):format(tick)
  end
  lines[#lines + 1] = labels
  lines[#lines + 1] = (" "):rep(MARGIN + 2) .. chart.x_label
  local legend = ""
  for number, series in ipairs(chart.series) do
    local entry = ("  %s %s"):format(letter(number), series.name:gsub("%c", "?"))
    if #legend + #entry > WIDTH + MARGIN and legend ~= "" then
      lines[#lines + 1], legend = legend, ""
    end
    legend = legend .. entry
  end
  return table.concat(lines, "\n") .. "\n" .. legend
end
