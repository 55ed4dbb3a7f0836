local core = require("gengine.core")
local support = require("spec.support.helpers")

-- A root folder with its own /proc and /sys.
local function machine(files)
  local root = support.path("root")
  files["proc/meminfo"] = "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n"
  for path, text in pairs(files) do
    core.make_folder((root .. "/" .. path):match("^(.*)/"))
    support.write(root .. "/" .. path, text)
  end
  return root
end

describe("the machine's limits", function()
  it("follow cgroups v2, through the ancestors", function()
    local root = machine({
      ["proc/self/cgroup"] = "0::/jobs/mine\n",
      ["sys/fs/cgroup/jobs/mine/cpu.max"] = "max 100000\n",
      ["sys/fs/cgroup/jobs/cpu.max"] = "50000 100000\n",
      ["sys/fs/cgroup/jobs/mine/memory.max"] = "5000\n",
      ["sys/fs/cgroup/jobs/mine/memory.stat"] = "anon 1000\nfile 3000\n",
    })
    assert.same({ 1, 4000 }, { core.cpu_count(root), core.memory_available(root) })
  end)

  it("follow cgroups v1, as a container sees them", function()
    local root = machine({
      ["proc/self/cgroup"] = "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc\n",
      ["sys/fs/cgroup/cpu/cpu.cfs_quota_us"] = "100000\n",
      ["sys/fs/cgroup/cpu/cpu.cfs_period_us"] = "100000\n",
      ["sys/fs/cgroup/memory/memory.limit_in_bytes"] = "7000\n",
      ["sys/fs/cgroup/memory/memory.stat"] = "cache 1\ntotal_rss 2000\n",
    })
    assert.same({ 1, 5000 }, { core.cpu_count(root), core.memory_available(root) })
  end)

  it("are otherwise the affinity and the available memory", function()
    local root = machine({ ["proc/self/cgroup"] = "0::/\n" })
    assert.same(
      { tonumber((support.succeeds("env -u OMP_NUM_THREADS nproc"))), 8000 * 1024 },
      { core.cpu_count(root), core.memory_available(root) }
    )
    local script = support.file("threads.lua", "local ge = require 'gengine'; print(ge.loader(ge.dataset('demo')))")
    local cpu = support.read("/proc/self/status"):match("Cpus_allowed_list:%s*(%d+)")
    support.contains(support.succeeds(("taskset -c %s gengine run %s"):format(cpu, script)), "loader.threads 1 (auto)")
  end)
end)
