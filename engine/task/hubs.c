#include "engine/task/hubs.h"

enum { HUB_DEGREE = 4096, SCANS_BEFORE_INDEX = 8, EDGES_A_BUCKET = 8, AHEAD = 16 };

/* The row's offsets, grouped by a hash of their sources. Bucket b is offsets[starts[b] .. starts[b + 1]). */
struct ge_row_index {
  int64_t start, stop;
  uint32_t bucket_count;
  uint32_t *offsets;
  uint32_t starts[];
};

typedef struct hub {
  _Atomic int64_t scans;
  ge_row_index *_Atomic index;
} hub;

/* Two hubs start at least HUB_DEGREE edges apart, so a hub's index in the table follows from its start. */
struct ge_hubs {
  const uint32_t *sources;
  int64_t count;
  hub table[];
};

ge_status ge_hubs_new(const ge_graph *graph, ge_hubs **hubs) {
  int64_t count = graph->edge_count / HUB_DEGREE;
  if (!(*hubs = ge_allocate(sizeof **hubs + (size_t)count * sizeof(hub))))
    return GE_NO_MEMORY;
  (*hubs)->sources = graph->in.indices.data;
  (*hubs)->count = count;
  return GE_OK;
}

void ge_hubs_free(ge_hubs *hubs) {
  for (int64_t i = 0; hubs && i < hubs->count; i++)
    ge_free(hubs->table[i].index);
  ge_free(hubs);
}

static uint32_t bucket_of(uint32_t source, uint32_t bucket_count) {
  return (uint32_t)((source * UINT64_C(0x9E3779B97F4A7C15) >> 32) * bucket_count >> 32);
}

static ge_row_index *new_index(const uint32_t *sources, int64_t start, int64_t stop) {
  uint32_t degree = (uint32_t)(stop - start), buckets = degree / EDGES_A_BUCKET;
  ge_row_index *made = ge_allocate(sizeof *made + ((size_t)buckets + 1 + degree) * sizeof(uint32_t));
  if (!made)
    return NULL;
  uint32_t *starts = made->starts, *offsets = starts + buckets + 1;
  for (int64_t at = start; at < stop; at++) {
    __builtin_prefetch(starts + bucket_of(sources[GE_MIN(at + AHEAD, stop - 1)], buckets), 1);
    starts[bucket_of(sources[at], buckets)]++;
  }
  for (uint32_t bucket = 0; bucket < buckets; bucket++)
    starts[bucket + 1] += starts[bucket];
  for (int64_t at = stop - 1; at >= start; at--) {
    /* A bucket's start is fetched first, since it says which offset to fetch. */
    __builtin_prefetch(starts + bucket_of(sources[GE_MAX(at - AHEAD - AHEAD, start)], buckets), 1);
    __builtin_prefetch(offsets + starts[bucket_of(sources[GE_MAX(at - AHEAD, start)], buckets)], 1);
    offsets[--starts[bucket_of(sources[at], buckets)]] = (uint32_t)(at - start);
  }
  made->start = start, made->stop = stop;
  made->bucket_count = buckets;
  made->offsets = offsets;
  return made;
}

ge_status ge_hubs_index(ge_hubs *hubs, int64_t start, int64_t stop, const ge_row_index **index) {
  *index = NULL;
  if (stop - start < HUB_DEGREE || stop - start > UINT32_MAX)
    return GE_OK;
  hub *it = &hubs->table[start / HUB_DEGREE];
  /* One thread makes the index, and the others scan meanwhile. */
  if (!atomic_load(&it->index) && it->scans++ == SCANS_BEFORE_INDEX) {
    ge_row_index *made = new_index(hubs->sources, start, stop);
    if (!made) {
      it->scans = 0;
      return GE_NO_MEMORY;
    }
    it->index = made;
  }
  /* The rows of a damaged graph may overlap. */
  const ge_row_index *found = it->index;
  if (found && found->start == start && found->stop == stop)
    *index = found;
  return GE_OK;
}

ge_offsets ge_row_candidates(const ge_row_index *index, uint32_t source) {
  const uint32_t *ends = index->starts + bucket_of(source, index->bucket_count);
  return (ge_offsets){index->offsets + ends[0], ends[1] - ends[0]};
}
