-- Gives the engine's userdata their methods and fields. What Lua keeps for one lives in its environment table.
local core = require("gengine.core")
local errors = require("gengine.errors")

local class = {}

---@class ge.ClassDefinition
---@field methods table<string, function>
---@field getters table<string, fun(self: any): any> Fields that are computed when read.
---@field meta table<string, function>
---@field element? fun(self: any, index: number): any

---@param kind string
---@param definition ge.ClassDefinition
function class.define(kind, definition)
  local metatable = core.metatables[kind]
  local methods, getters, element = definition.methods, definition.getters, definition.element
  function metatable.__index(self, key)
    if methods[key] then
      return methods[key]
    elseif getters[key] then
      return (getters[key](self))
    elseif element and type(key) == "number" then
      return (element(self, key))
    end
    local known = {}
    for _, names in ipairs({ methods, getters }) do
      for name in pairs(names) do
        known[name] = true
      end
    end
    errors.fail("%s", errors.unknown(kind .. " field", key, known))
  end
  function metatable.__newindex(_, key)
    errors.fail("cannot set %s: a %s is read-only", errors.show(key), kind)
  end
  for name, handler in pairs(definition.meta) do
    metatable[name] = handler
  end
end

---@param value any
---@param kind string
---@return boolean
function class.is(value, kind)
  return getmetatable(value) == core.metatables[kind]
end

---@param object any
---@param state table
---@return any object
function class.attach(object, state)
  return debug.setfenv(object, state)
end

---The table that was attached to an object, after checking its kind.
---@param object any
---@param kind string
---@return any
function class.state(object, kind)
  if not class.is(object, kind) then
    errors.fail("expected a %s, got %s (a method is called with a colon)", kind, errors.show(object))
  end
  return debug.getfenv(object)
end

---Getters that read the attached table.
---@param kind string
---@param names string[]
---@return table<string, fun(self: any): any>
function class.stored(kind, names)
  local getters = {}
  for _, name in ipairs(names) do
    getters[name] = function(self)
      return class.state(self, kind)[name]
    end
  end
  return getters
end

return class
