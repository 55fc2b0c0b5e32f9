// Calls gemcut-compile, which is a program of its own so that this one need not load LLVM.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/debug/verify/request.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

// The compile flags that were given, as the compiler's arguments.
std::vector<std::string> CompileFlags(const ModelOptions& options);

// Text that changes with the compiler, with a profile file's contents, and with what `--cpu native` means here.
absl::StatusOr<std::string> CompilerIdentity(const ModelOptions& options);

// `options.draft` must be a path, as from WithPartsLocated. Returns the InputLog of the files that the compiler read.
absl::StatusOr<std::string> RunCompiler(const std::filesystem::path& checkpoint, const ModelOptions& options,
                                        const std::filesystem::path& output);

// Has the compiler's program do it, and returns its report.
absl::StatusOr<nlohmann::json> RunDebugTask(const verify::Request& request);

}  // namespace gemcut::cli
