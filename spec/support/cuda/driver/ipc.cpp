// Device memory shared between processes. An exported allocation moves into a memfd, which an importer opens
// through /proc and holds a shared lock on.
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver/driver.h"

using namespace rig;

namespace {

struct Handle {
  pid_t process;
  int file, identity;
  ino_t inode;
  size_t size;
};
static_assert(sizeof(Handle) <= sizeof(CUipcMemHandle));

ino_t inode_of(int file) {
  struct stat info;
  return fstat(file, &info) == 0 ? info.st_ino : 0;
}

bool move_to_file(Allocation &allocation) {
  allocation.file = memfd_create("rig", MFD_CLOEXEC);
  open_memory(allocation);
  bool written = ftruncate(allocation.file, allocation.mapping.size) == 0 &&
                 pwrite(allocation.file, allocation.range.bytes(), allocation.range.size,
                        allocation.range.start - allocation.mapping.start) == ssize_t(allocation.range.size);
  close_memory();
  return written && map_file(allocation);
}

bool can_reach(int identity) {
  CUdevice own = current_context() - driver.contexts;
  for (CUdevice device = 0; device < driver.settings.devices; device++)
    if (identity_of(device) == identity)
      return device == own || peer_link(own, device);
  return false;
}

Allocation *find_import(ino_t inode) {
  for (auto &[start, allocation] : driver.allocations)
    if (allocation.imports && allocation.context == current_context() && inode_of(allocation.file) == inode)
      return &allocation;
  return nullptr;
}

CUresult import(const Handle &handle, Allocation **allocation) {
  std::string path = "/proc/" + std::to_string(handle.process) + "/fd/" + std::to_string(handle.file);
  int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0 || inode_of(file) != handle.inode || flock(file, LOCK_SH | LOCK_NB) != 0 ||
      !(*allocation = map_device_memory(handle.size))) {
    close(file);
    return CUDA_ERROR_INVALID_HANDLE;
  }
  (*allocation)->file = file;
  (*allocation)->poisoned = true;
  return map_file(**allocation) ? CUDA_SUCCESS : CUDA_ERROR_MAP_FAILED;
}

} // namespace

// Does not wait, so what queued work has yet to write is missing in the other process.
CUresult cuIpcGetMemHandle(CUipcMemHandle *out, CUdeviceptr address) {
  return call(__func__, needs_context, [&] {
    auto entry = driver.allocations.find(address);
    if (entry == driver.allocations.end() || entry->second.kind != Memory::device || entry->second.imports ||
        entry->second.context != current_context())
      return refuse(CUDA_ERROR_INVALID_VALUE, "%#llx does not start an allocation of this context", address);
    Allocation &allocation = entry->second;
    if (allocation.file < 0 && !move_to_file(allocation))
      return CUDA_ERROR_MAP_FAILED;
    Handle handle{getpid(), allocation.file, identity_of(allocation.context - driver.contexts),
                  inode_of(allocation.file), allocation.range.size};
    memcpy(out, &handle, sizeof handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle given, unsigned flags) {
  return call(__func__, needs_context, [&] {
    Handle handle;
    memcpy(&handle, &given, sizeof handle);
    if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
      return refuse(CUDA_ERROR_INVALID_VALUE, "the flags must be LAZY_ENABLE_PEER_ACCESS");
    if (handle.process == getpid())
      return refuse(CUDA_ERROR_INVALID_CONTEXT, "a process cannot open its own handle");
    if (!can_reach(handle.identity))
      return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    Allocation *allocation = find_import(handle.inode);
    if (!allocation)
      RIG_TRY(import(handle, &allocation));
    allocation->imports++;
    *address = allocation->range.start;
    return CUDA_SUCCESS;
  });
}

// Does not wait, so queued work that still uses the memory will fault.
CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  return call(__func__, needs_context | always_acts, [&] {
    auto entry = driver.allocations.find(address);
    if (entry == driver.allocations.end() || !entry->second.imports)
      return refuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not memory that was opened", address);
    if (--entry->second.imports == 0)
      unmap_device_memory(entry->second);
    return CUDA_SUCCESS;
  });
}
