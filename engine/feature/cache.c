#include "engine/feature/cache.h"

#include <inttypes.h>
#include <string.h>

#include "engine/feature/gpu.h"

static ge_status make_memory(ge_cache *cache, const ge_array *table, ge_gpu *const *gpus) {
  ge_cache_memory *memory = &cache->memory;
  GE_TRY(ge_vector_new(GE_I32, cache->node_count + cache->capacity, &memory->directory));
  memset(memory->directory.data, -1, ge_array_bytes(&memory->directory));
  int64_t rows = (cache->capacity + memory->count - 1) / memory->count;
  for (int i = 0; i < memory->count; i++) {
    ge_route route = cache->route;
    route.gpu = gpus[i];
    ge_status status = route.gpu
                           ? ge_gpu_rows_new(route, GE_LASTING, table, table->dtype, rows, &memory->parts[i])
                           : ge_rows_new(NULL, table, table->dtype, rows, &memory->parts[i]);
    if (status == GE_NO_MEMORY)
      return ge_fail(status, "%s: lower cache.%s.size", ge_error(), route.gpu ? "gpu" : "host");
    GE_TRY(status);
  }
  return GE_OK;
}

static ge_status join_parts(ge_cache *cache) {
  const ge_cache_memory *memory = &cache->memory;
  ge_array staged = {0};
  for (int i = 0; i < memory->count; i++)
    GE_TRY(ge_gpu_reach(cache->route.gpu, ge_gpu_of(&memory->parts[i])));
  GE_TRY(ge_gpu_vector_new(cache->route, GE_STAGING, GE_I64, memory->count, &staged));
  for (int i = 0; i < memory->count; i++)
    ((void **)staged.data)[i] = memory->parts[i].data;
  ge_status status = ge_gpu_upload(cache->route, &staged, &cache->addresses);
  ge_array_release(&staged);
  return status;
}

ge_status ge_cache_open(ge_cache *cache, const ge_array *table, int64_t capacity, ge_route route,
                        const ge_cache_source *source) {
  *cache = (ge_cache){.route = route, .capacity = capacity, .node_count = table->shape[0]};
  ge_cache_memory *memory = &cache->memory;
  if (cache->node_count > INT32_MAX)
    return ge_fail(GE_BAD_VALUE, "a cached table has at most %d rows, not %" PRId64, INT32_MAX,
                   cache->node_count);
  memory->count = source ? source->memory.count : 1;
  memory->own = source ? source->memory.own : 0;
  if (route.gpu && capacity > GE_ON_PEER)
    return ge_fail(GE_BAD_VALUE, "a GPU cache holds at most %d rows: lower cache.gpu.size", GE_ON_PEER);
  if (source && source->memory.directory.buffer) {
    memory->directory = ge_array_share(&source->memory.directory);
    for (int i = 0; i < memory->count; i++)
      memory->parts[i] = ge_array_share(&source->memory.parts[i]);
  } else {
    GE_TRY(make_memory(cache, table, source ? source->gpus : &route.gpu));
  }
  cache->slot_of = memory->directory.data;
  cache->holder = cache->slot_of + cache->node_count;
  return memory->count > 1 ? join_parts(cache) : GE_OK;
}

void ge_cache_close(ge_cache *cache) {
  /* Freeing a peer's part waits for that GPU, and not for the one that reads it. */
  if (cache->addresses.buffer)
    cache->route.gpu->backend->settle(cache->route.gpu->context);
  ge_array_release(&cache->addresses);
  ge_array_release(&cache->memory.directory);
  for (int i = 0; i < cache->memory.count; i++)
    ge_array_release(&cache->memory.parts[i]);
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

/* Each GPU loads its own part. No queue orders that against the one that gathers, so the host does. */
static ge_status read_into_parts(const ge_cache *cache, const ge_table *table, ge_workers *workers,
                                 ge_keyed *moves, int64_t count, int64_t *disk_bytes) {
  const ge_cache_memory *memory = &cache->memory;
  ge_keyed *dealt = moves + count;
  GE_TRY(GE_ON(cache->route.gpu, drain, cache->route.queue));
  for (int part = 0; part < memory->count; part++) {
    int64_t length = 0;
    for (int64_t i = 0; i < count; i++) {
      if (moves[i].value % memory->count == part)
        dealt[length++] = (ge_keyed){moves[i].key, moves[i].value / memory->count};
    }
    ge_route route = cache->route;
    route.gpu = ge_gpu_of(&memory->parts[part]);
    GE_TRY(ge_gpu_table_read(route, table, workers, dealt, length, &memory->parts[part], disk_bytes));
    GE_TRY(GE_ON(route.gpu, drain, route.queue));
    if (part != memory->own)
      ge_gpu_trim(route.gpu);
  }
  return GE_OK;
}

/* `moves` has room for twice `count`. */
static ge_status read_rows(const ge_cache *cache, const ge_table *table, ge_workers *workers, ge_keyed *moves,
                           int64_t count, int64_t *disk_bytes) {
  if (cache->memory.count > 1)
    return read_into_parts(cache, table, workers, moves, count, disk_bytes);
  if (cache->route.gpu)
    return ge_gpu_table_read(cache->route, table, workers, moves, count, ge_cache_rows(cache), disk_bytes);
  return ge_table_read(table, workers, moves, count, ge_cache_rows(cache), disk_bytes);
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
  ge_status status = read_rows(cache, table, workers, moves, count, disk_bytes);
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
  ge_status status = cache->route.gpu
                         ? ge_gpu_move_rows(cache->route, gathered, moves, count, ge_cache_rows(cache))
                         : ge_move_rows(workers, gathered, moves, count, ge_cache_rows(cache));
  for (int64_t i = claims - 1; i >= 0; i--) {
    if (slots[i] < 0 || cache->holder[slots[i]] != SETTLED)
      continue;
    cache->holder[slots[i]] = -1;
    if (status == GE_OK)
      assign(cache, slots[i], ids[positions[i]]);
  }
  return status;
}

ge_status ge_cache_list(const ge_cache *cache, const ge_array *on_gpu) {
  ge_array listed = ge_array_slice(&cache->memory.directory, 0, cache->node_count);
  if (cache->memory.count > 1) {
    ge_array_release(&listed);
    GE_TRY(ge_vector_new(GE_I32, cache->node_count, &listed));
    for (int64_t node = 0; node < cache->node_count; node++) {
      int32_t slot = cache->slot_of[node];
      ((int32_t *)listed.data)[node] = ge_cache_is_on_peer(cache, slot) ? slot + GE_ON_PEER : slot;
    }
  }
  ge_status status = ge_gpu_copy(cache->route, on_gpu, &listed);
  ge_array_release(&listed);
  return status;
}
