local support = require("spec.support.helpers")

-- What make would run, without what the make that runs the specs passes down.
local function plan(words)
  local build = support.program:match("([^/]*)/gengine$")
  return (support.succeeds(("env -u MAKEFLAGS -u PARTS make -n BUILD=%s %s"):format(build, words)))
end

describe("make #plain", function()
  it("gives gpu-check only the parts that it is asked for", function()
    support.contains(plan("gpu-check"), "spec/cuda/gpu-check \n")
    support.contains(plan("gpu-check PARTS=benchmark"), "spec/cuda/gpu-check benchmark\n")
  end)

  it("builds again for other GPUs or another MPI, and not otherwise", function()
    local usual = plan("binaries")
    assert.is_nil(usual:find("-fatbin", 1, true) or usual:find("plugin.c", 1, true))
    support.contains(plan("binaries MPI_PACKAGE=ompi"), "mpi.ompi.stamp", "plugin.c")
    assert.truthy(plan("binaries MPI_PACKAGE="):match("rm %-f %S*libgengine%-mpi%.so"))
    if support.succeeds("gengine doctor"):find("sm_") then
      support.contains(plan("binaries CUDA_ARCHS='80 90'"), "archs.80-90.stamp", "-fatbin", "backend.c")
    end
  end)
end)
