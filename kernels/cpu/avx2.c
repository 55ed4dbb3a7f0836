/* The only file that is compiled with -mavx2. */
#include "kernels/cpu/table.h"

const ge_cpu_kernels ge_cpu_avx2 = GE_CPU_KERNELS("avx2");
