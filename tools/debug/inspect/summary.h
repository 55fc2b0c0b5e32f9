// The rows that `gemcut inspect` always prints.
#pragma once

#include <nlohmann/json.hpp>

#include "frontend/checkpoint/checkpoint.h"
#include "runtime/artifact/artifact.h"

namespace gemcut::inspect {

// The second argument is the model's JSON, from Describe.
absl::StatusOr<std::string> Summarise(const Checkpoint& checkpoint, const nlohmann::json& model);
absl::StatusOr<std::string> Summarise(const Artifact& artifact, const nlohmann::json& described);

// The row that --check adds once the weights' checksums have passed.
std::string ChecksumsRow();

}  // namespace gemcut::inspect
