#include "engine/bind/bind.h"

const luaL_Reg ge_mpi_functions[] = {{NULL, NULL}};
