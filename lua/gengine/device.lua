-- Where batches go.
local errors = require("gengine.errors")

local device = {}

---@param name any
---@return boolean
function device.is_name(name)
  return type(name) == "string"
    and (name == "auto" or name == "cpu" or name == "cuda" or name:match("^cuda:%d+$") ~= nil)
end

---The device that a name stands for.
---@param name string
---@return string
function device.resolve(name)
  if not device.is_name(name) then
    errors.fail("unknown device %s: expected auto, cpu, cuda or cuda:N", errors.show(name))
  elseif name ~= "auto" and name ~= "cpu" then
    errors.fail("cannot use device %s: this build has no CUDA back end", name)
  end
  return "cpu"
end

return device
