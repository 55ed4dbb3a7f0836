#include "selftest/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iterator>

CUcontext context;
CUmodule module;
CUstream stream;

constexpr unsigned seconds_for_a_case = 60;

static std::vector<char> fatbin;
static int claimed_violations;

struct Case {
  const char *name;
  void (*run)();
};

static std::vector<Case> &cases() {
  static std::vector<Case> all;
  return all;
}

bool add_case(const char *name, void (*run)()) {
  cases().push_back({name, run});
  return true;
}

void expect(bool holds, const char *text, const char *file, int line) {
  if (holds)
    return;
  fprintf(stderr, "%s:%d: expected %s\n  last violation: %s\n", file, line, text, rig_last_violation());
  _exit(1);
}

bool claim_violation(const char *words) {
  return rig_count("violations") == ++claimed_violations && strstr(rig_last_violation(), words);
}

void recover() {
  EXPECT(rig_count("violations") == claimed_violations);
  rig_reset();
  OK(rig_set("quiet", "1"));
  claimed_violations = 0;
}

void enter_device(int device) {
  OK(cuDevicePrimaryCtxRetain(&context, device));
  OK(cuCtxPushCurrent(context));
  OK(cuModuleLoadData(&module, fatbin.data()));
  stream = new_stream();
}

CUfunction kernel(const char *name) {
  CUfunction function;
  OK(cuModuleGetFunction(&function, module, name));
  return function;
}

CUstream new_stream() {
  CUstream created;
  OK(cuStreamCreate(&created, CU_STREAM_NON_BLOCKING));
  return created;
}

CUevent recorded_event(CUstream on) {
  CUevent event;
  OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
  OK(cuEventRecord(event, on));
  return event;
}

CUdeviceptr fresh_ints(size_t count) {
  CUdeviceptr address;
  OK(cuMemAlloc(&address, count * sizeof(int)));
  return address;
}

CUdeviceptr upload(const Ints &values) {
  CUdeviceptr address = fresh_ints(values.size());
  OK(cuMemcpyHtoDAsync(address, values.data(), values.size() * sizeof(int), stream));
  OK(cuStreamSynchronize(stream));
  return address;
}

Ints download(CUdeviceptr address, size_t count) {
  Ints values(count);
  OK(cuMemcpyDtoHAsync(values.data(), address, count * sizeof(int), stream));
  OK(cuStreamSynchronize(stream));
  return values;
}

int *pinned_ints(size_t count, int value) {
  void *address;
  OK(cuMemHostAlloc(&address, count * sizeof(int), CU_MEMHOSTALLOC_PORTABLE));
  std::fill_n(static_cast<int *>(address), count, value);
  return static_cast<int *>(address);
}

int *mapped_page() {
  void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(page != MAP_FAILED);
  return static_cast<int *>(page);
}

CUdeviceptr address_of(const void *host) { return reinterpret_cast<CUdeviceptr>(host); }

int in_child(const std::function<void()> &body) {
  fflush(stdout);
  pid_t child = fork();
  if (child == 0) {
    alarm(seconds_for_a_case);
    body();
    _exit(0);
  }
  int status;
  EXPECT(child > 0 && waitpid(child, &status, 0) == child);
  return status;
}

static void run_case(const Case &each) {
  int devices;
  OK(rig_set("quiet", "1"));
  REFUSED(cuDeviceGetCount(&devices), CUDA_ERROR_NOT_INITIALIZED, "before cuInit");
  OK(cuInit(0));
  enter_device(0);
  each.run();
  EXPECT(rig_count("violations") == claimed_violations);
}

int main(int count, char **arguments) {
  std::ifstream file(count == 2 ? arguments[1] : "", std::ios::binary);
  fatbin.assign(std::istreambuf_iterator<char>(file), {});
  if (fatbin.empty()) {
    fprintf(stderr, "usage: %s FATBIN\n", arguments[0]);
    return 2;
  }
  rlimit no_core_files{};
  setrlimit(RLIMIT_CORE, &no_core_files);

  int failures = 0;
  for (const Case &each : cases()) {
    bool passed = in_child([&] { run_case(each); }) == 0;
    printf("%s %s\n", passed ? "ok  " : "FAIL", each.name);
    failures += !passed;
  }
  printf("%zu emulated cases, %d failed\n", cases().size(), failures);
  return failures > 0;
}
