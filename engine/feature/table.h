/* A column's rows, in memory or on disk, and copies of chosen rows to chosen places. Thread-safe. */
#pragma once

#include "engine/io/disk.h"

typedef struct ge_table {
  ge_array rows;
  ge_disk *disk; /* if set, `rows` gives only the type and shape */
} ge_table;

/* Copies row moves[i].key of `from` to row moves[i].value of `to`, widening or narrowing to the type of `to`.
 */
ge_status ge_move_rows(ge_workers *workers, const ge_array *from, const ge_keyed *moves, int64_t count,
                       const ge_array *to);

/* The same from a table. It reorders `moves`, which must have room for twice `count`. */
ge_status ge_table_read(const ge_table *table, ge_workers *workers, ge_keyed *moves, int64_t count,
                        const ge_array *to, int64_t *disk_bytes);
