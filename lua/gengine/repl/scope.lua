-- The variables of the prompt. They are globals, so that a script's functions see them too. Only a name of Lua's own
-- library, such as `pairs` or `type`, is kept apart, since the engine's modules rely on those.
local LIBRARY = {}
for name in
  ([[assert bit collectgarbage coroutine debug dofile error getfenv getmetatable io ipairs jit load loadfile loadstring
  math next os package pairs pcall print rawequal rawget rawset require select setfenv setmetatable string table
  tonumber tostring type unpack xpcall]]):gmatch("%a+")
do
  LIBRARY[name] = true
end

return setmetatable({}, {
  __index = _G,
  __newindex = function(self, name, value)
    rawset(LIBRARY[name] and self or _G, name, value)
  end,
})
