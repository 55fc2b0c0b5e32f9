#include "tools/gemcut/compiler_process.h"

namespace gemcut::cli {

absl::Status CheckSystemCompiles(const std::string& checkpoint) {
  if (checkpoint.empty()) return FindCompiler().status();
  return Invalid(checkpoint, " is not a compiled model, and Windows has no compiler; under WSL, Linux or macOS, run ",
                 "`gemcut compile MODEL --device vulkan,cpu -o model.gemcut`, and name that file here");
}

absl::StatusOr<std::filesystem::path> FindCompiler() {
  return absl::UnimplementedError("this needs the compiler, which Windows lacks; run it under WSL, Linux or macOS");
}

absl::Status CallCompiler(const std::string& /*subject*/,
                          std::vector<std::string> /*arguments*/) {  // NOLINT(performance-unnecessary-value-param)
  return FindCompiler().status();
}

}  // namespace gemcut::cli
