-- What mpirun or torchrun has told this process about its place in a job.
local errors = require("gengine.errors")

local launcher = {}

---@class ge.Launch
---@field by? "mpi"|"torchrun" Nil for a process on its own.
---@field rank integer
---@field world integer
---@field local_rank integer Its place among the ranks of its machine.
---@field local_world integer

-- torchrun comes first, because mpirun may have started it.
local VARIABLES = {
  { by = "torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE" },
  {
    by = "mpi",
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
  },
  { by = "mpi", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS" },
}

---@param name string
---@return integer?
local function read(name)
  local text = os.getenv(name)
  if text and not text:match("^%d+$") then
    errors.fail("the environment variable %s is %s: expected a whole number", name, errors.show(text))
  end
  return text and tonumber(text)
end

---@return ge.Launch
function launcher.find()
  for _, names in ipairs(VARIABLES) do
    if os.getenv(names[1]) and os.getenv(names[2]) then
      local rank, world = read(names[1]), read(names[2])
      if rank >= world then
        errors.fail("the environment has %s=%d, which is not below %s=%d", names[1], rank, names[2], world)
      end
      return {
        by = names.by,
        rank = rank,
        world = world,
        local_rank = read(names[3]) or 0,
        local_world = read(names[4]) or 1,
      }
    end
  end
  return { rank = 0, world = 1, local_rank = 0, local_world = 1 }
end

return launcher
