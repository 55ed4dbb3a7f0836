/* What the fuzz targets share. Besides crashes, each looks for two ways of reading that disagree. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/array/elements.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool condition) {
  if (!condition)
    abort();
}

/* The path of a file in memory that holds these bytes, until the next call. */
static inline const char *file_with(const uint8_t *data, size_t size) {
  static int descriptor = -1;
  static char path[32];
  if (descriptor < 0)
    descriptor = memfd_create("input", 0);
  require(ftruncate(descriptor, (off_t)size) == 0 && pwrite(descriptor, data, size, 0) == (ssize_t)size);
  snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
  return path;
}

/* Adds an array's values to a digest, whatever their type, and releases it. */
static inline void digest_array(uint64_t *digest, ge_array *array) {
  for (int64_t i = 0; array->buffer && i < ge_array_count(array); i++) {
    double value;
    uint64_t bits;
    ge_read_reals(array, i, 1, &value);
    value += 0.0; /* "-0" is an integer or a real, by its block */
    memcpy(&bits, &value, sizeof bits);
    *digest = ((*digest ^ bits) * 0x9e3779b97f4a7c15 >> 7) + 1;
  }
  ge_array_release(array);
}
