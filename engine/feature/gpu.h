/* Moving rows into a GPU's cache and out of it. All of it goes through one queue, so the GPU sees changes in
 * the order in which the host's directory did. */
#pragma once

#include "engine/array/gpu.h"
#include "engine/feature/request.h"
#include "engine/feature/table.h"

/* As ge_move_rows and ge_table_read, to an array on the GPU of the same type. */
ge_status ge_gpu_move_rows(ge_route route, const ge_array *from, const ge_keyed *moves, int64_t count,
                           const ge_array *to);
ge_status ge_gpu_table_read(ge_route route, const ge_table *table, ge_workers *workers, ge_keyed *moves,
                            int64_t count, const ge_array *to, int64_t *disk_bytes);

/* Gives the gather kernel's ids for a request that is on the host. A hit is the complement of its slot. A
 * miss is its id, or if `misses` is given, its place in that list, which has room for every id. */
ge_status ge_gpu_locate(ge_route route, const int32_t *slot_of, const ge_array *ids, ge_array *places,
                        ge_array *misses);
