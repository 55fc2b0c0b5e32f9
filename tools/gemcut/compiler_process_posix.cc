#include <csignal>

#include "runtime/platform/interrupt.h"
#include "runtime/platform/process.h"
#include "runtime/platform/system.h"
#include "tools/gemcut/compiler_process.h"
#include "tools/gemcut/console.h"

namespace gemcut::cli {

namespace fs = std::filesystem;

absl::Status CheckSystemCompiles(const std::string& /*checkpoint*/) { return absl::OkStatus(); }

absl::StatusOr<fs::path> FindCompiler() {
  ASSIGN_OR_RETURN(const fs::path self, OwnProgram());
  fs::path compiler = self.parent_path() / "gemcut-compile";
  if (std::error_code ignored; fs::exists(compiler, ignored)) return compiler;
  return absl::NotFoundError(
      Cat("the compiler ", compiler,
          " is missing; build it or install the package gemcut-compiler, or name a compiled .gemcut file"));
}

absl::Status CallCompiler(const std::string& subject, std::vector<std::string> arguments) {
  ASSIGN_OR_RETURN(const fs::path compiler, FindCompiler());
  arguments.emplace_back("--end-with-parent");
  ASSIGN_OR_RETURN(const ProcessEnd end, RunProgram(compiler, std::move(arguments)));
  RETURN_IF_ERROR(CheckInterrupt());
  if (end.signal == SIGKILL) {
    return absl::ResourceExhaustedError("the compiler was killed, most likely for lack of memory; free some and retry");
  }
  if (end.signal == SIGBUS) {
    return Invalid("a file of ", subject, " was cut short or became unreadable while the compiler read it; try again");
  }
  if (end.signal != 0) {
    return absl::InternalError(Cat("the compiler died of signal ", end.signal, " on ", subject,
                                   "; this is a bug in gemcut, so please report it"));
  }
  switch (end.exit_status) {
    case 0:
      return absl::OkStatus();
    case kExitFailure:
    case kExitUsage:
    case kExitInterrupted:
      return ExitWith(end.exit_status);
    default:
      return absl::InternalError(
          Cat(compiler, " ended with status ", end.exit_status, "; check that it runs, or build it again"));
  }
}

}  // namespace gemcut::cli
