#include "engine/feature/table.h"

#include "engine/array/take.h"
#include "engine/device/cpu.h"

typedef struct moving {
  const ge_array *from, *to;
  const ge_keyed *moves;
} moving;

static void narrow_row(const uint32_t *row, int64_t width, ge_dtype dtype, uint16_t *out) {
  for (int64_t i = 0; i < width; i++)
    out[i] = dtype == GE_F16 ? ge_narrow_f16(row[i]) : ge_narrow_bf16(row[i]);
}

static void place_rows(void *context, const ge_keyed *moves, const char *const *rows, int64_t count) {
  enum { AHEAD = 4 };
  const moving *job = context;
  const ge_cpu_kernels *kernels = ge_cpu();
  ge_row_copy how = ge_row_copy_for(job->from, job->to);
  how.streaming = false;
  size_t out_bytes = ge_array_row_bytes(job->to);
  char *out = job->to->data;
  for (int64_t i = 0; i < count; i++) {
    for (size_t at = 0; i + AHEAD < count && at < GE_MIN(out_bytes, 512); at += 64) {
      __builtin_prefetch(rows[i + AHEAD] + at);
      __builtin_prefetch(out + (size_t)moves[i + AHEAD].value * out_bytes + at, 1);
    }
    char *place = out + (size_t)moves[i].value * out_bytes;
    if (out_bytes < how.row_bytes)
      narrow_row((const uint32_t *)rows[i], ge_array_width(job->to), job->to->dtype, (uint16_t *)place);
    else
      kernels->copy_rows(how, rows + i, 1, place);
  }
}

enum { PIECE = 1024 };

static ge_status move_piece(void *context, int64_t start, int64_t stop) {
  const moving *job = context;
  const char *rows[PIECE];
  size_t row_bytes = ge_array_row_bytes(job->from);
  for (int64_t i = 0; i < stop - start; i++)
    rows[i] = (const char *)job->from->data + job->moves[start + i].key * row_bytes;
  place_rows(context, job->moves + start, rows, stop - start);
  return GE_OK;
}

ge_status ge_move_rows(ge_workers *workers, const ge_array *from, const ge_keyed *moves, int64_t count,
                       const ge_array *to) {
  if (ge_array_row_bytes(from) == 0)
    return GE_OK;
  return ge_workers_for(workers, count, PIECE, move_piece, &(moving){from, to, moves});
}

ge_status ge_table_read(const ge_table *table, ge_workers *workers, ge_keyed *moves, int64_t count,
                        const ge_array *to, int64_t *fetched_bytes) {
  if (ge_table_is_in_memory(table))
    return ge_move_rows(workers, &table->rows, moves, count, to);
  const ge_keyed *sorted = ge_sort_keyed(moves, moves + count, count);
  moving job = {&table->rows, to, NULL};
  if (table->remote)
    return table->remote->read(table->remote, sorted, count, place_rows, &job, fetched_bytes);
  return ge_disk_read(table->disk, workers, sorted, count, place_rows, &job, fetched_bytes);
}
