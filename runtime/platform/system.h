// What differs between Linux, macOS and Windows. Each has a file of its own.
#pragma once

#include <filesystem>

#include "absl/functional/function_ref.h"
#include "runtime/platform/status.h"

namespace gemcut {

// The file of the running program, with links resolved.
absl::StatusOr<std::filesystem::path> OwnProgram();

// One thread for each physical performance core that this process may run on, within any CPU quota.
int DefaultThreadCount();
inline int ThreadsOrDefault(int asked) { return asked == 0 ? DefaultThreadCount() : asked; }

// Tells a forked child from its parent.
int64_t ProcessId();

// Makes threads share the heap's arenas, each of which takes 64 MB of address space from glibc.
void ShareHeapArenas();

// Gives the heap's free pages back to the system, which glibc does only for those at its end.
void ReturnFreeMemory();

// Whether this 64-bit Arm processor has "dotprod" or "i8mm".
bool HasArmFeature(std::string_view feature);

// Maps pages of code, which `fill` writes. They are released by munmap.
absl::StatusOr<std::byte*> MapCode(size_t bytes, absl::FunctionRef<void(std::byte*)> fill);

}  // namespace gemcut
