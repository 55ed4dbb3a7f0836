-- Reads JSON with a parser that is not ours, after checking that the text is UTF-8.
local cjson = require("cjson")
local support = require("spec.support.helpers")

local json = { null = cjson.null }

function json.read(path)
  return cjson.decode((support.succeeds("iconv -f UTF-8 -t UTF-8 " .. path)))
end

function json.read_lines(path)
  local values = {}
  for line in support.succeeds("iconv -f UTF-8 -t UTF-8 " .. path):gmatch("([^\n]*)\n") do
    values[#values + 1] = cjson.decode(line)
  end
  return values
end

return json
