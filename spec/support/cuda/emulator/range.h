#pragma once

#include <stddef.h>
#include <stdint.h>

namespace rig {

struct Range {
  uintptr_t start = 0;
  size_t size = 0;

  uintptr_t end() const { return start + size; }
  char *bytes() const { return reinterpret_cast<char *>(start); }
  bool holds(Range inner) const { return inner.size <= size && inner.start - start <= size - inner.size; }
  bool overlaps(Range other) const { return start < other.end() && other.start < end(); }
};

inline Range range_at(const void *start, size_t size) { return {reinterpret_cast<uintptr_t>(start), size}; }

} // namespace rig
