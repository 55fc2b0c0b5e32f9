// The system prompt, chat template and sampling flags that `gemcut compile` stores in an artifact.
#pragma once

#include <filesystem>
#include <optional>

#include "runtime/artifact/manifest_generated.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

// Reads and checks the flags. Gives nothing if there are none.
absl::StatusOr<std::optional<schema::DefaultsT>> ReadDefaultsFlags(const CompileOptions& options);

// Refuses what this checkpoint could never use, before it is compiled.
absl::Status CheckDefaultsSuit(const schema::DefaultsT& defaults, const std::filesystem::path& checkpoint,
                               const CompileOptions& options);

// Writes the file that gemcut-compile takes as --defaults.
absl::Status WriteDefaults(const schema::DefaultsT& defaults, const std::filesystem::path& file);

}  // namespace gemcut::cli
