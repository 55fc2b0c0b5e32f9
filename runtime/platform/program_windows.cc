#include <fcntl.h>
#include <io.h>

#include <cstdio>

#include "runtime/platform/program.h"
#include "runtime/platform/win32.h"

// It needs <windows.h> first.
#include <shellapi.h>

namespace gemcut {
namespace {

// The console outlives the program, so its settings are put back.
class ConsoleSettings {
 public:
  ConsoleSettings() {
    SetConsoleOutputCP(CP_UTF8);
    for (const DWORD stream : {STD_OUTPUT_HANDLE, STD_ERROR_HANDLE}) {
      if (screen_ == nullptr && GetConsoleMode(GetStdHandle(stream), &mode_) != 0) screen_ = GetStdHandle(stream);
    }
    if (screen_ != nullptr)
      SetConsoleMode(screen_, mode_ | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
  ConsoleSettings(const ConsoleSettings&) = delete;
  ConsoleSettings& operator=(const ConsoleSettings&) = delete;
  ~ConsoleSettings() {
    std::fflush(nullptr);
    if (screen_ != nullptr) SetConsoleMode(screen_, mode_);
    SetConsoleOutputCP(code_page_);
  }

 private:
  UINT code_page_ = GetConsoleOutputCP();
  HANDLE screen_ = nullptr;
  DWORD mode_ = 0;
};

}  // namespace

// `argv` is in the user's code page, which lacks most characters.
std::vector<std::string> StartProgram(int /*argc*/, char** /*argv*/) {
  static const ConsoleSettings settings;
  for (std::FILE* stream : {stdin, stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
  std::setvbuf(stderr, nullptr, _IONBF, 0);  // Windows buffers it unless it is the console.
  SetDllDirectoryW(L"");  // Otherwise a machine without Vulkan would load any vulkan-1.dll in the current folder.

  int count = 0;
  wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
  std::vector<std::string> arguments(count);
  for (int i = 0; i < count; ++i) arguments[i] = win32::Narrow(wide[i]);
  LocalFree(static_cast<void*>(wide));
  return arguments;
}

std::string_view NullDeviceName() { return "NUL"; }

}  // namespace gemcut
