/* The batches that a policy may see coming, kept as each node's next use. Work follows the batches that enter
 * and leave, never the length of the window. One thread at a time. */
#pragma once

#include "engine/array/array.h"

#define GE_NEVER INT32_MAX

typedef struct ge_lookahead ge_lookahead;

/* Sees `depth` batches beyond the current one. */
ge_status ge_lookahead_new(int64_t node_count, int64_t depth, ge_lookahead **window);
void ge_lookahead_free(ge_lookahead *window);

/* i32, read-only: the first batch after the current one that needs each node, or GE_NEVER. */
const ge_array *ge_lookahead_next_use(const ge_lookahead *window);

/* Forgets the future. The next batch to be added is number `batch`. */
void ge_lookahead_clear(ge_lookahead *window, int64_t batch);

/* Adds a batch of distinct i32 nodes at the far end. */
ge_status ge_lookahead_add(ge_lookahead *window, const ge_array *nodes);

/* Makes the nearest batch the current one. `upcoming` lists the nodes whose next use was GE_NEVER at the
 * batch before, and is not now. */
ge_status ge_lookahead_advance(ge_lookahead *window, ge_array *upcoming);
