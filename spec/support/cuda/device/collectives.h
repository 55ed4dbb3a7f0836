// Barriers, shuffles, votes and reductions.
#pragma once

namespace rig {

// A source outside the caller's group of `width` lanes gives the caller's own value.
template <class T> auto shuffle(unsigned mask, T value, int source, int width) {
  using Word = std::conditional_t<std::is_integral_v<T> && sizeof(T) < sizeof(int), int, T>;
  static_assert(sizeof(Word) <= sizeof(uint64_t), "a shuffle moves at most 8 bytes");
  int group = lane() & -width;
  if (source < group || source >= group + width)
    source = lane();
  Word word = value;
  uint64_t bits = 0;
  memcpy(&bits, &word, sizeof word);
  bits = meet_warp(WarpOperation::shuffle, mask, bits, source);
  memcpy(&word, &bits, sizeof word);
  return word;
}

inline unsigned ballot(unsigned mask, bool vote) { return meet_warp(WarpOperation::ballot, mask, vote); }

template <class T, class Combine> T reduce(unsigned mask, T value, Combine combine) {
  T total = value;
  for (unsigned rest = ballot(mask, true); rest; rest &= rest - 1) {
    int source = __builtin_ctz(rest);
    T other = shuffle(mask, value, source, warp_size);
    if (source != lane())
      total = combine(total, other);
  }
  return total;
}

} // namespace rig

inline void __syncthreads(int line = __builtin_LINE()) { rig::meet_block(false, line); }
inline int __syncthreads_count(int vote, int line = __builtin_LINE()) { return rig::meet_block(vote, line); }
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) { return rig::meet_block(vote, line) > 0; }
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) { return !rig::meet_block(!vote, line); }

inline void __syncwarp(unsigned mask = ~0u) { rig::meet_warp(rig::WarpOperation::sync, mask, 0); }

// Convergence is never promised, so every lane is told that it runs alone.
inline unsigned __activemask() { return 1u << rig::lane(); }

inline unsigned __ballot_sync(unsigned mask, int vote) { return rig::ballot(mask, vote); }
inline int __any_sync(unsigned mask, int vote) { return rig::ballot(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return rig::ballot(mask, !vote) == 0; }

template <class T> unsigned __match_any_sync(unsigned mask, T value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  return rig::meet_warp(rig::WarpOperation::match, mask, bits);
}

template <class T> auto __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return rig::shuffle(mask, value, (rig::lane() & -width) + (source & (width - 1)), width);
}

template <class T> auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return rig::shuffle(mask, value, rig::lane() - int(delta % warpSize), width);
}

template <class T> auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return rig::shuffle(mask, value, rig::lane() + int(delta % warpSize), width);
}

// Alone among the shuffles, this one may read from an earlier group.
template <class T> auto __shfl_xor_sync(unsigned mask, T value, int flipped, int width = warpSize) {
  int source = rig::lane() ^ (flipped % warpSize);
  return rig::shuffle(mask, value, source, source < rig::lane() ? warpSize : width);
}

template <class T> T __reduce_add_sync(unsigned mask, T value) {
  return rig::reduce(mask, value, [](T a, T b) { return a + b; });
}

template <class T> T __reduce_min_sync(unsigned mask, T value) {
  return rig::reduce(mask, value, [](T a, T b) { return a < b ? a : b; });
}

template <class T> T __reduce_max_sync(unsigned mask, T value) {
  return rig::reduce(mask, value, [](T a, T b) { return a > b ? a : b; });
}
