#include "emulator/fiber.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "emulator/kernel.h"

#ifndef __x86_64__
#error "rig_switch_fiber is written for x86-64"
#endif

asm(R"(
  .pushsection .text
  .globl rig_switch_fiber
  .hidden rig_switch_fiber
  .type rig_switch_fiber, @function
rig_switch_fiber:
  .irp saved, rbp, rbx, r12, r13, r14, r15
  push %\saved
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp saved, r15, r14, r13, r12, rbx, rbp
  pop %\saved
  .endr
  ret
  .popsection
)");

namespace rig {
namespace {

constexpr size_t stack_bytes = 128 << 10, guard_bytes = 4096;
constexpr int saved_registers = 6;

Range map_stacks() {
  size_t size = max_block_threads * stack_bytes;
  void *start =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) {
    perror("rig: cannot map the fibers' stacks");
    abort();
  }
  for (size_t offset = 0; offset < size; offset += stack_bytes)
    mprotect(static_cast<char *>(start) + offset, guard_bytes, PROT_NONE);
  return range_at(start, size);
}

} // namespace

Range fiber_stacks() {
  static const Range stacks = map_stacks();
  return stacks;
}

Fiber new_fiber(unsigned stack, void (*entry)()) {
  size_t stagger = stack % 64 * 192; // or the tops of all stacks would share a few cache sets
  auto top = reinterpret_cast<void **>(fiber_stacks().bytes() + (stack + 1) * stack_bytes - stagger);
  top[-1] = nullptr; // in place of entry's return address, which also gives the alignment of a call
  top[-2] = reinterpret_cast<void *>(entry);
  return top - 2 - saved_registers;
}

} // namespace rig
