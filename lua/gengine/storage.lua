-- Chooses how a table is read.
local core = require("gengine.core")
local errors = require("gengine.errors")
local make = require("gengine.array.make")
local units = require("gengine.units")

local storage = {}

---The page cache needs room beside the table, for the graph and the batches.
local SHARE_OF_MEMORY = 0.8

---@param rows ge.Array
---@param wanted "auto"|"mmap"|"memory"|"disk"
---@param available? fun(): number Bytes of free memory.
---@return "mmap"|"memory"|"disk" kind
---@return ge.Array rows The table to read.
function storage.choose(rows, wanted, available)
  local path = core.mapped_path(rows)
  if wanted == "disk" or not path then
    return wanted == "disk" and "disk" or "memory", rows
  elseif wanted == "memory" then
    return "memory", rows:clone()
  end
  local bytes, room = make.bytes(rows), wanted == "auto" and (available or core.memory_available)() or math.huge
  if bytes <= SHARE_OF_MEMORY * room then
    return "mmap", rows
  end
  errors.notice(
    "storage: auto chose disk for %s: it takes %s, and %s of memory is available",
    path,
    units.bytes(bytes),
    units.bytes(room)
  )
  return "disk", rows
end

---What the disk may use. GENGINE_DISK lists it, for systems where trying something is not harmless.
---@return boolean io_uring
---@return boolean direct
function storage.disk_methods()
  local listed = os.getenv("GENGINE_DISK") or "io_uring,direct"
  for word in listed:gmatch("[^,]+") do
    errors.pick({ io_uring = true, pread = true, direct = true, buffered = true }, word, "word in GENGINE_DISK")
  end
  return not listed:find("pread"), not listed:find("buffered")
end

---Announces what the system refused.
---@param rows ge.Array
---@param io_uring boolean
---@param direct boolean
---@return string description
function storage.describe_disk(rows, io_uring, direct)
  local wanted_io_uring, wanted_direct = storage.disk_methods()
  if wanted_io_uring and not io_uring then
    errors.notice("io_uring is refused here, so the disk is read with pread on a pool of threads")
  end
  if wanted_direct and not direct then
    errors.notice("%s cannot be read with O_DIRECT, so its reads go through the page cache", core.mapped_path(rows))
  end
  return ("disk (%s, %s)"):format(io_uring and "io_uring" or "pread", direct and "direct" or "buffered")
end

return storage
