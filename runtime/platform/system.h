// What differs between Linux and macOS. Each has a file of its own.
#pragma once

#include <filesystem>

#include "absl/functional/function_ref.h"
#include "runtime/platform/status.h"

namespace gemcut {

// The file of the running program, with links resolved.
absl::StatusOr<std::filesystem::path> OwnProgram();

// One for each physical performance core that this process may run on, within any quota of time.
int DefaultThreadCount();
inline int ThreadsOrDefault(int asked) { return asked == 0 ? DefaultThreadCount() : asked; }

// A forked child has another.
int64_t ProcessId();

// Makes threads share the heap's arenas, each of which takes 64 MB of address space from glibc.
void ShareHeapArenas();

// Of a 64-bit Arm processor: "dotprod" or "i8mm".
bool HasArmFeature(std::string_view feature);

// Maps pages of code, which `fill` writes. They are released by munmap.
absl::StatusOr<std::byte*> MapCode(size_t bytes, absl::FunctionRef<void(std::byte*)> fill);

}  // namespace gemcut
