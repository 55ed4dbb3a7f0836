-- Where batches go.
local core = require("gengine.core")
local errors = require("gengine.errors")

local device = {}

local automatic ---@type string? What auto stands for.
local automatic_reason ---@type string? Why that is the CPU.
local latest_gpu ---@type integer?

---@param name any
---@return boolean
function device.is_name(name)
  return type(name) == "string"
    and (name == "auto" or name == "cpu" or name == "cuda" or name:match("^cuda:%d+$") ~= nil)
end

---@param index integer? A GPU, or nil for the host.
---@return string
function device.name(index)
  return index and ("cuda:%d"):format(index) or "cpu"
end

---@param name string A resolved name.
---@return integer? index Nil for the host.
function device.index(name)
  return tonumber(name:match("%d+$")) --[[@as integer?]]
end

---@return string name
---@return string? reason Why it is the CPU.
local function first_usable()
  if not automatic then
    local ok, problem = pcall(core.gpu_open, 0)
    automatic, automatic_reason = ok and "cuda:0" or "cpu", problem
  end
  return automatic, automatic_reason
end

---The device that a name stands for: "cpu" or "cuda:N".
---@param name string
---@return string
function device.resolve(name)
  if not device.is_name(name) then
    errors.fail("unknown device %s: expected auto, cpu, cuda or cuda:N", errors.show(name))
  elseif name == "auto" then
    local chosen, reason = first_usable()
    if reason then
      errors.notice("device: auto chose the CPU: %s", reason)
    end
    return chosen
  elseif name == "cpu" then
    return name
  end
  local index = device.index(name) or 0
  errors.within("cannot use device " .. name, core.gpu_open, index)
  latest_gpu = index
  return device.name(index)
end

---The GPU whose driver pins memory, if there is one. Every GPU can then read it.
---@return integer?
function device.for_pinning()
  return latest_gpu or device.index((first_usable()))
end

return device
