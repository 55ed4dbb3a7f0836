#include "engine/feature/request.h"

#include "engine/array/gpu.h"
#include "engine/array/ids.h"
#include "engine/array/take.h"

ge_status ge_request_new(const ge_array *ids, int64_t span, ge_request *request) {
  *request = (ge_request){.ids = ge_array_share(ids)};
  ge_status status = span > 1 ? ge_first_positions(ids, span, &request->firsts) : GE_OK;
  if (status == GE_OK && request->firsts.buffer)
    status = ge_array_take(ids, &request->firsts, &request->distinct);
  else if (status == GE_OK)
    request->distinct = ge_array_share(ids);
  request->distinct.readonly = true;
  if (status != GE_OK)
    ge_request_release(request);
  return status;
}

void ge_request_release(ge_request *request) {
  ge_array_release(&request->ids);
  ge_array_release(&request->distinct);
  ge_array_release(&request->firsts);
  ge_array_release(&request->on_gpu);
}

int64_t ge_request_length(const ge_request *request) {
  return request->on_gpu.buffer ? request->on_gpu.shape[0] : request->ids.shape[0];
}

bool ge_request_is_on_host(const ge_request *request) {
  return request->ids.buffer && request->ids.shape[0] == ge_request_length(request);
}

ge_status ge_request_fetch(const ge_request *request, ge_request *fetched) {
  ge_array ids = {0};
  *fetched = (ge_request){0};
  /* Into pinned memory, because a copy to any other is itself a wait. */
  ge_route route = {.gpu = ge_gpu_of(&request->on_gpu), .queue = GE_SAMPLING};
  GE_TRY(ge_gpu_vector_new(route, GE_STAGING, request->on_gpu.dtype, request->on_gpu.shape[0], &ids));
  ge_status status = ge_gpu_copy(route, &ids, &request->on_gpu);
  if (status == GE_OK)
    status = ge_request_new(&ids, request->ids.shape[0], fetched);
  if (status == GE_OK)
    fetched->on_gpu = ge_array_share(&request->on_gpu);
  ge_array_release(&ids);
  return status;
}
