#include "runtime/platform/kernel_call.h"
#include "runtime/platform/win32.h"

namespace gemcut {
namespace {

// Windows commits a stack a page at a time, and a frame that skips a page faults. This function's own probes touch
// each.
__attribute__((noinline)) void CommitStack() {
  [[maybe_unused]] volatile char frame[kMostUnprobedStackBytes + 4096];
  asm volatile("" : : "r"(frame) : "memory");
}

}  // namespace

// An early kernel may also keep data in the 128 bytes below its stack pointer. Windows writes there only to hand an
// exception to the thread, so nothing here may rely on resuming after one, such as by committing memory on a fault.
void CallKernel(const std::byte* code, void* const* bindings, const void* step, int64_t work_item, void* scratch) {
  using Kernel = __attribute__((sysv_abi)) void(void* const*, const void*, int64_t, void*);
  const auto* lowest = static_cast<const char*>(reinterpret_cast<const NT_TIB*>(NtCurrentTeb())->StackLimit);
  if (static_cast<const char*>(__builtin_frame_address(0)) < lowest + kMostUnprobedStackBytes) CommitStack();
  reinterpret_cast<Kernel*>(const_cast<std::byte*>(code))(bindings, step, work_item, scratch);
}

}  // namespace gemcut
