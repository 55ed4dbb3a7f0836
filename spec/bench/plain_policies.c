/* CLOCK and LRU as one would write them in C, for policies.lua to compare with. Like the engine's loop, a
 * batch looks all its nodes up, then admits the misses, and writes down a plan. */
#include <stdbool.h>
#include <stdint.h>

typedef struct plain_cache {
  int32_t capacity, used, hand;
  int32_t *slot_of, *holder, *newer, *older, *plan_slots, *plan_positions;
  uint8_t *seen;
} plain_cache;

static void make_newest(plain_cache *cache, int32_t slot) {
  int32_t after = cache->newer[slot], before = cache->older[slot], ends = cache->capacity;
  cache->newer[before] = after;
  cache->older[after] = before;
  int32_t newest = cache->older[ends];
  cache->newer[newest] = slot;
  cache->older[slot] = newest;
  cache->newer[slot] = ends;
  cache->older[ends] = slot;
}

static int32_t turn_hand(plain_cache *cache) {
  for (;;) {
    cache->hand = cache->hand + 1 == cache->capacity ? 0 : cache->hand + 1;
    if (!cache->seen[cache->hand])
      return cache->hand;
    cache->seen[cache->hand] = 0;
  }
}

/* Returns the number of misses. */
static inline int32_t run_batch(plain_cache *cache, const int32_t *nodes, int32_t count, bool lru) {
  int32_t misses = 0;
  for (int32_t i = 0; i < count; i++) {
    int32_t slot = cache->slot_of[nodes[i]];
    if (slot < 0)
      cache->plan_positions[misses++] = i;
    else if (lru)
      make_newest(cache, slot);
    else
      cache->seen[slot] = 1;
  }
  for (int32_t i = 0; i < misses; i++) {
    int32_t node = nodes[cache->plan_positions[i]], slot = cache->used;
    if (slot < cache->capacity) {
      cache->used++;
    } else {
      slot = lru ? cache->newer[cache->capacity] : turn_hand(cache);
      cache->slot_of[cache->holder[slot]] = -1;
    }
    cache->holder[slot] = node;
    cache->slot_of[node] = cache->plan_slots[i] = slot;
    if (lru)
      make_newest(cache, slot);
  }
  return misses;
}

int32_t plain_clock(plain_cache *cache, const int32_t *nodes, int32_t count) {
  return run_batch(cache, nodes, count, false);
}

int32_t plain_lru(plain_cache *cache, const int32_t *nodes, int32_t count) {
  return run_batch(cache, nodes, count, true);
}
