// Calls generated code. On every system it follows the ELF calling convention of its processor: on x86-64, System V's.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gemcut {

// The most stack that a kernel may use if it was compiled without stack probes, as those of early artifacts were.
// Their buffers are all in scratch memory, so a frame holds only spilled registers, and takes a few kilobytes.
inline constexpr size_t kMostUnprobedStackBytes = size_t{64} << 10;

// `code` is a KernelFunction, from runtime/artifact/format.h.
void CallKernel(const std::byte* code, void* const* bindings, const void* step, int64_t work_item, void* scratch);

}  // namespace gemcut
