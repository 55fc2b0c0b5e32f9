#include <algorithm>
#include <array>
#include <span>

#include "runtime/platform/interrupt.h"
#include "runtime/platform/typed_line.h"
#include "runtime/platform/win32.h"

namespace gemcut {
namespace {

constexpr wchar_t kCtrlD = 4, kCtrlZ = 26;

}  // namespace

absl::StatusOr<std::optional<std::string>> ReadTypedLine() {
  HANDLE console = GetStdHandle(STD_INPUT_HANDLE);
  std::wstring line, part(size_t{1} << 14, L'\0');  // The console takes no longer a line than this.
  while (!line.ends_with(L'\n')) {
    CONSOLE_READCONSOLE_CONTROL control = {.nLength = sizeof control, .dwCtrlWakeupMask = 1U << kCtrlD};
    DWORD count = 0;
    const bool has_read = ReadConsoleW(console, part.data(), part.size(), &count, &control) != 0;
    if (!has_read || count == 0) {
      RETURN_IF_ERROR(AwaitInterrupt());
      return std::nullopt;  // The console has gone.
    }
    line.append(part, 0, count);
    if (line.front() == kCtrlD || line.front() == kCtrlZ) return std::nullopt;
    std::erase(line, kCtrlD);
  }
  line.resize(line.size() - (line.ends_with(L"\r\n") ? 2 : 1));
  return win32::Narrow(line);
}

bool HasTypedAhead() {
  std::array<INPUT_RECORD, 16> events;
  DWORD count = 0;
  PeekConsoleInputW(GetStdHandle(STD_INPUT_HANDLE), events.data(), events.size(), &count);
  return std::ranges::any_of(std::span(events).first(count), [](const INPUT_RECORD& event) {
    const KEY_EVENT_RECORD& key = event.Event.KeyEvent;
    return event.EventType == KEY_EVENT && key.bKeyDown != 0 && key.uChar.UnicodeChar != 0;
  });
}

}  // namespace gemcut
