// The date and time where the user is.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gemcut {

inline constexpr size_t kMaxLocalTimeBytes = 4096;

// The present moment in a strftime format, or nothing if that is longer than the limit.
std::optional<std::string> FormatLocalTime(std::string_view format);

}  // namespace gemcut
