-- Runs a command as MPI ranks on this machine. Usage: ranks.lua -- COUNT COMMAND
package.path = "./?.lua;" .. package.path
local support = require("spec.support.helpers")
support.program = require("gengine.core").real_path(arg[-1])

local command = require("spec.support.mpi").command(tonumber(arg[1]), arg[2]):gsub("timeout %d+", "")
io.write((support.succeeds(command)))
support.remove_temporary_files()
