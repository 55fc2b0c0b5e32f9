#include "runtime/platform/system_library.h"
#include "runtime/platform/win32.h"

namespace gemcut {

// Only Windows's own folder is searched, since any user can make what another system's path names here.
void* FindSystemSymbol(const char* library, const char* name) {
  HMODULE module =
      LoadLibraryExW(std::filesystem::path(library).filename().c_str(), nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  return module == nullptr ? nullptr : FindSymbol(module, name);
}

void* OpenPrivateLibrary(const char* file) {
  static const wchar_t kWithinThisModule = 0;
  HMODULE self = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     &kWithinThisModule, &self);
  std::wstring path(UNICODE_STRING_MAX_CHARS, 0);
  path.resize(GetModuleFileNameW(self, path.data(), path.size()));
  if (path.empty()) return nullptr;
  return LoadLibraryExW(std::filesystem::path(path).replace_filename(file).c_str(), nullptr,
                        LOAD_LIBRARY_SEARCH_SYSTEM32);
}

void* FindSymbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

}  // namespace gemcut
