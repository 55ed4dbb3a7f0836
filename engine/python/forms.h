/* A batch's ids in the forms that PyTorch's graph libraries want. */
#pragma once

#include "engine/array/array.h"

/* i32 on the host as i64. */
ge_status ge_widen_ids(ge_buffer_pool *pool, const ge_array *ids, ge_array *wide);

/* A block on the host as i64[2, edges]: each edge's source, then each edge's destination. */
ge_status ge_edge_index(ge_buffer_pool *pool, const ge_array *indptr, const ge_array *indices,
                        ge_array *edges);
