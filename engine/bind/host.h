/* The host of a policy: a Lua state on a thread of its own, which runs the functions of
 * gengine.policy.driver.
 *
 * A compiled Lua loop cannot be interrupted, so a call that takes too long is abandoned: the thread is left
 * to itself with its own references, and the host fails from then on. A host is counted and thread-safe. */
#pragma once

#include "engine/bind/bind.h"

typedef struct ge_host ge_host;

/* Gives a new reference, as the table that a feature calls. */
ge_policy *ge_host_as_policy(ge_host *host);
