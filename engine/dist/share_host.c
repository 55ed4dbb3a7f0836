#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/dist/share.h"

/* Pages move a piece at a time, so that the buffer is never there twice. */
enum { PIECE_BYTES = 64 << 20 };

typedef struct memfd {
  ge_buffer *buffer;
  ge_memfd_ticket ticket;
  bool in_place, kept;
  void (*dispose)(ge_buffer *); /* the buffer's own */
  struct memfd *next;
} memfd;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the list and what is in it */
static memfd *memfds;

static memfd **link_to(const ge_buffer *buffer) {
  memfd **link = &memfds;
  while (*link && (*link)->buffer != buffer)
    link = &(*link)->next;
  return link;
}

static void close_with_buffer(ge_buffer *buffer) {
  pthread_mutex_lock(&lock);
  memfd **link = link_to(buffer), *it = *link;
  *link = it->next; // NOLINT(clang-analyzer-core.NullDereference): only listed buffers end here
  pthread_mutex_unlock(&lock);
  close(it->ticket.descriptor);
  it->dispose(buffer);
  ge_free(it);
}

/* Only a buffer that is its memfd can end, because the others are kept. */
static void enlist(memfd *it, ge_buffer *buffer, bool in_place) {
  it->buffer = buffer;
  it->in_place = in_place;
  it->next = memfds;
  memfds = it;
  if (in_place) {
    it->dispose = buffer->dispose;
    buffer->dispose = close_with_buffer;
  }
}

static size_t whole_pages(size_t bytes) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  return (GE_MAX(bytes, 1) + page - 1) / page * page;
}

static ge_status open_memfd(size_t bytes, ge_memfd_ticket *ticket) {
  uint64_t random[2];
  char name[64];
  if (getrandom(random, sizeof random, 0) != sizeof random)
    return ge_fail_system("name", "shared memory");
  snprintf(ticket->token, sizeof ticket->token, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
  snprintf(name, sizeof name, "gengine-%s", ticket->token);
  int made = ticket->descriptor = memfd_create(name, MFD_CLOEXEC);
  if (made >= 0 && fchmod(made, 0600) == 0 && ftruncate(made, (off_t)whole_pages(bytes)) == 0)
    return GE_OK;
  ge_status status = ge_fail_system("make", "shared memory");
  if (made >= 0)
    close(made);
  return status;
}

static ge_status write_pages(int descriptor, const ge_buffer *buffer, bool replace) {
  for (size_t done = 0; done < buffer->bytes;) {
    size_t start = done, stop = GE_MIN(done + PIECE_BYTES, buffer->bytes);
    while (done < stop) {
      ssize_t written = pwrite(descriptor, buffer->data + done, stop - done, (off_t)done);
      if (written < 0 && errno != EINTR)
        return ge_fail_system("fill", "shared memory");
      done += (size_t)GE_MAX(written, 0);
    }
    if (replace && mmap(buffer->data + start, whole_pages(stop - start), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_FIXED | MAP_POPULATE, descriptor, (off_t)start) == MAP_FAILED)
      return ge_fail_system("map", "shared memory");
  }
  return GE_OK;
}

/* After a failure, the pages that have moved stay mapped, and hold the same bytes. */
static ge_status add_memfd(ge_buffer *buffer, bool in_place) {
  memfd *it = ge_allocate(sizeof *it);
  ge_status status = it ? open_memfd(buffer->bytes, &it->ticket) : GE_NO_MEMORY;
  if (status == GE_OK && (status = write_pages(it->ticket.descriptor, buffer, in_place)) != GE_OK)
    close(it->ticket.descriptor);
  if (status == GE_OK)
    enlist(it, buffer, in_place);
  else
    ge_free(it);
  return status;
}

/* A GPU goes on reading the pages that were pinned, whatever is mapped over them. */
static bool can_move(const ge_buffer *buffer) {
  return ge_buffer_has_own_pages(buffer) && !buffer->attachment;
}

ge_status ge_buffer_make_shareable(ge_buffer *buffer) {
  pthread_mutex_lock(&lock);
  ge_status status = !*link_to(buffer) && can_move(buffer) ? add_memfd(buffer, true) : GE_OK;
  pthread_mutex_unlock(&lock);
  return status;
}

static ge_status export_locked(ge_buffer *buffer, ge_memfd_ticket *ticket, bool *copied) {
  memfd *it = *link_to(buffer);
  if (!it) {
    GE_TRY(add_memfd(buffer, can_move(buffer)));
    it = memfds;
  } else if (!it->in_place) {
    GE_TRY(write_pages(it->ticket.descriptor, buffer, false));
  }
  if (!it->kept)
    ge_buffer_retain(buffer);
  it->kept = true;
  *ticket = it->ticket;
  ticket->process = getpid();
  *copied = !it->in_place;
  return GE_OK;
}

ge_status ge_export_host(ge_buffer *buffer, ge_memfd_ticket *ticket, bool *copied) {
  pthread_mutex_lock(&lock);
  ge_status status = export_locked(buffer, ticket, copied);
  pthread_mutex_unlock(&lock);
  return status;
}

static ge_status fail_to_open(const ge_memfd_ticket *ticket, int reason) {
  if (reason == EACCES || reason == EPERM)
    return ge_fail(GE_IO_ERROR, "process %d belongs to another user, or does not let others read its memory",
                   ticket->process);
  if (reason == ENOENT || reason == ESRCH)
    return ge_fail(GE_IO_ERROR, "the handle is stale: process %d, which shared it, has ended",
                   ticket->process);
  errno = reason;
  return ge_fail_system("open", "shared memory");
}

static ge_status expect_memfd(const char *path, const ge_memfd_ticket *ticket) {
  char found[128] = "", expected[128];
  int length = snprintf(expected, sizeof expected, "/memfd:gengine-%s ", ticket->token);
  if (readlink(path, found, sizeof found - 1) < 0)
    return fail_to_open(ticket, errno);
  return strncmp(found, expected, (size_t)length) == 0 ? GE_OK : fail_to_open(ticket, ENOENT);
}

/* The mapping is writable only because some drivers refuse to pin any other. */
static ge_status map_memfd(const ge_memfd_ticket *ticket, int descriptor, ge_buffer *buffer) {
  char path[64];
  struct stat info;
  snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
  GE_TRY(expect_memfd(path, ticket));
  if (fstat(descriptor, &info) != 0)
    return ge_fail_system("read", "shared memory");
  void *data = mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED)
    return ge_fail_system("map", "shared memory");
  *buffer =
      (ge_buffer){.references = 1, .data = data, .bytes = (size_t)info.st_size, .dispose = ge_buffer_unmap};
  return GE_OK;
}

/* The name is checked before opening, because the number may now be that of a device, and again after. */
ge_status ge_import_host(const ge_memfd_ticket *ticket, ge_buffer **buffer) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket->process, ticket->descriptor);
  GE_TRY(expect_memfd(path, ticket));
  int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return fail_to_open(ticket, errno);
  memfd *it = ge_allocate(sizeof *it);
  ge_buffer *made = ge_allocate(sizeof *made);
  ge_status status = it && made ? map_memfd(ticket, descriptor, made) : GE_NO_MEMORY;
  if (status != GE_OK) {
    close(descriptor);
    ge_free(it);
    ge_free(made);
    return status;
  }
  it->ticket = *ticket;
  it->ticket.descriptor = descriptor;
  pthread_mutex_lock(&lock);
  enlist(it, made, true);
  pthread_mutex_unlock(&lock);
  *buffer = made;
  return GE_OK;
}
