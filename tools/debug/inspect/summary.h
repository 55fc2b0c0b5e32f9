// The rows that `gemcut inspect` always prints.
#pragma once

#include <nlohmann/json.hpp>

#include "frontend/checkpoint/checkpoint.h"
#include "runtime/artifact/artifact.h"

namespace gemcut::inspect {

// Each also takes the model's JSON, from description.h.
absl::StatusOr<std::string> Summarise(const Checkpoint& checkpoint, const nlohmann::json& model);
absl::StatusOr<std::string> Summarise(const Artifact& artifact, const nlohmann::json& described);

// For an artifact whose weights have been checked too.
std::string ChecksumsRow();

}  // namespace gemcut::inspect
