/* The pipeline: sample, plan and gather on a pool of threads, with batches leaving in order. One thread at a
 * time may call a loader. */
#pragma once

#include "engine/loader/stages.h"

typedef struct ge_loader ge_loader;

/* Retains what the recipe names, and copies its columns. */
ge_status ge_loader_new(const ge_recipe *recipe, int threads, int depth, ge_loader **loader);
void ge_loader_free(ge_loader *loader);
int64_t ge_loader_length(const ge_loader *loader);

/* Stops, and becomes the driver of a node column's feature unless it has another. */
bool ge_loader_claim(ge_loader *loader, const char *name);

void ge_loader_start(ge_loader *loader, uint32_t epoch);

/* Gives NULL at the end of the epoch. After a failure the loader is stopped. */
ge_status ge_loader_next(ge_loader *loader, ge_batch **batch);

/* Makes any batch on the calling thread, leaving the running epoch and the caches as they are. */
ge_status ge_loader_batch(ge_loader *loader, uint32_t epoch, uint32_t index, ge_batch **batch);
