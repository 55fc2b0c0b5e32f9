#include "runtime/platform/status.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "runtime/platform/options.h"

namespace gemcut {
namespace {

std::atomic<bool> throws_on_bugs = false;

std::string BugReport(std::string_view what) { return Cat("internal error: ", what, "; please report it"); }

}  // namespace

void Bug(std::string_view what) {
  if (throws_on_bugs) throw std::logic_error(std::string(what));
  std::fputs(Cat("gemcut: ", BugReport(what), "\n").c_str(), stderr);
  std::abort();
}

void ThrowOnBugs() { throws_on_bugs = true; }

absl::Status StatusOfException(const std::exception& exception) {
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) {
    return absl::ResourceExhaustedError(
        Cat("out of memory; free some, or use a smaller ", OptionName(Option::kContextSize)));
  }
  const auto* refusal = dynamic_cast<const std::system_error*>(&exception);
  if (refusal != nullptr && refusal->code() == std::errc::resource_unavailable_try_again) {
    return absl::ResourceExhaustedError("cannot start a thread; use fewer, or raise `ulimit -u`");
  }
  const auto* about_path = dynamic_cast<const std::filesystem::filesystem_error*>(&exception);
  if (about_path != nullptr && about_path->code() == std::errc::illegal_byte_sequence) {
    return Invalid("a path is not UTF-8; convert it");  // Only Windows minds.
  }
  return absl::InternalError(BugReport(exception.what()));
}

}  // namespace gemcut
