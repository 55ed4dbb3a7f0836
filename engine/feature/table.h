/* A column's rows, in memory, on disk or with other ranks, and copies of chosen rows to chosen places.
 * Thread-safe. */
#pragma once

#include "engine/io/disk.h"

/* Rows that other processes hold. It outlives every table that names it. */
typedef struct ge_remote {
  /* As ge_disk_read, but the sink runs on the calling thread. `bytes` counts the rows that others sent. */
  ge_status (*read)(const struct ge_remote *remote, const ge_keyed *wanted, int64_t count, ge_row_sink sink,
                    void *context, int64_t *bytes);
} ge_remote;

typedef struct ge_table {
  ge_array rows;
  /* With either of these, `rows` gives only the type and shape. */
  ge_disk *disk;
  const ge_remote *remote;
} ge_table;

static inline bool ge_table_is_in_memory(const ge_table *table) { return !table->disk && !table->remote; }

/* Copies row moves[i].key of `from` to row moves[i].value of `to`, widening or narrowing to the type of `to`.
 */
ge_status ge_move_rows(ge_workers *workers, const ge_array *from, const ge_keyed *moves, int64_t count,
                       const ge_array *to);

/* The same from a table. It reorders `moves`, which must have room for twice `count`. Adds what
 * came from the disk or from other ranks to `fetched_bytes`. */
ge_status ge_table_read(const ge_table *table, ge_workers *workers, ge_keyed *moves, int64_t count,
                        const ge_array *to, int64_t *fetched_bytes);
