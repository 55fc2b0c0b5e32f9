#include <array>

#include "runtime/platform/file.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/stopwatch.h"
#include "runtime/platform/terminal.h"
#include "runtime/platform/typed_line.h"
#include "runtime/platform/win32.h"

namespace gemcut {
namespace {

// Nothing for what is not a console. isatty would also accept NUL.
std::optional<DWORD> ConsoleModeOf(std::FILE* stream) {
  DWORD mode = 0;
  if (GetConsoleMode(win32::HandleOf(_fileno(stream)), &mode) == 0) return std::nullopt;
  return mode;
}

// Gives nothing at the end of the input.
absl::StatusOr<std::optional<std::string>> ReadSomeInput() {
  if (IsTerminal(stdin)) {
    ASSIGN_OR_RETURN(std::optional<std::string> line, ReadTypedLine());
    if (line) *line += '\n';
    return line;
  }
  std::array<char, 65536> buffer;
  DWORD count = 0;
  HANDLE input = GetStdHandle(STD_INPUT_HANDLE);
  if (::ReadFile(input, buffer.data(), buffer.size(), &count, nullptr) != 0) {
    if (count == 0) return std::nullopt;
    return std::string(buffer.data(), count);
  }
  const DWORD error = GetLastError();
  if (error == ERROR_OPERATION_ABORTED) return absl::CancelledError("interrupted");
  if (error == ERROR_BROKEN_PIPE || error == ERROR_HANDLE_EOF || error == ERROR_INVALID_HANDLE) return std::nullopt;
  return FileError("read", "the piped input", win32::LastErrno());
}

}  // namespace

bool IsTerminal(std::FILE* stream) { return ConsoleModeOf(stream).has_value(); }

bool TerminalTakesEscapes(std::FILE* stream) {
  return (ConsoleModeOf(stream).value_or(0) & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

int TerminalWidth(std::FILE* stream) {
  CONSOLE_SCREEN_BUFFER_INFO screen = {};
  if (GetConsoleScreenBufferInfo(win32::HandleOf(_fileno(stream)), &screen) == 0) return 80;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

// Only a pipe and the console can keep a reader waiting, and a pipe cannot be waited for.
bool StandardInputIsReady(std::chrono::milliseconds patience) {
  const auto is_ready = [] {
    if (IsTerminal(stdin)) return HasTypedAhead();
    DWORD waiting = 0;
    return PeekNamedPipe(GetStdHandle(STD_INPUT_HANDLE), nullptr, 0, nullptr, &waiting, nullptr) == 0 || waiting != 0;
  };
  for (const Stopwatch waited; !is_ready(); Sleep(5)) {
    if (std::chrono::duration<double>(waited.seconds()) >= patience || !CheckInterrupt().ok()) return false;
  }
  return true;
}

absl::StatusOr<std::string> ReadStandardInput(size_t limit) {
  std::string contents;
  while (true) {
    RETURN_IF_ERROR(CheckInterrupt());
    ASSIGN_OR_RETURN(const std::optional<std::string> part, ReadSomeInput());
    if (!part) return contents;
    if (contents.size() + part->size() > limit) {
      return Invalid("the piped input is larger than the limit of ", limit, " bytes; send less");
    }
    contents += *part;
  }
}

}  // namespace gemcut
