/* What the engine needs of MPI. The plug-in libgengine-mpi.so exports one such table, as `ge_mpi_transport`.
 *
 * Any thread may call, and only `start` and `finish` block. A failure inside MPI ends the job with MPI's own
 * message, so nothing here returns one. */
#pragma once

#include <stdbool.h>

/* An operation under way. Its memory must stay as it is until `is_done` has said so. */
typedef struct ge_transfer {
  void *request;   /* room for an MPI_Request */
  int peer, bytes; /* of a message that has arrived */
} ge_transfer;

typedef struct ge_transport {
  const char *version; /* of gengine */

  /* False if this MPI cannot be called from several threads. */
  bool (*start)(int *rank, int *world);
  void (*finish)(void);
  void (*abort)(int exit_code);

  /* Sends a question, and expects its answer. A rank that answers in order needs no labels: MPI then pairs
   * each answer with its question. */
  void (*ask)(int peer, const void *question, int question_bytes, void *answer, int answer_bytes,
              ge_transfer *asking, ge_transfer *hearing);
  void (*listen)(void *question, int most_bytes, ge_transfer *transfer);
  void (*answer)(int peer, const void *answer, int bytes, ge_transfer *transfer);

  /* Every rank calls these, in the same order. `slots` has `bytes` for each rank, and this rank's are set. */
  void (*exchange)(void *slots, int bytes, ge_transfer *transfer);
  void (*sum)(float *values, int count, ge_transfer *transfer);

  /* Also moves every other transfer along. It stays true once it has been. */
  bool (*is_done)(ge_transfer *transfer);
} ge_transport;
