// Initialisation, device queries and error names.
#include <stdio.h>

#include "driver/driver.h"

using namespace rig;

CUresult rig::check_device(CUdevice device) {
  if (device < 0 || device >= driver.settings.devices)
    return CUDA_ERROR_INVALID_DEVICE; // no violation: asking is a fair way to validate a user's choice
  return CUDA_SUCCESS;
}

int rig::identity_of(CUdevice device) { return (device + driver.settings.rotation) % driver.settings.devices; }

template <class T, class Value> static CUresult answer(T *out, Value value) {
  if (!out)
    return refuse(CUDA_ERROR_INVALID_VALUE, "the result pointer is null");
  *out = value;
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  return call(__func__, needs_nothing, [&] {
    if (flags)
      return refuse(CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    if (driver.settings.devices == 0)
      return CUDA_ERROR_NO_DEVICE;
    driver.initialized = true;
    return CUDA_SUCCESS;
  });
}

CUresult cuDriverGetVersion(int *version) {
  return call(__func__, needs_nothing, [&] { return answer(version, driver.settings.driver_version); });
}

CUresult cuDeviceGetCount(int *count) {
  return call(__func__, needs_init, [&] { return answer(count, driver.settings.devices); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return call(__func__, needs_init, [&] {
    RIG_TRY(check_device(ordinal));
    return answer(device, ordinal);
  });
}

CUresult cuDeviceGetName(char *name, int capacity, CUdevice device) {
  return call(__func__, needs_init, [&] {
    RIG_TRY(check_device(device));
    if (!name || capacity <= 0)
      return refuse(CUDA_ERROR_INVALID_VALUE, "there is no room for the name");
    snprintf(name, capacity, "Emulated GPU %d", device);
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
  return call(__func__, needs_init, [&] {
    RIG_TRY(check_device(device));
    return answer(uuid, CUuuid{{'r', 'i', 'g', 0, char(identity_of(device))}});
  });
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  return call(__func__, needs_init, [&] {
    RIG_TRY(check_device(device));
    return answer(bytes, driver.settings.memory);
  });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return call(__func__, needs_init, [&] {
    RIG_TRY(check_device(device));
    const std::map<CUdevice_attribute, int64_t> attributes = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, driver.settings.multiprocessors},
        {CU_DEVICE_ATTRIBUTE_WARP_SIZE, warp_size},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, max_block_threads},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, max_block.x},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, max_block.y},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, max_block.z},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, max_grid.x},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, max_grid.y},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, max_grid.z},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, default_shared_bytes},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, max_shared_bytes},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 4 << 20},
        {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 2},
        {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
        {CU_DEVICE_ATTRIBUTE_INTEGRATED, 0},
        {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
        {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
        {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1},
        {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1},
        {CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, driver.settings.register_read_only},
        {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0},
        {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 0},
        {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 0},
        {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 0},
        {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device + 1},
        {CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 0},
    };
    if (!attributes.count(attribute))
      return refuse(CUDA_ERROR_INVALID_VALUE, "attribute %d is not emulated", attribute);
    return answer(value, attributes.at(attribute));
  });
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  return call(__func__, needs_init, [&] {
    RIG_TRY(check_device(device));
    RIG_TRY(check_device(peer));
    return answer(can, peer_link(device, peer));
  });
}

// Not counted and never made to fail, since it is called to describe a failure.
CUresult cuGetErrorName(CUresult error, const char **name) {
  switch (error) {
#define RIG_ERROR(code)                                                                                      \
  case code:                                                                                                 \
    *name = #code;                                                                                           \
    return CUDA_SUCCESS;
#include "error_names.inc"
  default:
    *name = nullptr;
    return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuGetErrorString(CUresult error, const char **text) { return cuGetErrorName(error, text); }
