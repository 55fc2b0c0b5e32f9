#include "runtime/platform/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "runtime/platform/file.h"
#include "runtime/platform/interrupt.h"

namespace gemcut {

bool IsTerminal(std::FILE* stream) { return isatty(fileno(stream)) == 1; }

bool TerminalTakesEscapes(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return IsTerminal(stream) && (kind == nullptr || std::string_view(kind) != "dumb");
}

int TerminalWidth(std::FILE* stream) {
  winsize size = {};
  return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

bool StandardInputIsReady(std::chrono::milliseconds patience) {
  pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, static_cast<int>(patience.count())) > 0;
}

absl::StatusOr<std::string> ReadStandardInput(size_t limit) {
  std::string contents;
  std::array<char, 65536> buffer;
  while (true) {
    RETURN_IF_ERROR(CheckInterrupt());
    if (!StandardInputIsReady(std::chrono::milliseconds(200))) continue;
    const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno == EBADF)) return contents;
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (count < 0) return FileError("read", "the piped input", errno);
    if (contents.size() + count > limit) {
      return Invalid("the piped input is larger than the limit of ", limit, " bytes; send less");
    }
    contents.append(buffer.data(), count);
  }
}

}  // namespace gemcut
