#include "engine/feature/cache.h"

#include <inttypes.h>
#include <string.h>

#include "engine/feature/gpu.h"

ge_status ge_cache_open(ge_cache *cache, const ge_array *table, int64_t capacity, ge_route route) {
  *cache = (ge_cache){.route = route, .capacity = capacity, .node_count = table->shape[0]};
  if (cache->node_count > INT32_MAX)
    return ge_fail(GE_BAD_VALUE, "a cached table has at most %d rows, not %" PRId64, INT32_MAX,
                   cache->node_count);
  size_t bytes = (size_t)(cache->node_count + capacity) * sizeof(int32_t);
  if (!(cache->slot_of = ge_allocate(bytes)))
    return GE_NO_MEMORY;
  memset(cache->slot_of, -1, bytes);
  cache->holder = cache->slot_of + cache->node_count;
  ge_status status = route.gpu
                         ? ge_gpu_rows_new(route, GE_LASTING, table, table->dtype, capacity, &cache->rows)
                         : ge_rows_new(NULL, table, table->dtype, capacity, &cache->rows);
  if (status == GE_NO_MEMORY)
    return ge_fail(status, "%s: lower cache.%s.size", ge_error(), route.gpu ? "gpu" : "host");
  return status;
}

void ge_cache_close(ge_cache *cache) {
  ge_array_release(&cache->rows);
  ge_free(cache->slot_of);
}

static void vacate(ge_cache *cache, int64_t slot) {
  if (slot < 0 || cache->holder[slot] < 0)
    return;
  cache->slot_of[cache->holder[slot]] = -1;
  cache->holder[slot] = -1;
}

static void assign(ge_cache *cache, int64_t slot, int64_t node) {
  vacate(cache, slot);
  vacate(cache, cache->slot_of[node]);
  cache->holder[slot] = (int32_t)node;
  cache->slot_of[node] = (int32_t)slot;
}

static ge_status check_holders(const ge_cache *cache, const ge_array *holders) {
  bool valid = holders->dtype == GE_I32 && holders->dims == 1 && holders->shape[0] == cache->capacity;
  for (int64_t slot = 0; valid && slot < cache->capacity; slot++) {
    int32_t node = ((const int32_t *)holders->data)[slot];
    valid = node >= -1 && node < cache->node_count;
  }
  return valid ? GE_OK
               : ge_fail(GE_POLICY_ERROR, "the policy did not name a node for each slot of its cache");
}

ge_status ge_cache_load(ge_cache *cache, const ge_table *table, ge_workers *workers, const ge_array *holders,
                        int64_t *loaded, int64_t *disk_bytes) {
  GE_TRY(check_holders(cache, holders));
  const int32_t *wanted = holders->data;
  ge_keyed *moves = ge_allocate(2 * (size_t)cache->capacity * sizeof *moves);
  if (!moves)
    return GE_NO_MEMORY;
  int64_t count = 0;
  for (int64_t slot = 0; slot < cache->capacity; slot++) {
    if (cache->holder[slot] == wanted[slot])
      continue;
    vacate(cache, slot);
    if (wanted[slot] >= 0)
      moves[count++] = (ge_keyed){(uint64_t)wanted[slot], slot};
  }
  ge_status status = cache->route.gpu ? ge_gpu_table_read(cache->route, table, workers, moves, count,
                                                          &cache->rows, disk_bytes)
                                      : ge_table_read(table, workers, moves, count, &cache->rows, disk_bytes);
  for (int64_t i = 0; status == GE_OK && i < count; i++)
    assign(cache, moves[i].value, (int64_t)moves[i].key);
  *loaded += count;
  ge_free(moves);
  return status;
}

ge_status ge_cache_admit(ge_cache *cache, ge_workers *workers, const ge_plan *plan, const ge_array *nodes,
                         const int32_t *firsts, const ge_array *gathered, ge_keyed *moves) {
  const int32_t *slots = plan->slots.data, *positions = plan->positions.data, *ids = nodes->data;
  int64_t claims = plan->slots.shape[0], count = 0;
  for (int64_t i = 0; i < claims; i++) {
    if (slots[i] < -1 || slots[i] >= cache->capacity || (uint32_t)positions[i] >= nodes->shape[0])
      return ge_fail(GE_POLICY_ERROR, "the policy's plan names a slot or a node that does not exist");
  }
  /* The last claimant of a slot wins, so walk backwards and mark each slot that is settled. */
  enum { SETTLED = -2 };
  for (int64_t i = claims - 1; i >= 0; i--) {
    if (slots[i] < 0 || cache->holder[slots[i]] == SETTLED)
      continue;
    vacate(cache, slots[i]);
    cache->holder[slots[i]] = SETTLED;
    moves[count++] = (ge_keyed){(uint64_t)(firsts ? firsts[positions[i]] : positions[i]), slots[i]};
  }
  ge_status status = cache->route.gpu ? ge_gpu_move_rows(cache->route, gathered, moves, count, &cache->rows)
                                      : ge_move_rows(workers, gathered, moves, count, &cache->rows);
  for (int64_t i = claims - 1; i >= 0; i--) {
    if (slots[i] < 0 || cache->holder[slots[i]] != SETTLED)
      continue;
    cache->holder[slots[i]] = -1;
    if (status == GE_OK)
      assign(cache, slots[i], ids[positions[i]]);
  }
  return status;
}
