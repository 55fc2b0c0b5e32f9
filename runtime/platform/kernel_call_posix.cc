#include "runtime/platform/kernel_call.h"

namespace gemcut {

// Generated code carries none of the type tags that UBSan looks for in front of a function.
__attribute__((no_sanitize("function"))) void CallKernel(const std::byte* code, void* const* bindings, const void* step,
                                                         int64_t work_item, void* scratch) {
  using Kernel = void(void* const*, const void*, int64_t, void*);
  reinterpret_cast<Kernel*>(const_cast<std::byte*>(code))(bindings, step, work_item, scratch);
}

}  // namespace gemcut
