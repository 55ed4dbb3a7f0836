/* Reading a file or a member of a zip file from start to end, through gzip, zstd and character encodings.
 * One thread at a time may use a stream. Messages do not name the file. */
#pragma once

#include "engine/base/memory.h"

typedef struct ge_stream ge_stream;

/* `member` may be NULL, and the path "-" is standard input. Compression is known by content. */
ge_status ge_stream_open(const char *path, const char *member, ge_stream **stream);

/* Makes the rest of a stream UTF-8. `encoding` is a name that iconv knows. */
ge_status ge_stream_decode(ge_stream *stream, const char *encoding);

/* Gives fewer bytes than wanted only at the end. */
ge_status ge_stream_read(ge_stream *stream, char *to, size_t wanted, size_t *got);

/* How much of the file or member has been read, and its size (0 for a pipe). */
void ge_stream_progress(const ge_stream *stream, int64_t *done, int64_t *total);
void ge_stream_close(ge_stream *stream);

/* Calls `visit` with the name of each member of a zip file. */
ge_status ge_zip_members(const char *path, void (*visit)(void *context, const char *name), void *context);
