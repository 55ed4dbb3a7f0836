/* Local ids from a bitmap and a population count, in place of a hash table. */
#pragma once

#include "kernels/cpu/kernels.h"

static inline uint32_t rank_of(ge_node_set set, uint32_t node) {
  ge_cell cell = set.cells[node / 32];
  return cell.rank + (uint32_t)__builtin_popcount(cell.members & ((1u << node % 32) - 1));
}

static int64_t rank_members(ge_node_set set) {
  uint32_t members = 0;
  for (int64_t word = 0; word < set.summary_words; word++) {
    for (uint64_t used = set.summary[word]; used; used &= used - 1) {
      ge_cell *cell = &set.cells[word * 64 + __builtin_ctzll(used)];
      cell->rank = members;
      members += (uint32_t)__builtin_popcount(cell->members);
    }
  }
  return members;
}

static int64_t number_members(ge_node_set set, int64_t members, int32_t *nodes, int64_t known,
                              int32_t *locals) {
  memset(locals, -1, (size_t)members * sizeof *locals);
  /* Backwards, so that a repeated seed keeps its first position. */
  for (int64_t i = known - 1; i >= 0; i--)
    locals[rank_of(set, (uint32_t)nodes[i])] = (int32_t)i;
  int32_t count = (int32_t)known;
  for (int64_t word = 0; word < set.summary_words; word++) {
    for (uint64_t used = set.summary[word]; used; used &= used - 1) {
      int32_t cell = (int32_t)word * 64 + __builtin_ctzll(used);
      for (uint32_t left = set.cells[cell].members; left; left &= left - 1, locals++) {
        /* Whether a node is new cannot be predicted, so this has no branch. */
        int32_t is_new = *locals < 0;
        nodes[count] = cell * 32 + __builtin_ctz(left);
        *locals += (count + 1) & -is_new;
        count += is_new;
      }
    }
  }
  return count;
}

static void relabel_sources(ge_node_set set, const int32_t *locals, int32_t *sources, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    sources[i] = (int32_t)rank_of(set, (uint32_t)sources[i]);
  /* A pass of its own keeps more of these cache misses in flight. */
  for (int64_t i = 0; i < count; i++)
    sources[i] = locals[sources[i]];
}
