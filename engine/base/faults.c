#include "engine/base/faults.h"

#include <errno.h>
#include <stdatomic.h>

static _Atomic int64_t until_failure[GE_FALLIBLE_KINDS];

bool ge_plant_failure(ge_fallible kind, int64_t nth) {
  return atomic_exchange(&until_failure[kind], nth) > 0;
}

bool ge_must_fail(ge_fallible kind) {
  if (atomic_load(&until_failure[kind]) <= 0 || atomic_fetch_sub(&until_failure[kind], 1) != 1)
    return false;
  errno = (int[]){ENOMEM, EAGAIN, EIO}[kind];
  return true;
}
