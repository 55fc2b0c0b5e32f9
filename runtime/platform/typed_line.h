// Typing in Windows's console, which does its own editing and keeps its own history.
#pragma once

#include <optional>
#include <string>

#include "runtime/platform/status.h"

namespace gemcut {

// Reads one line as UTF-8, without its end. Gives no value for Ctrl-D, or Ctrl-Z and Enter, and Cancelled for Ctrl-C.
absl::StatusOr<std::optional<std::string>> ReadTypedLine();

// Whether more characters are already waiting, as after a line in the middle of pasted text.
bool HasTypedAhead();

}  // namespace gemcut
