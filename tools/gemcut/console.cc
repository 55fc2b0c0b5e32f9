#include "tools/gemcut/console.h"

#include <cerrno>
#include <cstdio>
#include <string>

#include "absl/strings/cord.h"
#include "runtime/platform/file.h"
#include "runtime/platform/sizes.h"
#include "tools/terminal/format.h"

namespace gemcut::cli {
namespace {

constexpr const char* kExitStatusPayload = "gemcut/exit-status";

}  // namespace

absl::Status Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return absl::OkStatus();
  }
  return errno == EINTR ? absl::CancelledError("interrupted") : FileError("write", "the output", errno);
}

void Notice(std::string_view text) { std::fputs(Cat("gemcut: ", Printable(text), "\n").c_str(), stderr); }

absl::Status ExitWith(int exit_status, std::string_view message) {
  absl::Status status = absl::UnknownError(std::string(message));
  status.SetPayload(kExitStatusPayload, absl::Cord(absl::string_view(Cat(exit_status))));
  return status;
}

int Report(const absl::Status& status) {
  if (status.ok()) return 0;
  if (absl::IsCancelled(status)) return kExitInterrupted;
  if (!status.message().empty()) Notice(Cat("error: ", status.message()));
  const auto exit_status = status.GetPayload(kExitStatusPayload);
  return exit_status ? std::stoi(std::string(*exit_status)) : kExitFailure;
}

absl::StatusOr<int64_t> ParseSize(const std::string& text) {
  if (const std::optional<int64_t> bytes = ParseBytes(text)) return *bytes;
  return UsageError("\"", text, "\" is not a size; write one such as 20GB or 512MiB");
}

}  // namespace gemcut::cli
