/* Matrix products. BLAS runs on one thread and the engine's pool divides the rows, so the bits do not depend
 * on the number of threads, and no BLAS thread spins beside the loader. */
#include <cblas.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/workers.h"
#include "engine/nn/gpu.h"

static __typeof__(cblas_sgemm) *sgemm;

/* OpenBLAS falls back to 20-year-old kernels on a CPU that is newer than itself. */
static const char *blas_core(void) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq"))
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

typedef struct product {
  const float *a, *b;
  float *out;
  int rows, columns, depth;
  bool b_transposed, add;
  int64_t grain;
} product;

static ge_status multiply_rows(void *context, int64_t start, int64_t stop) {
  const product *job = context;
  sgemm(CblasRowMajor, CblasNoTrans, job->b_transposed ? CblasTrans : CblasNoTrans, (int)(stop - start),
        job->columns, job->depth, 1, job->a + start * job->depth, job->depth, job->b,
        job->b_transposed ? job->depth : job->columns, job->add, job->out + start * job->columns,
        job->columns);
  return GE_OK;
}

/* A weight's gradient is small and its inputs long, so each piece of the inputs gives a partial sum. */
static ge_status multiply_part(void *context, int64_t start, int64_t stop) {
  const product *job = context;
  sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, job->rows, job->columns, (int)(stop - start), 1,
        job->a + start * job->rows, job->rows, job->b + start * job->columns, job->columns, 0,
        job->out + start / job->grain * job->rows * job->columns, job->columns);
  return GE_OK;
}

static ge_status multiply_transposed(product job, ge_scratch *partial_sums) {
  enum { MOST_PARTS = 16, LEAST_GRAIN = 512 };
  job.grain = GE_MAX(job.depth / MOST_PARTS + 1, LEAST_GRAIN);
  int64_t parts = (job.depth + job.grain - 1) / job.grain, size = (int64_t)job.rows * job.columns;
  GE_TRY(ge_scratch_reserve(partial_sums, (size_t)(parts * size) * sizeof(float)));
  float *sum = job.out;
  job.out = partial_sums->data;
  GE_TRY(ge_parallel_for(job.depth, job.grain, multiply_part, &job));
  if (!job.add)
    memset(sum, 0, (size_t)size * sizeof *sum);
  for (int64_t part = 0; part < parts; part++) {
    for (int64_t i = 0; i < size; i++)
      sum[i] += job.out[part * size + i];
  }
  return GE_OK;
}

ge_status ge_matmul(const ge_array *out, const ge_array *a, const ge_array *b, ge_product form, bool add,
                    ge_scratch *scratch) {
  GE_TRY(ge_expect_matrix(a, -1, -1, "the left factor"));
  int64_t rows = a->shape[form == GE_AT_B], depth = a->shape[form != GE_AT_B];
  GE_TRY(ge_expect_matrix(b, form == GE_A_BT ? -1 : depth, form == GE_A_BT ? depth : -1, "the right factor"));
  int64_t columns = b->shape[form != GE_A_BT];
  GE_TRY(ge_expect_matrix(out, rows, columns, "the product"));
  GE_TRY(ge_expect_same_device(a, b));
  GE_TRY(ge_expect_same_device(a, out));
  if (ge_gpu_of(out))
    return ge_gpu_matmul(out, a, b, form, add);
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_blas);
  if (!sgemm)
    return ge_fail(GE_IO_ERROR, "the trainer needs OpenBLAS, and libopenblas.so.0 cannot be loaded");
  product job = {a->data, b->data, out->data, (int)rows, (int)columns, (int)depth, form == GE_A_BT, add, 0};
  if (form == GE_AT_B)
    return multiply_transposed(job, scratch);
  return ge_parallel_for(rows, GE_MAX(rows / 64 + 1, 256), multiply_rows, &job);
}
