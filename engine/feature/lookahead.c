#include "engine/feature/lookahead.h"

/* following[i] is the next batch in the window that needs nodes[i]. */
typedef struct entry {
  ge_array nodes, following;
} entry;

/* A node's last appearance in the window. */
typedef struct appearance {
  int32_t batch, position;
} appearance;

struct ge_lookahead {
  ge_array next_use;
  appearance *last;
  int32_t *arrivals; /* the nodes that have come into view since the last advance */
  int64_t arrival_count;
  ge_buffer_pool *pool;
  int64_t first, end, size; /* batches [first, end) are in the ring */
  entry ring[];
};

ge_status ge_lookahead_new(int64_t node_count, int64_t depth, ge_lookahead **window) {
  ge_lookahead *made = ge_allocate(sizeof *made + (size_t)(depth + 1) * sizeof(entry));
  if (!made)
    return GE_NO_MEMORY;
  made->size = depth + 1;
  made->first = made->end = 1;
  if (!(made->last = ge_allocate((size_t)node_count * sizeof(appearance))) ||
      !(made->arrivals = ge_allocate((size_t)node_count * sizeof(int32_t))) ||
      ge_vector_new(GE_I32, node_count, &made->next_use) != GE_OK ||
      ge_buffer_pool_new(3, &made->pool) != GE_OK) {
    ge_lookahead_free(made);
    return GE_NO_MEMORY;
  }
  for (int64_t node = 0; node < node_count; node++)
    ((int32_t *)made->next_use.data)[node] = GE_NEVER;
  made->next_use.readonly = true;
  *window = made;
  return GE_OK;
}

void ge_lookahead_free(ge_lookahead *window) {
  if (!window)
    return;
  ge_lookahead_clear(window, 1);
  ge_array_release(&window->next_use);
  ge_buffer_pool_close(window->pool);
  ge_free(window->last);
  ge_free(window->arrivals);
  ge_free(window);
}

const ge_array *ge_lookahead_next_use(const ge_lookahead *window) { return &window->next_use; }

static void drop_nearest(ge_lookahead *window) {
  entry *nearest = &window->ring[window->first++ % window->size];
  const int32_t *nodes = nearest->nodes.data, *following = nearest->following.data;
  int32_t *next_use = window->next_use.data;
  for (int64_t i = 0; i < nearest->nodes.shape[0]; i++)
    next_use[nodes[i]] = following[i];
  ge_array_release(&nearest->nodes);
  ge_array_release(&nearest->following);
}

void ge_lookahead_clear(ge_lookahead *window, int64_t batch) {
  while (window->first < window->end)
    drop_nearest(window);
  window->first = window->end = batch;
  window->arrival_count = 0;
}

ge_status ge_lookahead_add(ge_lookahead *window, const ge_array *nodes) {
  if (window->end - window->first == window->size || window->end >= GE_NEVER)
    return ge_fail(GE_BAD_VALUE, "the look-ahead cannot take another batch");
  entry *added = &window->ring[window->end % window->size];
  GE_TRY(ge_vector_from(window->pool, GE_I32, nodes->shape[0], &added->following));
  added->nodes = ge_array_share(nodes);
  int32_t batch = (int32_t)window->end++, *next_use = window->next_use.data,
          *following = added->following.data;
  for (int32_t i = 0; i < nodes->shape[0]; i++) {
    int32_t node = ((const int32_t *)nodes->data)[i];
    appearance last = window->last[node];
    following[i] = GE_NEVER;
    if (next_use[node] == GE_NEVER) {
      next_use[node] = batch;
      window->arrivals[window->arrival_count++] = node;
    } else {
      ((int32_t *)window->ring[last.batch % (int32_t)window->size].following.data)[last.position] = batch;
    }
    window->last[node] = (appearance){batch, i};
  }
  return GE_OK;
}

ge_status ge_lookahead_advance(ge_lookahead *window, ge_array *upcoming) {
  if (window->first == window->end)
    return ge_fail(GE_BAD_VALUE, "a cache with a lookahead needs a loader to show it the coming batches");
  GE_TRY(ge_vector_from(window->pool, GE_I32, window->arrival_count, upcoming));
  drop_nearest(window);
  int64_t count = 0;
  for (int64_t i = 0; i < window->arrival_count; i++) {
    int32_t node = window->arrivals[i];
    ((int32_t *)upcoming->data)[count] = node;
    count += ((const int32_t *)window->next_use.data)[node] != GE_NEVER;
  }
  window->arrival_count = 0;
  upcoming->shape[0] = count;
  upcoming->readonly = true;
  return GE_OK;
}
