/* The layouts and numbers of DLPack 1.x that gengine uses. spec/python/dlpack_layout.h checks them against
 * the standard's own header. */
#pragma once

#include <stdint.h>

enum { GE_DL_MAJOR = 1, GE_DL_MINOR = 0 };
enum { GE_DL_CPU = 1, GE_DL_CUDA = 2, GE_DL_CUDA_HOST = 3 };
enum { GE_DL_INT = 0, GE_DL_UINT = 1, GE_DL_FLOAT = 2, GE_DL_BFLOAT = 4, GE_DL_COMPLEX = 5, GE_DL_BOOL = 6 };
enum { GE_DL_READ_ONLY = 1, GE_DL_COPIED = 2 };

typedef struct ge_dl_tensor {
  void *data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides; /* strides count elements, and may be NULL for row-major */
  uint64_t byte_offset;
} ge_dl_tensor;

/* In a capsule named "dltensor". */
typedef struct ge_dl_legacy {
  ge_dl_tensor tensor;
  void *context;
  void (*deleter)(struct ge_dl_legacy *);
} ge_dl_legacy;

/* In a capsule named "dltensor_versioned". */
typedef struct ge_dl_versioned {
  uint32_t major, minor;
  void *context;
  void (*deleter)(struct ge_dl_versioned *);
  uint64_t flags;
  ge_dl_tensor tensor;
} ge_dl_versioned;
