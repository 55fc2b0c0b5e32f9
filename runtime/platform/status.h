// Helpers for absl::Status, which carries every error that a user can cause.
#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace gemcut {

// absl::StrCat that also takes std::string_view and paths, which Debian's Abseil does not.
template <typename... Parts>
std::string Cat(const Parts&... parts) {
  const auto piece = []<typename T>(const T& part) -> decltype(auto) {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return absl::string_view(part.data(), part.size());
    } else if constexpr (requires { part.native(); }) {
      return part.string();
    } else {
      return part;
    }
  };
  return absl::StrCat(piece(parts)...);
}

// An error in what the user gave us. Write the cause, then "; ", then the remedy.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(Cat(parts...));
}

// Stops the program on one of gemcut's own bugs, or after ThrowOnBugs() throws std::logic_error.
[[noreturn]] void Bug(std::string_view what);
void ThrowOnBugs();

absl::Status StatusOfException(const std::exception& exception);

}  // namespace gemcut

#define GEMCUT_CHECK(condition) ((condition) ? void() : ::gemcut::Bug(#condition))

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

#define GEMCUT_PASTE_TOKENS(a, b) a##b
#define GEMCUT_PASTE(a, b) GEMCUT_PASTE_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSIGN_OR_RETURN(target, ...)                                                         \
  auto GEMCUT_PASTE(result_, __LINE__) = (__VA_ARGS__);                                       \
  if (!GEMCUT_PASTE(result_, __LINE__).ok()) return GEMCUT_PASTE(result_, __LINE__).status(); \
  target = *std::move(GEMCUT_PASTE(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
