#include "engine/graph/edge_set.h"

#include <string.h>

#include "engine/array/operations.h"
#include "engine/graph/idset.h"

/* Links are compared a part of the edges at a time, as a copy of them all would outweigh the graph. */
enum { PARTS = 4, ROWS_BETWEEN_CHECKS = 1 << 16, EDGES_AT_ONCE = 256 };

static bool has(const uint64_t *words, int64_t id) { return words[id / 64] >> id % 64 & 1; }

static int64_t id_at(const ge_graph *graph, int64_t position) {
  const int64_t *ids = graph->in.edge_ids.data;
  return ids ? ids[position] : position;
}

static ge_status check_in(int64_t node) { return node % ROWS_BETWEEN_CHECKS ? GE_OK : ge_check_interrupt(); }

/* The edges of some nodes' links, grouped by their lower end. */
typedef struct grouping {
  const ge_graph *graph;
  int64_t *cursors; /* for each node: the size of its group, then where that is written, and so its end */
  int64_t *leader;  /* for each higher end, within one group */
  int32_t *higher_ends;
  int64_t *ids;
} grouping;

typedef struct pending_edge {
  int32_t lower, higher;
  int64_t at;
} pending_edge;

/* Cursors and groups lie far apart in memory, so each is asked for a loop before its use. */
static void place_edges(const grouping *job, const pending_edge *edges, int count) {
  int64_t positions[EDGES_AT_ONCE];
  for (int i = 0; i < count; i++)
    __builtin_prefetch(job->cursors + edges[i].lower, 1);
  for (int i = 0; i < count; i++)
    positions[i] = job->cursors[edges[i].lower]++;
  if (!job->ids)
    return;
  for (int i = 0; i < count; i++) {
    __builtin_prefetch(job->higher_ends + positions[i], 1);
    __builtin_prefetch(job->ids + positions[i], 1);
  }
  for (int i = 0; i < count; i++) {
    job->higher_ends[positions[i]] = edges[i].higher;
    job->ids[positions[i]] = id_at(job->graph, edges[i].at);
  }
}

/* Counts the edges whose lower end is in [first, stop), or stores them once there is room. */
static ge_status group_edges(const grouping *job, int64_t first, int64_t stop) {
  const int64_t *indptr = job->graph->in.indptr.data;
  const int32_t *indices = job->graph->in.indices.data;
  pending_edge pending[EDGES_AT_ONCE];
  int count = 0;
  for (int64_t node = first; node < job->graph->node_count; node++) {
    GE_TRY(check_in(node));
    for (int64_t at = indptr[node]; at < indptr[node + 1]; at++) {
      int32_t lower = GE_MIN((int32_t)node, indices[at]), higher = GE_MAX((int32_t)node, indices[at]);
      pending[count] = (pending_edge){lower, higher, at};
      count += (lower >= first) & (lower < stop) & (lower != higher); /* a branch would be unpredictable */
      if (count == EDGES_AT_ONCE) {
        place_edges(job, pending, count);
        count = 0;
      }
    }
  }
  place_edges(job, pending, count);
  return GE_OK;
}

/* Flips the bit of each edge whose leader is among `chosen`, or for NULL that of each leader. */
static void flip_group(const grouping *job, int64_t start, int64_t stop, const uint64_t *chosen,
                       uint64_t *words) {
  for (int64_t i = start; i < stop; i++)
    job->leader[job->higher_ends[i]] = INT64_MAX;
  for (int64_t i = start; i < stop; i++)
    job->leader[job->higher_ends[i]] = GE_MIN(job->leader[job->higher_ends[i]], job->ids[i]);
  for (int64_t i = start; i < stop; i++) {
    int64_t id = job->ids[i], leader = job->leader[job->higher_ends[i]];
    if (chosen ? has(chosen, leader) : leader == id)
      words[id / 64] ^= (uint64_t)1 << id % 64;
  }
}

static ge_status flip_groups(grouping *job, const uint64_t *chosen, uint64_t *words) {
  int64_t node_count = job->graph->node_count, room = job->graph->edge_count / PARTS;
  if (!(job->cursors = ge_allocate((size_t)node_count * sizeof(int64_t))) ||
      !(job->leader = ge_allocate((size_t)node_count * sizeof(int64_t))))
    return GE_NO_MEMORY;
  GE_TRY(group_edges(job, 0, node_count));
  for (int64_t node = 0; node < node_count; node++)
    room = GE_MAX(room, job->cursors[node]);
  if (!(job->higher_ends = ge_allocate((size_t)room * sizeof(int32_t))) ||
      !(job->ids = ge_allocate((size_t)room * sizeof(int64_t))))
    return GE_NO_MEMORY;
  for (int64_t first = 0, stop = 0; first < node_count; first = stop) {
    for (int64_t used = 0; stop < node_count && used + job->cursors[stop] <= room; stop++) {
      int64_t size = job->cursors[stop];
      job->cursors[stop] = used;
      used += size;
    }
    GE_TRY(group_edges(job, first, stop));
    for (int64_t node = first; node < stop; node++)
      flip_group(job, node == first ? 0 : job->cursors[node - 1], job->cursors[node], chosen, words);
  }
  return GE_OK;
}

/* Releases the set on failure. */
static ge_status flip_links(const ge_graph *graph, const uint64_t *chosen, ge_array *set) {
  grouping job = {.graph = graph};
  ge_status status = flip_groups(&job, chosen, set->data);
  ge_free(job.cursors);
  ge_free(job.leader);
  ge_free(job.higher_ends);
  ge_free(job.ids);
  if (status != GE_OK)
    ge_array_release(set);
  return status;
}

