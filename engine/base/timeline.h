/* A record of what each engine thread did when. It is off until it is started. Thread-safe. */
#pragma once

#include "engine/base/error.h"

/* What a thread is doing. `stage` is a string literal, or NULL for nothing that is recorded. */
typedef struct ge_activity {
  const char *stage;
  uint32_t epoch, index;
} ge_activity;

typedef struct ge_span {
  ge_activity activity;
  int thread;
  bool helping; /* a share of another thread's loop */
  double start, end;
} ge_span;

/* Keeps at most `limit` spans. */
ge_status ge_timeline_start(int64_t limit);

/* Gives the spans so far, which stay valid and unchanged. */
const ge_span *ge_timeline_spans(int64_t *count);

/* Brackets this thread's work. Spans do not nest. */
void ge_span_begin(ge_activity activity, bool helping);
void ge_span_end(void);
/* Ends this thread's span, if one is open, and begins another stage of the same batch. */
void ge_span_move_on(const char *stage);
ge_activity ge_current_activity(void);
