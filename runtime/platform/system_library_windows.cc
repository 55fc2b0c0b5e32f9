#include "runtime/platform/system_library.h"
#include "runtime/platform/win32.h"

namespace gemcut {

// Only Windows's own folder is searched, since any user can make what another system's path names here.
void* FindSystemSymbol(const char* library, const char* name) {
  HMODULE module =
      LoadLibraryExW(std::filesystem::path(library).filename().c_str(), nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  return module == nullptr ? nullptr : reinterpret_cast<void*>(GetProcAddress(module, name));
}

}  // namespace gemcut
