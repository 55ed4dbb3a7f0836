/* Copying rows, whether they are on this GPU, on a peer or in pinned host memory, and widening them. */
#pragma once

#include "kernels/common/half.h"
#include "kernels/cuda/threads.cuh"

constexpr int ROWS_IN_FLIGHT = 4, LINE_BYTES = 128;

DEVICE const char *locate_row(const ge_gather_arguments &a, int64_t i) {
  int64_t id = !a.ids ? i : a.id_bytes == 4 ? ((const int32_t *)a.ids)[i] : ((const int64_t *)a.ids)[i];
  int64_t slot = a.slot_of ? a.slot_of[id] : ~id;
  if (slot < 0)
    return a.table + id * a.row_bytes;
  if (!a.parts)
    return a.cache + slot * a.row_bytes;
  uint32_t dealt = (uint32_t)slot % GE_ON_PEER, parts = (uint32_t)a.part_count;
  return a.parts[dealt % parts] + dealt / parts * a.row_bytes;
}

/* Each group of lanes loads from several rows before it stores, to cover the latency. A whole warp starts at
 * the line that holds its row's first byte, so that no line crosses the bus in two requests. */
template <class Word>
DEVICE void copy_tile(const ge_gather_arguments &a, const char *const *from, char *const *to, int rows) {
  int groups = GE_BLOCK / a.group, place = (int)threadIdx.x & (a.group - 1);
  int64_t words = a.row_bytes / (int64_t)sizeof(Word);
  int line = a.group == GE_WARP ? LINE_BYTES : 1;
  for (int row = (int)threadIdx.x / a.group; row < rows; row += groups * ROWS_IN_FLIGHT) {
    const Word *source[ROWS_IN_FLIGHT];
    int lead[ROWS_IN_FLIGHT], longest_lead = 0;
#pragma unroll
    for (int k = 0; k < ROWS_IN_FLIGHT; k++) {
      source[k] = row + k * groups < rows ? (const Word *)from[row + k * groups] : nullptr;
      lead[k] = (int)(((uintptr_t)source[k] & (uintptr_t)(line - 1)) / sizeof(Word));
      longest_lead = max(longest_lead, lead[k]);
    }
    for (int64_t at = place; at < words + longest_lead; at += a.group) {
      Word held[ROWS_IN_FLIGHT] = {};
#pragma unroll
      for (int k = 0; k < ROWS_IN_FLIGHT; k++) {
        if (source[k] && (uint64_t)(at - lead[k]) < (uint64_t)words)
          held[k] = source[k][at - lead[k]];
      }
#pragma unroll
      for (int k = 0; k < ROWS_IN_FLIGHT; k++) {
        if (source[k] && (uint64_t)(at - lead[k]) < (uint64_t)words)
          ((Word *)to[row + k * groups])[at - lead[k]] = held[k];
      }
    }
  }
}

/* A thread a row finds the addresses of a tile, so the chain from id to slot to row is paid once for all. */
KERNEL ge_gather(ge_gather_arguments a) {
  __shared__ const char *from[GE_BLOCK];
  __shared__ char *to[GE_BLOCK];
  for (int64_t start = (int64_t)blockIdx.x * a.tile; start < a.count; start += (int64_t)gridDim.x * a.tile) {
    int rows = (int)lesser(a.count - start, a.tile);
    if ((int)threadIdx.x < rows) {
      int64_t i = start + threadIdx.x;
      from[threadIdx.x] = locate_row(a, i);
      to[threadIdx.x] = a.out + (a.targets ? a.targets[i] : i) * a.row_bytes;
    }
    __syncthreads();
    if (a.word_bytes == 16)
      copy_tile<uint4>(a, from, to, rows);
    else if (a.word_bytes == 8)
      copy_tile<uint64_t>(a, from, to, rows);
    else if (a.word_bytes == 4)
      copy_tile<uint32_t>(a, from, to, rows);
    else if (a.word_bytes == 2)
      copy_tile<uint16_t>(a, from, to, rows);
    else
      copy_tile<uint8_t>(a, from, to, rows);
    __syncthreads();
  }
}

DEVICE int64_t integer_at(const void *values, ge_element element, int64_t i) {
  switch (element) {
  case GE_AS_I8:
    return ((const int8_t *)values)[i];
  case GE_AS_I16:
    return ((const int16_t *)values)[i];
  case GE_AS_I32:
    return ((const int32_t *)values)[i];
  case GE_AS_I64:
    return ((const int64_t *)values)[i];
  case GE_AS_BOOL:
    return ((const uint8_t *)values)[i] != 0;
  default:
    return ((const uint8_t *)values)[i];
  }
}

/* From any type but f32. */
KERNEL ge_to_f32(ge_convert_arguments a) {
  FOR_EACH(i, 0, a.count) {
    if (a.element == GE_AS_F16)
      a.to[i] = ge_widen_f16(((const uint16_t *)a.from)[i]);
    else if (a.element == GE_AS_BF16)
      a.to[i] = ge_widen_bf16(((const uint16_t *)a.from)[i]);
    else if (a.element == GE_AS_F64)
      a.to[i] = __float_as_uint((float)((const double *)a.from)[i]);
    else
      a.to[i] = __float_as_uint((float)(double)integer_at(a.from, a.element, i));
  }
}
