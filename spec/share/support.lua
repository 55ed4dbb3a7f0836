-- Runs Lua in another process that has been given a handle.
local support = require("spec.support.helpers")

local PRELUDE = 'local ge, support, handle = require("gengine"), require("spec.support.helpers"), os.getenv("HANDLE")\n'

local share = {}

function share.command(handle, text, environment)
  return ("%s HANDLE=%s gengine run %s"):format(environment or "", handle, support.file("worker.lua", PRELUDE .. text))
end

-- Gives its output and its notices.
function share.worker(handle, text, environment)
  return support.succeeds(share.command(handle, text, environment))
end

return share
