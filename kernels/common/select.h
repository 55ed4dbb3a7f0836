/* Which of a node's in-edges a hop takes. Every back end must give exactly these positions, in this order. */
#pragma once

#include "kernels/common/random.h"

typedef struct ge_selection {
  ge_stream stream;
  int32_t fanout; /* -1 takes every edge */
  bool replace;
} ge_selection;

GE_INLINE bool ge_takes_all(ge_selection rule, int64_t degree) {
  return rule.fanout < 0 || degree <= (rule.replace ? 0 : rule.fanout);
}

GE_INLINE int64_t ge_pick_count(ge_selection rule, int64_t degree) {
  return ge_takes_all(rule, degree) ? degree : rule.fanout;
}

/* Without replacement this is Floyd's algorithm: draw j is below degree - fanout + j + 1, and a position that
 * is already taken gives way to the last one of that range, which cannot be. */
GE_INLINE int64_t ge_pick_range(ge_selection rule, int64_t degree, int32_t draw) {
  return rule.replace ? degree : degree - rule.fanout + draw + 1;
}

/* Writes the raw draws of a row that is not taken whole, as offsets from `start`. */
GE_INLINE void ge_draw_picks(ge_selection rule, uint32_t position, int64_t start, int64_t degree,
                             int64_t *picks) {
  ge_words words = {{0, 0, 0, 0}};
  for (int32_t j = 0; j < rule.fanout; j++) {
    if (j % 4 == 0)
      words = ge_philox(rule.stream, position, (uint32_t)j / 4);
    uint64_t range = (uint64_t)ge_pick_range(rule, degree, j);
    picks[j] = start + (int64_t)ge_draw_below(rule.stream, position, (uint32_t)j, words.at[j % 4], range);
  }
}

/* Turns raw draws into distinct ones. Quadratic, which is fastest for the usual fan-outs. */
GE_INLINE void ge_resolve_repeats(ge_selection rule, int64_t start, int64_t degree, int64_t *picks) {
  for (int32_t j = 1; j < rule.fanout; j++) {
    bool taken = false;
    for (int32_t i = 0; i < j; i++)
      taken |= picks[i] == picks[j];
    if (taken)
      picks[j] = start + ge_pick_range(rule, degree, j) - 1;
  }
}
