/* The only file that is compiled for AVX2 and FMA. */
#include "kernels/cpu/table.h"

const ge_cpu_kernels ge_cpu_avx2 = GE_CPU_KERNELS("avx2");
