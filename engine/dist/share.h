/* Buffers that other processes on this machine can open without a copy. Thread-safe.
 *
 * Host memory goes through a memfd, which has no name to leave behind. Another process opens it through
 * /proc, which the kernel allows only to the same user. GPU memory goes through the driver. */
#pragma once

#include "engine/device/gpu.h"

enum { GE_TOKEN_LENGTH = 32 };

/* Where a memfd is. Its name holds the random token, so a process id that is used again finds nothing. */
typedef struct ge_memfd_ticket {
  int process, descriptor;
  char token[GE_TOKEN_LENGTH + 1];
} ge_memfd_ticket;

/* Moves a buffer's pages into a memfd, at the same address. Does nothing for a buffer that is small, pinned
 * or not the engine's. Nobody may write to it meanwhile. */
ge_status ge_buffer_make_shareable(ge_buffer *buffer);

/* These two keep the buffer until the process ends, because an importer may be reading it. `copied` says
 * that the memfd holds a second copy, which each call renews. */
ge_status ge_export_host(ge_buffer *buffer, ge_memfd_ticket *ticket, bool *copied);
ge_status ge_export_gpu(ge_buffer *buffer, ge_gpu_ticket *ticket);

/* The buffers may be longer than the exported ones. An exporter may import what it exported. */
ge_status ge_import_host(const ge_memfd_ticket *ticket, ge_buffer **buffer);
ge_status ge_import_gpu(ge_gpu *reader, const ge_gpu_ticket *ticket, size_t bytes, ge_buffer **buffer);
