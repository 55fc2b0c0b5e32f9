// The program gemcut-compile, which Windows lacks.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut::cli {

// On a system for which there is no compiler, says how to compile the checkpoint on another. An empty name
// stands for a verb that always needs the compiler.
absl::Status CheckSystemCompiles(const std::string& checkpoint);

absl::StatusOr<std::filesystem::path> FindCompiler();

// Runs it to its end. Errors name `subject` as what it worked on.
absl::Status CallCompiler(const std::string& subject, std::vector<std::string> arguments);

}  // namespace gemcut::cli
