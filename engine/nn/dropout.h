/* Draws which outputs dropout keeps, on the host. */
#pragma once

#include "engine/nn/nn.h"

ge_status ge_draw_marks(const ge_activation *activation);
