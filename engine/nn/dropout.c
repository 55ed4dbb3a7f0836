#include "engine/nn/dropout.h"

#include "engine/base/workers.h"
#include "engine/device/cpu.h"
#include "engine/nn/operands.h"

enum { POSITION_BYTES = GE_DROP_BLOCKS_A_POSITION * sizeof(ge_words), MARKS_A_TASK = 4 * POSITION_BYTES };

typedef struct drawing {
  ge_stream stream;
  uint16_t threshold;
  uint8_t *marks;
} drawing;

static ge_status draw(void *context, int64_t start, int64_t stop) {
  const drawing *job = context;
  int marks_a_block = ge_marks_a_block(job->threshold), run = GE_DROP_BLOCKS_A_POSITION * marks_a_block;
  union {
    uint32_t words[POSITION_BYTES / 4];
    uint16_t halves[POSITION_BYTES / 2];
  } noise;
  for (; start < stop; start += run) {
    int64_t count = GE_MIN(stop - start, run);
    ge_cpu()->random_words(job->stream, (uint32_t)(start / run), (count + marks_a_block - 1) / marks_a_block,
                           noise.words);
    if (job->threshold == GE_DROP_HALF)
      memcpy(job->marks + start, noise.words, (size_t)count);
    else
      ge_cpu()->mark_kept(noise.halves, job->threshold, count, job->marks + start);
  }
  return GE_OK;
}

ge_status ge_draw_marks(const ge_activation *activation) {
  int64_t count = ge_array_count(activation->marks);
  drawing job = {activation->stream, ge_dropout_threshold(activation->dropout), activation->marks->data};
  if (job.threshold > 0)
    return ge_parallel_for(count, MARKS_A_TASK, draw, &job);
  memset(job.marks, 0xFF, (size_t)count);
  return GE_OK;
}
