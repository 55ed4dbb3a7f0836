#include "engine/sample/exclusions.h"

#include <stdlib.h>

typedef struct search {
  const ge_graph *graph;
  const float *weights;
  const ge_array *seeds;
  const uint64_t *ends; /* a seed's position above, and its partner's id below; ascending */
  int64_t end_count;
} search;

static int compare_ends(const void *a, const void *b) {
  return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static bool has_partner(const uint64_t *ends, int64_t count, uint32_t node) {
  for (; count > 1; count -= count / 2)
    ends += (uint32_t)ends[count / 2] <= node ? count / 2 : 0;
  return (uint32_t)*ends == node;
}

/* Fills in `starts`, and `positions` unless it is NULL. */
static ge_status scan_rows(const search *job, int64_t *starts, int64_t *positions) {
  const int64_t *indptr = job->graph->in.indptr.data;
  const uint32_t *sources = job->graph->in.indices.data;
  for (int64_t seed = 0, first = 0, end = 0; seed < job->seeds->shape[0]; seed++, first = end) {
    while (end < job->end_count && (int64_t)(job->ends[end] >> 32) == seed)
      end++;
    int32_t node = ((const int32_t *)job->seeds->data)[seed];
    int64_t start = indptr[node], stop = indptr[node + 1], found = starts[seed];
    if (start < 0 || stop < start || stop > job->graph->edge_count)
      return ge_fail_row(job->graph, node);
    for (int64_t at = start; end > first && at < stop; at++) {
      if (!has_partner(job->ends + first, end - first, sources[at]) ||
          (job->weights && job->weights[at] == 0))
        continue;
      if (positions)
        positions[found] = at;
      found++;
    }
    starts[seed + 1] = found;
  }
  return GE_OK;
}

static ge_status find(const search *job, ge_exclusions *made) {
  int64_t seed_count = job->seeds->shape[0];
  GE_TRY(ge_vector_new(GE_I64, seed_count + 1, &made->starts));
  int64_t *starts = made->starts.data;
  GE_TRY(scan_rows(job, starts, NULL));
  GE_TRY(ge_vector_new(GE_I64, starts[seed_count], &made->positions));
  return scan_rows(job, starts, made->positions.data);
}

ge_status ge_exclusions_new(const ge_graph *graph, const ge_weights *weights, const ge_array *seeds,
                            const ge_array *pairs, int64_t count, ge_exclusions *exclusions) {
  *exclusions = (ge_exclusions){0};
  uint64_t *ends = ge_allocate(2 * (size_t)count * sizeof *ends);
  if (!ends)
    return GE_NO_MEMORY;
  const uint32_t *locals = pairs->data, *nodes = seeds->data;
  for (int64_t i = 0; i < 2 * count; i++)
    ends[i] = (uint64_t)locals[i] << 32 | nodes[locals[i ^ 1]];
  qsort(ends, 2 * (size_t)count, sizeof *ends, compare_ends);
  ge_status status = find(&(search){graph, weights->weights.data, seeds, ends, 2 * count}, exclusions);
  ge_free(ends);
  if (status != GE_OK)
    ge_exclusions_release(exclusions);
  return status;
}

void ge_exclusions_release(ge_exclusions *exclusions) {
  ge_array_release(&exclusions->starts);
  ge_array_release(&exclusions->positions);
}
