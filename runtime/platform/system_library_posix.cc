#include <dlfcn.h>

#include "runtime/platform/system_library.h"

namespace gemcut {

void* FindSystemSymbol(const char* library, const char* name) {
  dlopen(library, RTLD_LAZY | RTLD_GLOBAL);
  return dlsym(RTLD_DEFAULT, name);
}

void* OpenPrivateLibrary(const char* file) { return dlopen(file, RTLD_NOW | RTLD_LOCAL); }

void* FindSymbol(void* library, const char* name) { return dlsym(library, name); }

}  // namespace gemcut
