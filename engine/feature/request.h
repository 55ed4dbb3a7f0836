/* The ids that a gather asks for. */
#pragma once

#include "engine/array/array.h"

/* Checked ids. A cached feature needs them as i32, with their repeats found.
 *
 * After sampling on a GPU they are in `on_gpu`, and `ids` may hold only the first of them: those that can
 * repeat. Whoever needs the others on the host fetches them. */
typedef struct ge_request {
  ge_array ids;
  ge_array distinct, firsts; /* `firsts` is no array if nothing repeats */
  ge_array on_gpu;
  const ge_buffer *directory; /* if set, a GPU cache's directory, which lists `hits` of the others */
  int64_t hits, peer_hits;
} ge_request;

/* Only the first `span` ids may repeat. */
ge_status ge_request_new(const ge_array *ids, int64_t span, ge_request *request);
void ge_request_release(ge_request *request);

int64_t ge_request_length(const ge_request *request);
bool ge_request_is_on_host(const ge_request *request);
/* The same request with every id on the host. It waits for the GPU. */
ge_status ge_request_fetch(const ge_request *request, ge_request *fetched);
