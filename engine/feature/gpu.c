#include "engine/feature/gpu.h"

#include <string.h>

#include "engine/array/ids.h"

enum { PIECE_BYTES = 16 << 20 };

static ge_status upload_moves(ge_route route, const ge_keyed *moves, int64_t count, ge_array *uploaded) {
  ge_array staged = {0};
  GE_TRY(ge_gpu_vector_new(route, GE_STAGING, GE_I32, 2 * count, &staged));
  int32_t *keys = staged.data, *values = keys + count;
  for (int64_t i = 0; i < count; i++) {
    keys[i] = (int32_t)moves[i].key;
    values[i] = (int32_t)moves[i].value;
  }
  ge_status status = ge_gpu_upload(route, &staged, uploaded);
  ge_array_release(&staged);
  return status;
}

ge_status ge_gpu_move_rows(ge_route route, const ge_array *from, const ge_keyed *moves, int64_t count,
                           const ge_array *to) {
  if (count == 0)
    return GE_OK;
  ge_array both;
  GE_TRY(upload_moves(route, moves, count, &both));
  ge_array targets = ge_array_slice(&both, count, 2 * count);
  ge_status status =
      ge_gpu_gather(route, (ge_gpu_rows){.table = from, .ids = &both, .targets = &targets}, count, to);
  ge_array_release(&targets);
  ge_array_release(&both);
  return status;
}

/* Overwrites `moves`. `reads` has room for twice `count`. */
static ge_status read_piece(ge_route route, const ge_table *table, ge_workers *workers, ge_keyed *moves,
                            ge_keyed *reads, int64_t count, const ge_array *to, int64_t *disk_bytes) {
  for (int64_t i = 0; i < count; i++) {
    reads[i] = (ge_keyed){moves[i].key, i};
    moves[i].key = (uint64_t)i;
  }
  ge_array staged = {0}, uploaded = {0};
  GE_TRY(ge_gpu_rows_new(route, GE_STAGING, to, to->dtype, count, &staged));
  ge_status status = ge_table_read(table, workers, reads, count, &staged, disk_bytes);
  if (status == GE_OK)
    status = ge_gpu_upload(route, &staged, &uploaded);
  if (status == GE_OK)
    status = ge_gpu_move_rows(route, &uploaded, moves, count, to);

  ge_array_release(&uploaded);
  ge_array_release(&staged);
  return status;
}

ge_status ge_gpu_table_read(ge_route route, const ge_table *table, ge_workers *workers, ge_keyed *moves,
                            int64_t count, const ge_array *to, int64_t *disk_bytes) {
  int64_t piece = PIECE_BYTES / (int64_t)(ge_array_row_bytes(to) + sizeof(ge_keyed)) + 1;
  piece = GE_MIN(piece, count);
  ge_keyed *spare = ge_allocate(3 * (size_t)piece * sizeof *spare);
  ge_status status = spare ? GE_OK : GE_NO_MEMORY;
  for (int64_t start = 0; status == GE_OK && start < count; start += piece) {
    int64_t length = GE_MIN(piece, count - start);
    memcpy(spare, moves + start, (size_t)length * sizeof *spare);
    status = read_piece(route, table, workers, spare, spare + piece, length, to, disk_bytes);
  }
  ge_free(spare);
  return status;
}

static void locate(const int32_t *slot_of, const ge_array *ids, int32_t *places, ge_array *misses) {
  int32_t missed = 0;
  for (int64_t i = 0; i < ids->shape[0]; i++) {
    int32_t id = (int32_t)ge_id_at(ids, i), slot = slot_of[id];
    places[i] = slot >= 0 ? ~slot : misses ? missed : id;
    if (misses)
      ((int32_t *)misses->data)[missed] = id;
    missed += slot < 0;
  }
  if (misses)
    misses->shape[0] = missed;
}

ge_status ge_gpu_locate(ge_route route, const int32_t *slot_of, const ge_array *ids, ge_array *places,
                        ge_array *misses) {
  if (ids->shape[0] > INT32_MAX)
    return ge_fail(GE_BAD_VALUE, "a GPU cache takes at most %d ids at a time", INT32_MAX);
  ge_array staged = {0};
  GE_TRY(ge_gpu_vector_new(route, GE_STAGING, GE_I32, ids->shape[0], &staged));
  locate(slot_of, ids, staged.data, misses);
  ge_status status = ge_gpu_upload(route, &staged, places);
  ge_array_release(&staged);
  return status;
}
