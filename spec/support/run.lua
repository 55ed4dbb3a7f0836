-- Runs busted inside gengine. Busted unloads the modules that a spec file loads, so those with state load here.
package.path = "./?.lua;" .. package.path
if os.getenv("GENGINE_TEST_JIT") == "off" then
  jit.off()
end
local support = require("spec.support.helpers")
support.program = require("gengine.core").real_path(arg[-1])

table.insert(arg, 1, "--output=spec/support/output.lua")
local passed, problem = pcall(require("busted.runner"), { standalone = false })
if not passed and problem then
  io.stderr:write(tostring(problem), "\n")
end
support.remove_temporary_files()
-- Closing the state frees every array, so that what LeakSanitizer then finds is a leak.
os.exit(passed, true)
