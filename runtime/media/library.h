// A codec's shared library, loaded when it is first needed.
#pragma once

#include "runtime/media/library_files.h"
#include "runtime/platform/status.h"
#include "runtime/platform/system_library.h"

namespace gemcut {

// A subclass names the file, and lists the functions that it needs with GEMCUT_IMPORT.
class CodecLibrary {
 public:
  template <typename Library>
  static absl::StatusOr<const Library*> Load() {
    static const Library library;
    if (library.is_whole_) return &library;
    return absl::FailedPreconditionError(
        Cat("needs the library ", library.file_, ", which is missing or too old; install it, or install gemcut again"));
  }

 protected:
  explicit CodecLibrary(const char* file) : file_(file), handle_(OpenPrivateLibrary(file)) {}

  template <typename Pointer>
  Pointer Find(const char* name) {
    void* symbol = handle_ == nullptr ? nullptr : FindSymbol(handle_, name);
    if (symbol == nullptr) is_whole_ = false;
    return reinterpret_cast<Pointer>(symbol);
  }

 private:
  const char* file_;
  void* handle_;
  bool is_whole_ = true;
};

}  // namespace gemcut

// Declares a member with the name and the type of one of the library's functions. It follows a header's renaming
// macros.
#define GEMCUT_IMPORT(function) GEMCUT_IMPORT_EXPANDED(function)
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration.
#define GEMCUT_IMPORT_EXPANDED(function) decltype(&::function) function = Find<decltype(&::function)>(#function)
