// Libraries of the system that a program can do without.
#pragma once

#include <dlfcn.h>

namespace gemcut {

// Loads the library if it exists, and then finds a symbol anywhere in the process. Null if there is none.
inline void* FindInSystemLibrary(const char* library, const char* symbol) {
  dlopen(library, RTLD_LAZY | RTLD_GLOBAL);
  return dlsym(RTLD_DEFAULT, symbol);
}

}  // namespace gemcut
