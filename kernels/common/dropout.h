/* Dropout's marks. A mark is a byte with a bit for each of eight columns, and each row starts with a new one.
 * As drawn, it says which outputs are kept; after the activation, which are not zero. */
#pragma once

#include "kernels/common/random.h"

/* An output is kept if its 16 random bits reach the threshold. At one half a single bit decides, so a block
 * of the generator is 16 marks as it stands. */
enum { GE_DROP_HALF = 32768, GE_DROP_BLOCKS_A_POSITION = 512 };

GE_INLINE int64_t ge_marks_a_row(int64_t columns) { return (columns + 7) / 8; }

GE_INLINE int ge_marks_a_block(uint32_t threshold) { return threshold == GE_DROP_HALF ? 16 : 1; }
