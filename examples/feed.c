/* Takes batches through the C API. After `make install`:
 *   cc examples/feed.c $(pkg-config --cflags --libs gengine) -o feed && ./feed configs/demo.yaml seed=1 */
#include <gengine.h>
#include <stdio.h>

static ge_status run_epoch(ge_feed *feed) {
  ge_batch *batch = NULL;
  ge_status status = ge_feed_epoch(feed, 1);
  while (status == GE_OK && (status = ge_feed_next(feed, &batch)) == GE_OK && batch) {
    ge_tensor x;
    status = ge_batch_tensor(batch, "node.x", &x);
    if (status == GE_OK)
      printf("%lld rows of %lld features\n", (long long)x.shape[0], (long long)x.shape[1]);
    ge_batch_release(batch);
  }
  return status;
}

int main(int count, char **arguments) {
  ge_feed *feed = NULL;
  ge_status status = ge_feed_open((const char *const *)arguments + 1, count - 1, &feed);
  if (status == GE_OK)
    status = run_epoch(feed);
  if (status != GE_OK)
    fprintf(stderr, "%s\n", ge_error());
  ge_feed_close(feed);
  return status != GE_OK;
}
