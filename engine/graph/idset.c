#include "engine/graph/idset.h"

#include "engine/array/ids.h"
#include "engine/base/workers.h"

enum { GRAIN = 1 << 16 };

typedef struct visit {
  ge_id_set set;
  ge_array ids;
  const int64_t *before;
  int32_t *ranks;
} visit;

void ge_id_range(const ge_array *ids, int64_t *least, int64_t *most) {
  int64_t count = ids->shape[0], low = ge_id_at(ids, 0), high = low;
  if (ids->dtype == GE_I32) { /* a loop of its own, which is vectorised */
    const int32_t *narrow = ids->data;
    int32_t narrow_low = narrow[0], narrow_high = narrow[0];
    for (int64_t i = 1; i < count; i++) {
      narrow_low = GE_MIN(narrow_low, narrow[i]);
      narrow_high = GE_MAX(narrow_high, narrow[i]);
    }
    low = narrow_low;
    high = narrow_high;
  }
  for (int64_t i = 1; ids->dtype != GE_I32 && i < count; i++) {
    low = GE_MIN(low, ge_id_at(ids, i));
    high = GE_MAX(high, ge_id_at(ids, i));
  }
  *least = low;
  *most = high;
}

static ge_status add_ids(void *context, int64_t start, int64_t stop) {
  const visit job = *(visit *)context;
  for (int64_t i = start; i < stop; i++) {
    uint64_t bit = (uint64_t)ge_id_at(&job.ids, i) - (uint64_t)job.set.least, mask = (uint64_t)1 << bit % 64;
    if (bit / 64 >= (uint64_t)job.set.word_count)
      return ge_fail(GE_BAD_INDEX, "an id lies outside its set");
    /* Relaxed, as nobody reads the set before the loop ends. Looking first keeps the line shared. */
    uint64_t *word = &job.set.words[bit / 64];
    if (!(__atomic_load_n(word, __ATOMIC_RELAXED) & mask))
      __atomic_fetch_or(word, mask, __ATOMIC_RELAXED);
  }
  return GE_OK;
}

ge_status ge_id_set_add(ge_id_set set, const ge_array *ids) {
  return ge_parallel_for(ids->shape[0], GRAIN, add_ids, &(visit){.set = set, .ids = *ids});
}

int64_t ge_id_set_count(ge_id_set set, int64_t *before) {
  int64_t count = 0;
  for (int64_t i = 0; i < set.word_count; i++) {
    before[i] = count;
    count += __builtin_popcountll(set.words[i]);
  }
  return count;
}

void ge_id_set_list(ge_id_set set, int64_t *members) {
  for (int64_t i = 0; i < set.word_count; i++) {
    for (uint64_t word = set.words[i]; word; word &= word - 1)
      *members++ = set.least + 64 * i + __builtin_ctzll(word);
  }
}

static ge_status rank_ids(void *context, int64_t start, int64_t stop) {
  const visit job = *(visit *)context;
  for (int64_t i = start; i < stop; i++) {
    uint64_t bit = (uint64_t)ge_id_at(&job.ids, i) - (uint64_t)job.set.least, mask = (uint64_t)1 << bit % 64;
    uint64_t word = bit / 64 < (uint64_t)job.set.word_count ? job.set.words[bit / 64] : 0;
    job.ranks[i] =
        word & mask ? (int32_t)(job.before[bit / 64] + __builtin_popcountll(word & (mask - 1))) : -1;
  }
  return GE_OK;
}

ge_status ge_id_set_rank(ge_id_set set, const int64_t *before, const ge_array *ids, int32_t *ranks) {
  return ge_parallel_for(ids->shape[0], GRAIN, rank_ids, &(visit){set, *ids, before, ranks});
}
