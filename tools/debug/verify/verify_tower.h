// Checks a tower's passes and dispatches, on a small piece of noise.
#pragma once

#include "frontend/checkpoint/checkpoint.h"
#include "runtime/artifact/artifact.h"
#include "tools/debug/verify/verify.h"

namespace gemcut::verify {

// `artifact` and `model` are the text model's, which hold the request's tower.
absl::StatusOr<nlohmann::json> VerifyTower(const Request& request, const Options& options, const Artifact& artifact,
                                           const Checkpoint& model);

}  // namespace gemcut::verify
