// What every function of the C API does at its edge: check the arguments, honour a watch, and let no exception escape.
#pragma once

#include <algorithm>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "runtime/capi/gemcut.h"
#include "runtime/platform/interrupt.h"

struct gemcut_watch {
  gemcut::Watch watch;
};

namespace gemcut::capi {

// Turns a failure or any exception of `work` into an error.
gemcut_error* Guarded(const Watch& watch, absl::FunctionRef<absl::Status()> work) noexcept;
gemcut_error* Guarded(const gemcut_watch* watch, absl::FunctionRef<absl::Status()> work) noexcept;

inline Watch WatchOf(const gemcut_watch* watch) { return watch == nullptr ? Watch() : watch->watch; }

// An array may be NULL if it is empty.
template <typename T>
absl::Status Given(const T* pointer, std::string_view name, size_t count = 1) {
  return pointer != nullptr || count == 0 ? absl::OkStatus() : Invalid("`", name, "` is NULL; give one");
}

absl::Status WrongSize(std::string_view name, size_t given, size_t needed);

// `kFirstSize` is the struct's size in the first release that had it.
template <typename Struct, size_t kFirstSize>
absl::Status CheckStruct(const Struct* given, std::string_view name) {
  static_assert(sizeof(Struct) >= kFirstSize);
  constexpr size_t kMostBytes = 4096;
  RETURN_IF_ERROR(Given(given, name));
  if (given->struct_size >= kFirstSize && given->struct_size <= kMostBytes) return absl::OkStatus();
  return Invalid("the struct_size of `", name, "` is ", given->struct_size, "; set it to the struct's sizeof");
}

// The fields that a caller has and this version lacks are zeroed.
template <typename Struct>
void WriteStruct(Struct value, Struct* to) {
  value.struct_size = to->struct_size;
  std::memset(static_cast<void*>(to), 0, value.struct_size);
  std::memcpy(to, &value, std::min(sizeof value, value.struct_size));
}

}  // namespace gemcut::capi
