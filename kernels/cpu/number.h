/* Local ids from a bitmap and a population count, in place of a hash table. */
#pragma once

#include "kernels/cpu/kernels.h"

static inline uint32_t count_below(uint32_t bits, uint32_t node) {
  return (uint32_t)__builtin_popcount(bits & ((1u << node % 32) - 1));
}

/* Writes eight at a time, needed or not, because a loop of the exact length is mispredicted in every cell. */
static inline void list_bits(uint32_t bits, uint32_t first_node, int32_t *nodes) {
  for (uint64_t left = bits; left; nodes += GE_SPARE_NODES) {
    for (int i = 0; i < GE_SPARE_NODES; i++, left &= left - 1)
      nodes[i] = (int32_t)(first_node + (uint32_t)__builtin_ctzll(left | (uint64_t)1 << 32));
  }
}

static int64_t number_members(ge_node_set set, int32_t *nodes, int64_t known, int32_t *locals) {
  uint32_t known_before = 0, count = (uint32_t)known;
  for (int64_t word = 0; word < set.summary_words; word++) {
    for (uint64_t used = set.summary[word]; used; used &= used - 1) {
      uint32_t at = (uint32_t)word * 64 + (uint32_t)__builtin_ctzll(used);
      uint32_t earlier = set.cells[at].known | set.cells[at].fresh, fresh = set.members[at] & ~earlier;
      set.cells[at] = (ge_cell){earlier, known_before, fresh, count};
      list_bits(fresh, at * 32, nodes + count);
      known_before += (uint32_t)__builtin_popcount(earlier);
      count += (uint32_t)__builtin_popcount(fresh);
    }
  }
  /* Backwards, so that a repeated seed keeps its first position. */
  for (int64_t i = known - 1; i >= 0; i--) {
    ge_cell cell = set.cells[nodes[i] / 32];
    locals[cell.known_before + count_below(cell.known, (uint32_t)nodes[i])] = (int32_t)i;
  }
  return count;
}

/* Whether a node is fresh cannot be predicted, so both answers are worked out. */
static void relabel_sources(ge_node_set set, const int32_t *locals, int32_t *sources, int64_t count) {
  enum { AHEAD = 32 };
  for (int64_t i = 0; i < count; i++) {
    if (i + AHEAD < count)
      __builtin_prefetch(&set.cells[(uint32_t)sources[i + AHEAD] / 32]);
    uint32_t node = (uint32_t)sources[i];
    ge_cell cell = set.cells[node / 32];
    uint32_t is_fresh = 0 - (cell.fresh >> node % 32 & 1);
    uint32_t as_known = (uint32_t)locals[(cell.known_before + count_below(cell.known, node)) & ~is_fresh];
    uint32_t as_fresh = cell.fresh_before + count_below(cell.fresh, node);
    sources[i] = (int32_t)((as_fresh & is_fresh) | (as_known & ~is_fresh));
  }
}
