/* Mapping files, and writing files and folders so that a failure leaves the old ones whole. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "engine/base/buffer.h"

/* A read-only buffer that is a whole file. */
typedef struct ge_mapping {
  ge_buffer buffer;
  char path[PATH_MAX]; /* absolute */
  dev_t device;
  ino_t inode;
} ge_mapping;

ge_status ge_map_file(const char *path, ge_buffer **buffer);

/* NULL for a buffer of another kind. */
const ge_mapping *ge_mapping_of(const ge_buffer *buffer);

/* A file that gets its name only when it is complete. */
typedef struct ge_writer {
  int descriptor;
  size_t written;
  uint32_t checksum; /* the CRC-32 of what is written */
  const char *path;
  char draft[PATH_MAX]; /* empty for a pipe or a device, which is written in place */
} ge_writer;

ge_status ge_writer_open(const char *path, ge_writer *writer);
ge_status ge_writer_put(ge_writer *writer, const void *data, size_t bytes);

/* Renames the file into place if `status` is GE_OK, and removes it otherwise. Returns the outcome. */
ge_status ge_writer_finish(ge_writer *writer, ge_status status);

/* The CRC-32 of a file. */
ge_status ge_file_checksum(const char *path, uint32_t *checksum);

/* For scratch files, which need not survive a crash. Writing creates the file. */
ge_status ge_write_at(const char *path, int64_t offset, const void *data, size_t bytes);
ge_status ge_read_at(const char *path, int64_t offset, void *data, size_t bytes);

/* Creates a folder and its missing parents. */
ge_status ge_make_folder(const char *path);

/* Removes a file, or a folder with its contents. Links are not followed. */
ge_status ge_remove_tree(const char *path);

/* Renames `draft` to `path`. With `replace`, a folder that is there is swapped out and removed. */
ge_status ge_publish_folder(const char *draft, const char *path, bool replace);
