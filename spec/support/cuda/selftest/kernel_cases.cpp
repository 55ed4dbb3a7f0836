// What kernels compute, and which of their bugs are caught.
#include <numeric>

#include "selftest/harness.h"

static Ints counting(size_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

static bool sums_blocks(const char *schedule, bool buggy) {
  OK(rig_set("schedule", schedule));
  CUdeviceptr out = fresh_ints(2);
  OK(run("block_sum", {2, 128}, upload(counting(256)), out, buggy));
  return download(out, 2) == Ints{8128, 24512};
}

static bool rotates_lanes(const char *schedule, bool buggy) {
  OK(rig_set("schedule", schedule));
  CUdeviceptr out = fresh_ints(32);
  OK(run("rotate_lanes", {1, 32}, out, buggy));
  Ints expected = counting(33);
  expected[32] = 0;
  return download(out, 32) == Ints(expected.begin() + 1, expected.end());
}

static bool counts_threads(const char *schedule, bool buggy) {
  OK(rig_set("schedule", schedule));
  CUdeviceptr total = upload({0});
  OK(run("count_threads", {3, 70}, total, buggy));
  return download(total, 1)[0] == 210;
}

CASE("every thread of a three-dimensional launch runs, under every schedule") {
  for (const char *schedule : schedules) {
    OK(rig_set("schedule", schedule));
    CUdeviceptr out = fresh_ints(2520);
    OK(cuLaunchKernel(kernel("number_threads"), 2, 3, 4, 5, 7, 3, 0, stream, nullptr, Arguments(out).extra));
    EXPECT(download(out, 2520) == counting(2520));
  }
}

CASE("correct barriers and atomics pass under every schedule") {
  for (const char *schedule : schedules)
    EXPECT(sums_blocks(schedule, false) && rotates_lanes(schedule, false) && counts_threads(schedule, false));
}

CASE("shuffles, votes and reductions follow CUDA's rules under every schedule") {
  for (const char *schedule : schedules) {
    OK(rig_set("schedule", schedule));
    OK(run("check_collectives", {2, 1024}));
  }
}

CASE("intrinsics and half conversions give known values, and a failed assert is a fault") {
  OK(run("check_intrinsics", {1, 1}, 1u));
  REFUSED(run("check_intrinsics", {1, 1}, 0u), CUDA_ERROR_ASSERT, "table[one] == 7");
}

CASE("a thread that polls with an atomic lets the writer run") {
  for (const char *schedule : schedules) {
    OK(rig_set("schedule", schedule));
    OK(run("wait_for_first_thread", {1, 64}, upload({0})));
  }
}

CASE("planted: a missing barrier gives wrong sums, though not under every schedule") {
  EXPECT(!sums_blocks("reverse", true));
  EXPECT(sums_blocks("lockstep", true));
}

CASE("planted: a missing __syncwarp gives wrong values") {
  for (const char *schedule : schedules)
    EXPECT(!rotates_lanes(schedule, true));
}

CASE("planted: a compare-and-swap without a retry loses counts") {
  EXPECT(!counts_threads("lockstep", true) && !counts_threads("random", true));
}

CASE("planted: threads at different barriers are a fault") {
  REFUSED(run("split_barrier", {1, 64}, fresh_ints(1)), CUDA_ERROR_LAUNCH_FAILED, "different barriers");
}

CASE("planted: a shuffle that half its mask skips is a fault") {
  REFUSED(run("shuffle_without_partners", {1, 32}, fresh_ints(1)), CUDA_ERROR_LAUNCH_FAILED, "deadlock");
}

CASE("fresh device memory, and each block's shared memory, are poisoned") {
  CUdeviceptr out = upload(Ints(64, 0));
  EXPECT(download(fresh_ints(9), 9) == Ints(9, poison));
  OK(run("read_fresh_shared", {2, 32}, out));
  EXPECT(download(out, 64) == Ints(64, poison));
}

CASE("dynamic shared memory has exactly the size asked for") {
  CUdeviceptr out = fresh_ints(3);
  OK(run("mirror", {1, 3, 12}, out));
  EXPECT(download(out, 3) == Ints({2, 1, 0}));
  REFUSED(run("mirror", {1, 3, 8}, out), CUDA_ERROR_ILLEGAL_ADDRESS, "illegal write");
}

CASE("planted: a write just past an allocation ruins the process until a reset") {
  CUdeviceptr in = upload(Ints(11, 0)), out = fresh_ints(10), other;
  OK(rig_set("schedule", "forward"));
  REFUSED(run("add_one", {1, 32}, in, out, 11), CUDA_ERROR_ILLEGAL_ADDRESS, "thread (10,0,0): illegal write");
  EXPECT(cuMemAlloc(&other, 4) == CUDA_ERROR_ILLEGAL_ADDRESS);
  recover();
  OK(run("add_one", {1, 32}, in, out, 10));
}

CASE("planted: a memcpy past an allocation is a fault") {
  CUdeviceptr in = upload({1, 2}), out = fresh_ints(3);
  OK(run("copy_bytes", {1, 1}, in, out, size_t(8)));
  EXPECT(download(out, 3) == Ints({1, 2, poison}));
  REFUSED(run("copy_bytes", {1, 1}, in, out, size_t(9)), CUDA_ERROR_ILLEGAL_ADDRESS, "illegal read of 9");
}

CASE("planted: a misaligned wide load is a fault") {
  CUdeviceptr in = upload(counting(12)), out = fresh_ints(8);
  OK(run("copy_wide", {1, 2}, in, out));
  EXPECT(download(out, 8) == counting(8));
  REFUSED(run("copy_wide", {1, 2}, in + 8, out), CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned");
}

struct Indirect {
  CUdeviceptr in, out;
  short offset;
};

CASE("planted: a kernel reads host memory only while it is registered") {
  int *page = mapped_page();
  Indirect job{0, fresh_ints(1), 2};
  page[0] = 5;
  OK(cuMemHostRegister(page, 4096, register_flags));
  OK(cuMemHostGetDevicePointer(&job.in, page, 0));
  OK(run("add_indirect", {1, 1}, char(3), job));
  EXPECT(download(job.out, 1)[0] == 17);
  OK(cuMemHostUnregister(page));
  REFUSED(run("add_indirect", {1, 1}, char(3), job), CUDA_ERROR_ILLEGAL_ADDRESS, "illegal read");
}

CASE("planted: freed device memory stays out of reach") {
  CUdeviceptr freed = upload({1});
  OK(cuMemFree(freed));
  REFUSED(run("add_indirect", {1, 1}, char(1), Indirect{freed, fresh_ints(1), 0}), CUDA_ERROR_ILLEGAL_ADDRESS,
          "illegal read");
}

CASE("planted: a wrong argument list is refused") {
  CUdeviceptr ints = fresh_ints(1);
  int count = 1;
  void *pointers[] = {&ints, &ints, &count};
  REFUSED(launch("add_one", {1, 1}, ints, ints), CUDA_ERROR_INVALID_VALUE, "takes 20 bytes");
  REFUSED(launch("add_one", {1, 1}, ints, ints, int64_t(1)), CUDA_ERROR_INVALID_VALUE, "given 24");
  REFUSED(launch("add_one", {1, 1}, ints, int64_t(1), 1), CUDA_ERROR_INVALID_VALUE, "argument 2");
  REFUSED(launch("add_one", {1, 1}, &count, ints, 1), CUDA_ERROR_INVALID_VALUE, "argument 1");
  REFUSED(cuLaunchKernel(kernel("add_one"), 1, 1, 1, 1, 1, 1, 0, stream, pointers, nullptr),
          CUDA_ERROR_INVALID_VALUE, "kernelParams");
}

CASE("launch limits are enforced") {
  CUdeviceptr ints = fresh_ints(1);
  REFUSED(launch("mirror", {0, 1}, ints), CUDA_ERROR_INVALID_VALUE, "grid");
  REFUSED(cuLaunchKernel(kernel("mirror"), 1, 65536, 1, 1, 1, 1, 0, stream, nullptr, Arguments(ints).extra),
          CUDA_ERROR_INVALID_VALUE, "grid");
  REFUSED(launch("mirror", {1, 1025}, ints), CUDA_ERROR_INVALID_VALUE, "block");
  REFUSED(launch("block_sum", {1, 129}, ints, ints, false), CUDA_ERROR_INVALID_VALUE, "at most 128");
  REFUSED(launch("block_sum", {1, 128, 48 << 10}, ints, ints, false), CUDA_ERROR_INVALID_VALUE, "shared");
  REFUSED(launch("mirror", {1, 1, 64 << 10}, ints), CUDA_ERROR_INVALID_VALUE, "shared");
  OK(cuFuncSetAttribute(kernel("mirror"), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 64 << 10));
  OK(run("mirror", {1, 1, 64 << 10}, ints));
}
