/* A sample with the rows that were gathered for it. It has one owner, who may be on any thread. */
#pragma once

#include "engine/feature/feature.h"
#include "engine/sample/sampler.h"

enum { GE_PART_NAME = 96 };

typedef struct ge_batch_part {
  char name[GE_PART_NAME];
  ge_array array;
} ge_batch_part;

typedef struct ge_batch_stats {
  double sample_seconds, plan_seconds, gather_seconds, copy_seconds, wait_seconds;
  int64_t bytes;
  ge_counts cached; /* of the column that the loader reports on */
} ge_batch_stats;

struct ge_batch {
  ge_draw draw;
  ge_sample sample;
  ge_array seeds;
  ge_array positions;       /* of a loader's batch among its inputs; they stay on the host */
  ge_exclusions exclusions; /* kept so that the batch can be sampled again */
  ge_batch_stats stats;
  ge_gpu *gpu;
  ge_event *arrival; /* on that GPU, after the last of the copies and gathers */
  int part_count;
  ge_batch_part parts[];
};

/* Samples a batch, with room for `parts` more arrays. */
ge_status ge_batch_sample(ge_sampler *sampler, const ge_sample_input *input, int parts, ge_batch **batch);

/* Queues a copy of whatever is still on the host, and marks the batch's arrival. */
ge_status ge_batch_send(ge_batch *batch, ge_route route);
/* Makes a script's work on the GPU wait for the arrival, or with `on_host` the calling thread. A failure
 * releases the batch and leaves NULL. */
ge_status ge_batch_receive(ge_batch **batch, bool on_host);

/* Blocks count from 1, outermost first. */
const ge_block *ge_batch_block(const ge_batch *batch, int number);

/* By the names of ge_batch_tensor, or NULL. */
const ge_array *ge_batch_find(const ge_batch *batch, const char *name);
