/* A parallel counting sort in two passes: edges go to buckets of neighbouring rows, then each bucket is
 * sorted within the cache. One pass would miss the cache on every edge. */
#include <string.h>

#include "engine/base/workers.h"
#include "engine/graph/graph.h"

enum { BUCKETS = 1024, MOST_PIECES = 256, LEAST_PIECE = 1 << 16 };

typedef struct sorting {
  const int32_t *keys, *values;
  int64_t node_count, edge_count, piece_size;
  int shift;                   /* a key's bucket is key >> shift */
  int64_t (*cursors)[BUCKETS]; /* for each piece of the input: counts, then where it writes */
  int64_t bucket_starts[BUCKETS + 1];
  atomic_bool out_of_order;
  int32_t *bucketed_keys, *indices;
  int64_t *indptr, *edge_ids;
} sorting;

static ge_status count_piece(void *context, int64_t start, int64_t stop) {
  sorting *job = context;
  int64_t *counts = job->cursors[start / job->piece_size];
  bool out_of_order = false;
  for (int64_t e = start; e < stop; e++) {
    counts[job->keys[e] >> job->shift]++;
    out_of_order |= e > 0 && job->keys[e] < job->keys[e - 1];
  }
  if (out_of_order)
    job->out_of_order = true;
  return GE_OK;
}

static void counts_to_cursors(sorting *job) {
  int64_t next = 0;
  for (int bucket = 0; bucket < BUCKETS; bucket++) {
    for (int64_t piece = 0; piece * job->piece_size < job->edge_count; piece++) {
      int64_t count = job->cursors[piece][bucket];
      job->cursors[piece][bucket] = next;
      next += count;
    }
    job->bucket_starts[bucket + 1] = next;
  }
}

static ge_status scatter_piece(void *context, int64_t start, int64_t stop) {
  const sorting *job = context;
  int64_t *cursors = job->cursors[start / job->piece_size];
  for (int64_t e = start; e < stop; e++) {
    int64_t at = cursors[job->keys[e] >> job->shift]++;
    job->bucketed_keys[at] = job->keys[e];
    job->indices[at] = job->values[e];
    if (job->edge_ids)
      job->edge_ids[at] = e;
  }
  return GE_OK;
}

/* indptr[v + 1] is first row v's count, then its cursor, and so ends as the row's end. */
static ge_status sort_bucket(const sorting *job, int64_t bucket, ge_scratch *scratch) {
  int64_t first = job->bucket_starts[bucket], count = job->bucket_starts[bucket + 1] - first;
  int64_t *ends = job->indptr + 1, next = first;
  const int32_t *keys = job->bucketed_keys + first;
  for (int64_t i = 0; i < count; i++)
    ends[keys[i]]++;
  for (int64_t v = bucket << job->shift; v < GE_MIN((bucket + 1) << job->shift, job->node_count); v++) {
    int64_t degree = ends[v];
    ends[v] = next;
    next += degree;
  }
  size_t id_bytes = job->edge_ids ? (size_t)count * sizeof(int64_t) : 0;
  GE_TRY(ge_scratch_reserve(scratch, id_bytes + (size_t)count * sizeof(int32_t)));
  int64_t *edge_ids = scratch->data;
  int32_t *values =
      memcpy((char *)scratch->data + id_bytes, job->indices + first, (size_t)count * sizeof *values);
  if (job->edge_ids)
    memcpy(edge_ids, job->edge_ids + first, id_bytes);
  for (int64_t i = 0; i < count; i++) {
    int64_t at = ends[keys[i]]++;
    job->indices[at] = values[i];
    if (job->edge_ids)
      job->edge_ids[at] = edge_ids[i];
  }
  return GE_OK;
}

static ge_status sort_buckets(void *context, int64_t start, int64_t stop) {
  ge_scratch scratch = {0};
  ge_status status = GE_OK;
  for (int64_t bucket = start; status == GE_OK && bucket < stop; bucket++)
    status = sort_bucket(context, bucket, &scratch);
  ge_free(scratch.data);
  return status;
}

static ge_status sort_edges(sorting *job, bool with_edge_ids, ge_csr *csr) {
  size_t pieces = (size_t)(job->edge_count / job->piece_size + 1);
  if (!(job->cursors = ge_allocate(pieces * sizeof *job->cursors)) ||
      !(job->bucketed_keys = ge_allocate((size_t)job->edge_count * sizeof(int32_t))))
    return GE_NO_MEMORY;
  GE_TRY(ge_parallel_for(job->edge_count, job->piece_size, count_piece, job));
  counts_to_cursors(job);
  GE_TRY(ge_vector_new(GE_I64, job->node_count + 1, &csr->indptr));
  GE_TRY(ge_vector_new(GE_I32, job->edge_count, &csr->indices));
  if (with_edge_ids && job->out_of_order)
    GE_TRY(ge_vector_new(GE_I64, job->edge_count, &csr->edge_ids));
  job->indptr = csr->indptr.data;
  job->indices = csr->indices.data;
  job->edge_ids = csr->edge_ids.data;
  GE_TRY(ge_parallel_for(job->edge_count, job->piece_size, scatter_piece, job));
  return ge_parallel_for(BUCKETS, job->edge_count > LEAST_PIECE ? 16 : BUCKETS, sort_buckets, job);
}

ge_status ge_csr_build(const ge_array *keys, const ge_array *values, int64_t node_count, bool with_edge_ids,
                       ge_csr *csr) {
  sorting job = {
      .keys = keys->data, .values = values->data, .node_count = node_count, .edge_count = keys->shape[0]};
  job.piece_size = GE_MAX(job.edge_count / MOST_PIECES + 1, LEAST_PIECE);
  while (node_count >> job.shift >= BUCKETS)
    job.shift++;
  *csr = (ge_csr){0};
  ge_status status = sort_edges(&job, with_edge_ids, csr);
  ge_free(job.cursors);
  ge_free(job.bucketed_keys);
  if (status != GE_OK)
    ge_csr_release(csr);
  return status;
}

void ge_csr_release(ge_csr *csr) {
  ge_array_release(&csr->indptr);
  ge_array_release(&csr->indices);
  ge_array_release(&csr->edge_ids);
}
