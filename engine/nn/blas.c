#include "engine/nn/blas.h"

#include <cblas.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "engine/device/cpu.h"

static __typeof__(cblas_sgemm) *sgemm;

/* OpenBLAS falls back to 20-year-old kernels on a CPU that is newer than itself. */
static const char *blas_core(void) {
#ifdef __x86_64__
  if (ge_cpu_has_avx512())
    return "SkylakeX";
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return "Haswell";
#endif
  return NULL;
}

/* OpenBLAS reads its settings from the environment as it loads, which is why it is loaded late. */
static void load_blas(void) {
  const char *names[] = {"OPENBLAS_NUM_THREADS", "OPENBLAS_CORETYPE"}, *values[] = {"1", blas_core()};
  bool added[2];
  for (int i = 0; i < 2; i++)
    added[i] = values[i] && !getenv(names[i]) && setenv(names[i], values[i], 0) == 0;
  void *library = dlopen("libopenblas.so.0", RTLD_NOW);
  for (int i = 0; i < 2; i++) {
    if (added[i])
      unsetenv(names[i]);
  }
  if (!library)
    return;
  void (*set_threads)(int) = (void (*)(int))dlsym(library, "openblas_set_num_threads");
  if (set_threads)
    set_threads(1);
  sgemm = (__typeof__(sgemm))dlsym(library, "cblas_sgemm");
}

ge_status ge_blas_load(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_blas);
  if (!sgemm)
    return ge_fail(GE_IO_ERROR, "the trainer needs OpenBLAS, and libopenblas.so.0 cannot be loaded");
  return GE_OK;
}

void ge_blas_add_product(float *out, const float *a, const float *b, int64_t rows, int64_t depth,
                         int64_t columns) {
  sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (int)rows, (int)columns, (int)depth, 1, a, (int)depth, b,
        (int)columns, 1, out, (int)columns);
}
