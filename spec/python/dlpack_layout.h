/* Compiles only if engine/python/dlpack.h agrees with the standard's own header. */
#include <dlpack/dlpack.h>
#include <stddef.h>

#include "engine/python/dlpack.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define FIELD(ours, our_field, theirs, their_field)                                                          \
  SAME(offsetof(ours, our_field), offsetof(theirs, their_field));                                            \
  SAME(sizeof((ours *)0)->our_field, sizeof((theirs *)0)->their_field)

SAME(sizeof(ge_dl_tensor), sizeof(DLTensor));
FIELD(ge_dl_tensor, data, DLTensor, data);
FIELD(ge_dl_tensor, device_type, DLTensor, device.device_type);
FIELD(ge_dl_tensor, device_id, DLTensor, device.device_id);
FIELD(ge_dl_tensor, ndim, DLTensor, ndim);
FIELD(ge_dl_tensor, code, DLTensor, dtype.code);
FIELD(ge_dl_tensor, bits, DLTensor, dtype.bits);
FIELD(ge_dl_tensor, lanes, DLTensor, dtype.lanes);
FIELD(ge_dl_tensor, shape, DLTensor, shape);
FIELD(ge_dl_tensor, strides, DLTensor, strides);
FIELD(ge_dl_tensor, byte_offset, DLTensor, byte_offset);

SAME(sizeof(ge_dl_legacy), sizeof(DLManagedTensor));
FIELD(ge_dl_legacy, tensor, DLManagedTensor, dl_tensor);
FIELD(ge_dl_legacy, context, DLManagedTensor, manager_ctx);
FIELD(ge_dl_legacy, deleter, DLManagedTensor, deleter);

SAME(sizeof(ge_dl_versioned), sizeof(DLManagedTensorVersioned));
FIELD(ge_dl_versioned, major, DLManagedTensorVersioned, version.major);
FIELD(ge_dl_versioned, minor, DLManagedTensorVersioned, version.minor);
FIELD(ge_dl_versioned, context, DLManagedTensorVersioned, manager_ctx);
FIELD(ge_dl_versioned, deleter, DLManagedTensorVersioned, deleter);
FIELD(ge_dl_versioned, flags, DLManagedTensorVersioned, flags);
FIELD(ge_dl_versioned, tensor, DLManagedTensorVersioned, dl_tensor);

SAME(GE_DL_MAJOR, DLPACK_MAJOR_VERSION);
SAME(GE_DL_CPU, kDLCPU);
SAME(GE_DL_CUDA, kDLCUDA);
SAME(GE_DL_CUDA_HOST, kDLCUDAHost);
SAME(GE_DL_INT, kDLInt);
SAME(GE_DL_UINT, kDLUInt);
SAME(GE_DL_FLOAT, kDLFloat);
SAME(GE_DL_BFLOAT, kDLBfloat);
SAME(GE_DL_COMPLEX, kDLComplex);
SAME(GE_DL_BOOL, kDLBool);
SAME(GE_DL_READ_ONLY, DLPACK_FLAG_BITMASK_READ_ONLY);
SAME(GE_DL_COPIED, DLPACK_FLAG_BITMASK_IS_COPIED);
