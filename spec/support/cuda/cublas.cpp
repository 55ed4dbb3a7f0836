// The stand-in libcublas: column-major products computed on the host, in the order of their stream.
#pragma GCC visibility push(default)
#include <cublas_v2.h>
#pragma GCC visibility pop

#include <algorithm>

#include "driver/library.h"

struct cublasContext {
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CUdeviceptr workspace = 0; // makes a leaked handle show in the driver's counts
};

namespace {

// A matrix as a product sees it, after any transposition.
struct Matrix {
  const float *values;
  size_t rows, columns, leading;
  bool transposed;

  size_t stored_rows() const { return transposed ? columns : rows; }
  size_t stored_columns() const { return transposed ? rows : columns; }
  bool fits_leading() const { return leading >= std::max<size_t>(1, stored_rows()); }
  float at(size_t row, size_t column) const {
    return values[transposed ? row * leading + column : column * leading + row];
  }

  rig::Range range() const {
    size_t count = rows && columns ? (stored_columns() - 1) * leading + stored_rows() : 0;
    return rig::range_at(values, count * sizeof(float));
  }
};

Matrix matrix(const float *values, int rows, int columns, int leading, cublasOperation_t operation) {
  return {values, size_t(rows), size_t(columns), size_t(std::max(leading, 0)), operation != CUBLAS_OP_N};
}

void multiply(float alpha, const Matrix &a, const Matrix &b, float beta, float *c, size_t leading) {
  // Untransposed and dense, so that the inner loop vectorises.
  std::vector<float> packed(a.rows * a.columns), sums(a.rows);
  for (size_t inner = 0; inner < a.columns; inner++)
    for (size_t row = 0; row < a.rows; row++)
      packed[inner * a.rows + row] = a.at(row, inner);
  for (size_t column = 0; column < b.columns; column++, c += leading) {
    std::fill(sums.begin(), sums.end(), 0.0f);
    for (size_t inner = 0; inner < a.columns; inner++) {
      float factor = b.at(inner, column);
      for (size_t row = 0; row < a.rows; row++)
        sums[row] += packed[inner * a.rows + row] * factor;
    }
    for (size_t row = 0; row < a.rows; row++) // with a beta of zero, C may hold anything, NaNs included
      c[row] = alpha * sums[row] + (beta == 0 ? 0 : beta * c[row]);
  }
}

bool is_operation(cublasOperation_t operation) {
  return operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C;
}

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  cublasContext created;
  if (cuCtxGetCurrent(&created.context) != CUDA_SUCCESS || !created.context)
    return CUBLAS_STATUS_NOT_INITIALIZED;
  if (cuMemAlloc(&created.workspace, 256) != CUDA_SUCCESS)
    return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = new cublasContext(created);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  if (!handle)
    return CUBLAS_STATUS_NOT_INITIALIZED;
  CUresult result = cuMemFree(handle->workspace);
  delete handle;
  return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INTERNAL_ERROR;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  if (!handle)
    return CUBLAS_STATUS_NOT_INITIALIZED;
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t *stream) {
  if (!handle)
    return CUBLAS_STATUS_NOT_INITIALIZED;
  *stream = handle->stream;
  return CUBLAS_STATUS_SUCCESS;
}

// A math mode permits lower precision and never demands it, so single precision satisfies them all.
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t) {
  return handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasGetVersion(cublasHandle_t, int *version) {
  *version = CUBLAS_VERSION;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t a_operation,
                           cublasOperation_t b_operation, int m, int n, int k, const float *alpha,
                           const float *a_values, int a_leading, const float *b_values, int b_leading,
                           const float *beta, float *c_values, int c_leading) {
  if (!handle)
    return CUBLAS_STATUS_NOT_INITIALIZED;
  Matrix a = matrix(a_values, m, k, a_leading, a_operation),
         b = matrix(b_values, k, n, b_leading, b_operation);
  Matrix c = matrix(c_values, m, n, c_leading, CUBLAS_OP_N);
  if (m < 0 || n < 0 || k < 0 || !alpha || !beta || !is_operation(a_operation) ||
      !is_operation(b_operation) || !a.fits_leading() || !b.fits_leading() || !c.fits_leading())
    return CUBLAS_STATUS_INVALID_VALUE;
  if (m == 0 || n == 0)
    return CUBLAS_STATUS_SUCCESS;
  if (*alpha == 0)
    a.columns = b.rows = 0; // A and B are then not read
  CUresult result = rig::launch_library_work(
      __func__, handle->context, handle->stream, {{a.range(), false}, {b.range(), false}, {c.range(), true}},
      [=, alpha = *alpha, beta = *beta] { multiply(alpha, a, b, beta, c_values, c.leading); });
  return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

const char *cublasGetStatusName(cublasStatus_t status) {
  switch (status) {
#define RIG_STATUS(code)                                                                                     \
  case code:                                                                                                 \
    return #code;
    RIG_STATUS(CUBLAS_STATUS_SUCCESS)
    RIG_STATUS(CUBLAS_STATUS_NOT_INITIALIZED)
    RIG_STATUS(CUBLAS_STATUS_ALLOC_FAILED)
    RIG_STATUS(CUBLAS_STATUS_INVALID_VALUE)
    RIG_STATUS(CUBLAS_STATUS_EXECUTION_FAILED)
    RIG_STATUS(CUBLAS_STATUS_INTERNAL_ERROR)
  default:
    return "a status that the emulated cuBLAS never returns";
  }
}

const char *cublasGetStatusString(cublasStatus_t status) { return cublasGetStatusName(status); }
