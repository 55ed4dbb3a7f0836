/* What the fronts that keep a private Lua state share. */
#pragma once

#include "engine/bind/bind.h"

/* The kind of failure behind a Lua error that has just reached C. */
ge_status ge_status_of_error(const char *message);
