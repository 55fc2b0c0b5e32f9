// The program's output: results on stdout, everything else on stderr, and an exit status.
#pragma once

#include <string_view>

#include "runtime/platform/status.h"

namespace gemcut::cli {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitInterrupted = 130;

// Writes to stdout at once.
absl::Status Print(std::string_view text);

// Writes "gemcut: TEXT" to stderr.
void Notice(std::string_view text);

// Like ParseBytes, but fails with a usage error.
absl::StatusOr<int64_t> ParseSize(const std::string& text);

// An error that ends the program with `exit_status`. An empty message means that the user has been told already.
absl::Status ExitWith(int exit_status, std::string_view message = {});

// An error in the command line itself.
template <typename... Parts>
absl::Status UsageError(const Parts&... parts) {
  return ExitWith(kExitUsage, Cat(parts...));
}

// Tells the user of a failure, and returns the exit status for `status`.
int Report(const absl::Status& status);

}  // namespace gemcut::cli
