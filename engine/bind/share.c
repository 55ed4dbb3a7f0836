#include "engine/bind/bind.h"

const luaL_Reg ge_share_functions[] = {{NULL, NULL}};
