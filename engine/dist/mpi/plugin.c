/* The only code that is linked with MPI. A lock serialises the calls, because MPI_THREAD_MULTIPLE rules out
 * some of the fastest networks. */
#include <mpi.h>
#include <pthread.h>

#include "engine/dist/transport.h"
#include "engine/gengine.h"

enum { QUESTION, ANSWER };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static MPI_Comm ranks;

_Static_assert(sizeof(MPI_Request) <= sizeof(void *), "a transfer has room for a request");

static MPI_Request *request_of(ge_transfer *transfer) { return (MPI_Request *)&transfer->request; }

static bool start(int *rank, int *world) {
  int provided = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_dup(MPI_COMM_WORLD, &ranks);
  MPI_Comm_rank(ranks, rank);
  MPI_Comm_size(ranks, world);
  return provided >= MPI_THREAD_SERIALIZED;
}

static void finish(void) {
  MPI_Comm_free(&ranks);
  MPI_Finalize();
}

static void abort_job(int exit_code) {
  pthread_mutex_lock(&lock);
  MPI_Abort(MPI_COMM_WORLD, exit_code);
}

static void ask(int peer, const void *question, int question_bytes, void *answer, int answer_bytes,
                ge_transfer *asking, ge_transfer *hearing) {
  pthread_mutex_lock(&lock);
  MPI_Irecv(answer, answer_bytes, MPI_BYTE, peer, ANSWER, ranks, request_of(hearing));
  MPI_Isend(question, question_bytes, MPI_BYTE, peer, QUESTION, ranks, request_of(asking));
  pthread_mutex_unlock(&lock);
}

static void listen_to_all(void *question, int most_bytes, ge_transfer *transfer) {
  pthread_mutex_lock(&lock);
  MPI_Irecv(question, most_bytes, MPI_BYTE, MPI_ANY_SOURCE, QUESTION, ranks, request_of(transfer));
  pthread_mutex_unlock(&lock);
}

static void send_answer(int peer, const void *answer, int bytes, ge_transfer *transfer) {
  pthread_mutex_lock(&lock);
  MPI_Isend(answer, bytes, MPI_BYTE, peer, ANSWER, ranks, request_of(transfer));
  pthread_mutex_unlock(&lock);
}

static void exchange(void *slots, int bytes, ge_transfer *transfer) {
  pthread_mutex_lock(&lock);
  MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, slots, bytes, MPI_BYTE, ranks, request_of(transfer));
  pthread_mutex_unlock(&lock);
}

static void sum(float *values, int count, ge_transfer *transfer) {
  pthread_mutex_lock(&lock);
  MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, ranks, request_of(transfer));
  pthread_mutex_unlock(&lock);
}

static bool is_done(ge_transfer *transfer) {
  if (*request_of(transfer) == MPI_REQUEST_NULL)
    return true;
  int done = 0;
  MPI_Status status = {0};
  pthread_mutex_lock(&lock);
  MPI_Test(request_of(transfer), &done, &status);
  if (done) {
    transfer->peer = status.MPI_SOURCE;
    MPI_Get_count(&status, MPI_BYTE, &transfer->bytes);
  }
  pthread_mutex_unlock(&lock);
  return done;
}

__attribute__((visibility("default"))) const ge_transport ge_mpi_transport = {
    GE_VERSION, start, finish, abort_job, ask, listen_to_all, send_answer, exchange, sum, is_done};
