#include "runtime/platform/local_time.h"

#include <array>
#include <ctime>

namespace gemcut {

std::optional<std::string> FormatLocalTime(std::string_view format) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  // strftime returns 0 both for an empty result and for one too long. A leading space tells them apart.
  const std::string padded = " " + std::string(format);
  std::array<char, kMaxLocalTimeBytes + 2> buffer{};
  const size_t size = std::strftime(buffer.data(), buffer.size(), padded.c_str(), &local);
  if (size == 0) return std::nullopt;
  return std::string(buffer.data() + 1, size - 1);
}

}  // namespace gemcut