ge_status ge_link_leaders(const ge_graph *graph, ge_array *leaders) {
  GE_TRY(ge_vector_new(GE_I64, ge_edge_set_length(graph), leaders));
  return flip_links(graph, NULL, leaders);
}

ge_status ge_edges_outside_links(const ge_graph *graph, const ge_array *leaders, ge_array *rest) {
  GE_TRY(ge_vector_new(GE_I64, ge_edge_set_length(graph), rest));
  uint64_t *words = memset(rest->data, 0xff, ge_array_bytes(rest));
  if (graph->edge_count % 64)
    words[graph->edge_count / 64] >>= 64 - graph->edge_count % 64;
  return flip_links(graph, leaders->data, rest);
}

/* A set that gives each member's position among the others. */
typedef struct ranking {
  const uint64_t *words;
  int64_t *before, count;
} ranking;

static ge_status rank_set(const ge_array *set, ranking *ranks) {
  if (!(ranks->before = ge_allocate(ge_array_bytes(set))))
    return GE_NO_MEMORY;
  ranks->words = set->data;
  ranks->count = ge_id_set_count((ge_id_set){set->data, set->shape[0], 0}, ranks->before);
  return GE_OK;
}

static int64_t rank_of(const ranking *ranks, int64_t id) {
  return ranks->before[id / 64] +
         __builtin_popcountll(ranks->words[id / 64] & (((uint64_t)1 << id % 64) - 1));
}

static ge_status list_pairs(const ge_graph *graph, const ranking *ranks, ge_array *pairs) {
  GE_TRY(ge_array_new(GE_I32, 2, (int64_t[]){ranks->count, 2}, pairs));
  const int64_t *indptr = graph->in.indptr.data;
  const int32_t *indices = graph->in.indices.data;
  for (int64_t node = 0; node < graph->node_count; node++) {
    GE_TRY(check_in(node));
    for (int64_t at = indptr[node]; at < indptr[node + 1]; at++) {
      if (has(ranks->words, id_at(graph, at))) {
        int32_t *pair = (int32_t *)pairs->data + 2 * rank_of(ranks, id_at(graph, at));
        pair[0] = indices[at];
        pair[1] = (int32_t)node;
      }
    }
  }
  return GE_OK;
}

ge_status ge_edge_set_pairs(const ge_graph *graph, const ge_array *set, ge_array *pairs) {
  ranking ranks;
  GE_TRY(rank_set(set, &ranks));
  *pairs = (ge_array){0};
  ge_status status = list_pairs(graph, &ranks, pairs);
  ge_free(ranks.before);
  if (status != GE_OK)
    ge_array_release(pairs);
  return status;
}

/* A graph that was given as a CSR may list a row's edges in any order of their ids. */
static ge_status sort_row(int64_t *ids, int32_t *sources, int64_t count) {
  int64_t sorted = 1;
  while (sorted < count && ids[sorted - 1] < ids[sorted])
    sorted++;
  if (sorted >= count)
    return GE_OK;
  ge_keyed *items = ge_allocate(2 * (size_t)count * sizeof *items);
  if (!items)
    return GE_NO_MEMORY;
  for (int64_t i = 0; i < count; i++)
    items[i] = (ge_keyed){(uint64_t)ids[i], sources[i]};
  const ge_keyed *result = ge_sort_keyed(items, items + count, count);
  for (int64_t i = 0; i < count; i++) {
    ids[i] = (int64_t)result[i].key;
    sources[i] = (int32_t)result[i].value;
  }
  ge_free(items);
  return GE_OK;
}

static ge_status fill_rows(const ge_graph *graph, const ranking *ranks, ge_csr *csr) {
  GE_TRY(ge_vector_new(GE_I64, graph->node_count + 1, &csr->indptr));
  GE_TRY(ge_vector_new(GE_I32, ranks->count, &csr->indices));
  if (graph->in.edge_ids.buffer)
    GE_TRY(ge_vector_new(GE_I64, ranks->count, &csr->edge_ids));
  const int64_t *indptr = graph->in.indptr.data;
  const int32_t *indices = graph->in.indices.data;
  int64_t *starts = csr->indptr.data, *ids = csr->edge_ids.data, next = 0, in_place = 0;
  int32_t *sources = csr->indices.data;
  for (int64_t node = 0; node < graph->node_count; node++) {
    GE_TRY(check_in(node));
    for (int64_t at = indptr[node]; at < indptr[node + 1]; at++) {
      if (!has(ranks->words, id_at(graph, at)))
        continue;
      if (ids)
        ids[next] = rank_of(ranks, id_at(graph, at));
      sources[next++] = indices[at];
    }
    starts[node + 1] = next;
    if (ids)
      GE_TRY(sort_row(ids + starts[node], sources + starts[node], next - starts[node]));
  }
  while (ids && in_place < next && ids[in_place] == in_place)
    in_place++;
  if (in_place == next)
    ge_array_release(&csr->edge_ids);
  return GE_OK;
}

ge_status ge_edge_set_rows(const ge_graph *graph, const ge_array *set, ge_csr *csr) {
  ranking ranks;
  GE_TRY(rank_set(set, &ranks));
  *csr = (ge_csr){0};
  ge_status status = fill_rows(graph, &ranks, csr);
  ge_free(ranks.before);
  if (status != GE_OK)
    ge_csr_release(csr);
  return status;
}
