// The profile that a checkpoint is compiled under, on which the compiler and the plan for a GPU must agree.
#pragma once

#include "frontend/checkpoint/config.h"
#include "passes/profiles/profile.h"

namespace gemcut {

// `name` and `kv` are the flags --profile and --kv, or empty.
absl::StatusOr<passes::Profile> ChooseProfile(const std::string& name, const std::string& kv, const ModelConfig& model);

}  // namespace gemcut
