#include <dlfcn.h>

#include "runtime/platform/system_library.h"

namespace gemcut {

void* FindSystemSymbol(const char* library, const char* name) {
  dlopen(library, RTLD_LAZY | RTLD_GLOBAL);
  return dlsym(RTLD_DEFAULT, name);
}

}  // namespace gemcut
