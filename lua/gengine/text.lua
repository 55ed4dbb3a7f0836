-- Users' text on its way into a file that must be valid UTF-8.
local text = {}

local LEAST_CODE = { 0, 0x80, 0x800, 0x10000 }

---@param character string One byte, with any continuation bytes after it.
---@return integer? code Nil if the bytes are not UTF-8.
local function decode(character)
  local lead = character:byte()
  local length = lead < 0x80 and 1 or lead < 0xC0 and 0 or lead < 0xE0 and 2 or lead < 0xF0 and 3 or 4
  local code = length == 1 and lead or lead % 2 ^ (7 - length)
  for i = 2, #character do
    code = code * 64 + character:byte(i) % 64
  end
  local is_valid = #character == length and lead < 0xF8 and code >= LEAST_CODE[length] and code <= 0x10FFFF
  return is_valid and (code < 0xD800 or code >= 0xE000) and code or nil
end

---Replaces bytes that are not UTF-8 with "?", and so too control characters, unless `escape` gives another form.
---@param given string
---@param escape? fun(code: integer): string
---@return string
function text.printable(given, escape)
  local function replace(character)
    local code = decode(character)
    if
      code
      and code > 0xA0
      and code ~= 0x2028
      and code ~= 0x2029
      and code ~= 0xFEFF
      and code ~= 0xFFFE
      and code ~= 0xFFFF
    then
      return character
    end
    return code and escape and escape(code) or "?"
  end
  return (given:gsub("[%c\128-\255][\128-\191]*", replace))
end

return text
