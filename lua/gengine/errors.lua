-- Errors and notices. An engine error carries no position: the command line adds the user's own.
local core = require("gengine.core")

local errors = {}

---@param format string
---@param ... any
function errors.fail(format, ...)
  error(format:format(...), 0)
end

---@type table<string, boolean>
local announced = {}

---Where notices go. The ranks of a job replace it, so that rank 0 speaks for all.
---@param text string
function errors.announce(text)
  io.stderr:write("gengine: " .. text .. "\n") -- one write, so that the lines of processes do not mix
end

---Writes a line to standard error, once.
---@param format string
---@param ... any
function errors.notice(format, ...)
  local text = format:format(...)
  if not announced[text] then
    announced[text] = true
    errors.announce(text)
  end
end

---A value as a message shows it.
---@param value any
---@return string
function errors.show(value)
  if type(value) == "string" then
    local text = #value > 80 and value:sub(1, 80) .. "..." or value
    return '"' .. text:gsub("%c", "?") .. '"'
  elseif type(value) == "number" and value % 1 == 0 and math.abs(value) < 2 ^ 63 then
    return ("%.0f"):format(value)
  elseif type(value) == "table" then
    return value[1] ~= nil and "a list" or "a table"
  elseif type(value) == "function" then
    return "a function"
  end
  for kind, metatable in pairs(core.metatables) do
    if getmetatable(value) == metatable then
      return (kind == "array" and "an " or "a ") .. kind
    end
  end
  return tostring(value)
end

---@param map table
---@return any[]
function errors.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    return tostring(a) < tostring(b)
  end)
  return keys
end

---The edit distance, in which swapping two neighbours is one edit.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local rows = {}
  for i = 0, #a do
    local row = {}
    rows[i] = row
    for j = 0, #b do
      if i == 0 or j == 0 then
        row[j] = i + j
      else
        local change = a:byte(i) == b:byte(j) and 0 or 1
        row[j] = math.min(rows[i - 1][j] + 1, row[j - 1] + 1, rows[i - 1][j - 1] + change)
        if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
          row[j] = math.min(row[j], rows[i - 2][j - 2] + 1)
        end
      end
    end
  end
  return rows[#a][#b]
end

---@param name any
---@param known table<string, any>
---@return string? nearest
---@return number distance
function errors.nearest(name, known)
  local text = tostring(name):sub(1, 64):lower()
  local best, least = nil, math.huge
  for _, candidate in ipairs(errors.sorted_keys(known)) do
    local edits = distance(text, tostring(candidate):lower())
    if edits < least then
      best, least = candidate, edits
    end
  end
  return best, least
end

---The message for a name that is not among the keys of `known`.
---@param what string
---@param name any
---@param known table<string, any>
---@return string
function errors.unknown(what, name, known)
  local nearest = errors.nearest(name, known)
  local hint = nearest and ("did you mean %s?"):format(errors.show(nearest)) or "there are none"
  return ("unknown %s %s: %s"):format(what, errors.show(name), hint)
end

---Gives `known[name]`, or an error that names the nearest key.
---@generic T
---@param known table<string, T>
---@param name any
---@param what string
---@return T
function errors.pick(known, name, what)
  if known[name] == nil then
    errors.fail("%s", errors.unknown(what, name, known))
  end
  return known[name]
end

---Runs `body`, and puts `prefix` before the message of its error.
---@param prefix string
---@param body function
---@param ... any
---@return any
function errors.within(prefix, body, ...)
  local ok, result = pcall(body, ...)
  if not ok then
    error(result == "interrupted" and result or prefix .. ": " .. tostring(result), 0)
  end
  return result
end

---Whether a stack frame or a function belongs to the embedded library.
---@param info debuginfo
---@return boolean
function errors.is_internal(info)
  return info.source:sub(1, 10) == "@[gengine]"
end

return errors
