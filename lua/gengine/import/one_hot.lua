-- Rows of features made of several parts side by side: numbers, and classes with a 0 or 1 for each.
local columns = require("gengine.import.columns")
local core = require("gengine.core")
local errors = require("gengine.base.errors")
local make = require("gengine.array.make")
local names = require("gengine.dataset.names")
local view = require("gengine.array.view")
local work = require("gengine.import.work")

local MOST_FEATURES = 2 ^ 20

---Copies a column to a scratch file as f64, since the parts' chunks need not end at the same rows.
---@param job ge.Work
---@param column ge.Column
---@return string path
local function flatten(job, column)
  local path, written = job:path(), 0
  column.chunks(function(chunk)
    local wide = work.as(chunk, "f64")
    work.C.write_at(path, written, wide)
    written = written + make.bytes(wide)
    core.close(wide)
  end)
  column.spool:discard()
  return path
end

---@param rows ge.Array Of f64.
---@param first integer The row of the table that they begin with.
---@param part { path: string, start: integer, stored: integer, is_one_hot: boolean }
local function fill(rows, first, part)
  local values = core.zeros("f64", { #rows, part.stored })
  work.C.read_at(part.path, first * part.stored * 8, values)
  local out, value, width = view.pointer(rows), view.pointer(values), rows.shape[2]
  for row = 0, #rows - 1 do
    local at = row * width + part.start
    if not part.is_one_hot then
      for i = 0, part.stored - 1 do
        out[at + i] = value[row * part.stored + i]
      end
    elseif value[row] >= 0 then
      out[at + value[row]] = 1
    end
  end
  core.close(values)
end

---@param job ge.Work
---@param inputs ge.InputFile[]
---@param what string Such as "node.x".
---@return ge.Column
return function(job, inputs, what)
  local parts, width, dtype, count, spool = {}, 0, "f32", 0, nil
  for i, from in ipairs(inputs) do
    local column = columns.of_table(job, from, what)
    local stored = column.row_shape[1] or 1
    local own = column.names and names.count(column.names) or stored
    parts[i] = { path = flatten(job, column), start = width, stored = stored, is_one_hot = column.names ~= nil }
    if column.unit then
      errors.fail("a date cannot be a feature: give it a column of its own")
    elseif column.names then
      local text = "%s: features %d to %d are one-hot, with one for each value of %s"
      job:note(text, what, width, width + own - 1, errors.show(from.one_hot))
    elseif column.dtype ~= "f32" then
      dtype = "f64"
    end
    width, count, spool = width + own, column.rows, column.spool
  end
  if width > MOST_FEATURES then
    errors.fail("one-hot, it would have %d features, and the limit is %d", width, MOST_FEATURES)
  end
  local function chunks(visit)
    local step = math.ceil(job.block_bytes / 8 / math.max(width, 1))
    for first = 0, count - 1, step do
      local rows = core.zeros("f64", { math.min(step, count - first), width })
      for _, part in ipairs(parts) do
        fill(rows, first, part)
      end
      work.lend(visit, rows)
    end
  end
  local label = inputs[1].label
  return { label = label, dtype = dtype, rows = count, row_shape = { width }, chunks = chunks, spool = spool }
end
