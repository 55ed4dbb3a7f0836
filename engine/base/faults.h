/* Planted failures, so that specs can fail any one allocation, thread start or read. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum ge_fallible { GE_ALLOCATION, GE_THREAD_START, GE_READ, GE_FALLIBLE_KINDS } ge_fallible;

/* Fails the nth of a kind from now, or none for 0. Returns whether the previous one was still to come. */
bool ge_plant_failure(ge_fallible kind, int64_t nth);

/* Counts one of a kind. If it is to fail, sets errno as the system would. */
bool ge_must_fail(ge_fallible kind);
