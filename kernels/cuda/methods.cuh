/* Weighted and LABOR rows. */
#pragma once

#include "kernels/cuda/select.cuh"

/* A row's draws depend on each other, so a thread takes a whole row. */
KERNEL ge_select_weighted(ge_hop_arguments a) {
  int64_t first = first_row(a);
  FOR_EACH(row, 0, row_count(a)) {
    int64_t position = first + row, offset = a.indptr[position];
    ge_weighted_row it = {a.starts[row], a.graph_indptr[a.nodes[position] + 1] - a.starts[row], a.usable[row],
                          ge_skips_of(a.method.skipped, position), (uint32_t)position};
    ge_pick_weighted(a.rule, a.method.table, it, a.picks + offset);
    for (int64_t edge = offset; edge < a.indptr[position + 1]; edge++)
      take_edge(a, edge, a.picks[edge]);
  }
}

/* The usable edges of a row as a warp numbers them. Each lane holds its first numbers in registers, so that
 * most rows cross the bus once. */
struct labor_row {
  static constexpr int HELD = 8;
  int64_t start, usable;
  ge_skips skips;
  uint32_t held[HELD];
};

DEVICE uint32_t number_at(const ge_hop_arguments &a, const labor_row &row, int64_t j) {
  return ge_labor_number(a.method.labor, (uint32_t)a.graph_indices[ge_unskip(row.skips, row.start + j)]);
}

DEVICE int64_t count_at_most(const ge_hop_arguments &a, const labor_row &row, uint32_t bound) {
  int64_t count = 0;
#pragma unroll
  for (int i = 0; i < labor_row::HELD; i++)
    count += i * GE_WARP + lane_index() < row.usable && row.held[i] <= bound;
  for (int64_t j = labor_row::HELD * GE_WARP + lane_index(); j < row.usable; j += GE_WARP)
    count += number_at(a, row, j) <= bound;
  return warp_sum(count);
}

/* Gives a number below which every edge stays, and how many of those that equal it do. */
DEVICE uint32_t find_bound(const ge_hop_arguments &a, const labor_row &row, int64_t *ties) {
  uint32_t low = 0, high = UINT32_MAX, middle = ge_labor_bound(a.rule.fanout, row.usable) / 3 * 2;
  int64_t below_low = 0;
  while (low < high) {
    int64_t count = count_at_most(a, row, middle);
    if (count <= a.rule.fanout)
      low = middle + 1, below_low = count;
    if (count >= a.rule.fanout)
      high = middle;
    uint32_t half = (high - low) / 2;
    middle = low + (half < low || low == 0 ? half : low);
  }
  *ties = a.rule.fanout - below_low;
  return low;
}

/* A warp a row. */
KERNEL ge_select_labor(ge_hop_arguments a) {
  int64_t first = first_row(a);
  unsigned earlier = (1u << lane_index()) - 1;
  FOR_EACH_BY_WARP(at, row_count(a)) {
    labor_row row = {a.starts[at], a.usable[at], ge_skips_of(a.method.skipped, first + at), {}};
    bool takes_all = ge_takes_all(a.rule, row.usable);
    int64_t edge = a.indptr[first + at], end = a.indptr[first + at + 1], ties = 0;
#pragma unroll
    for (int i = 0; i < labor_row::HELD; i++)
      row.held[i] = !takes_all && i * GE_WARP + lane_index() < row.usable
                        ? number_at(a, row, i * GE_WARP + lane_index())
                        : 0;
    uint32_t bound = takes_all ? 0 : find_bound(a, row, &ties);
    for (int64_t j = lane_index(); edge < end; j += GE_WARP) {
      bool inside = j < row.usable;
      uint32_t number = inside && !takes_all ? number_at(a, row, j) : 0;
      unsigned tied = __ballot_sync(ALL_LANES, inside && number == bound);
      bool stays =
          inside && (takes_all || number < bound || (number == bound && __popc(tied & earlier) < ties));
      unsigned staying = __ballot_sync(ALL_LANES, stays);
      if (stays)
        take_edge(a, edge + __popc(staying & earlier), ge_unskip(row.skips, row.start + j));
      edge += __popc(staying);
      ties -= __popc(tied);
    }
  }
}
