#include "kernels/cpu/table.h"

const ge_cpu_kernels ge_cpu_portable = GE_CPU_KERNELS("portable");
