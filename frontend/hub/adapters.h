// Detects a LoRA adapter in a repository, so that its base model is not run in its place.
#pragma once

#include "frontend/hub/quants.h"

namespace gemcut::hub {

// Refuses the weights file `base` if an adapter is beside it or in the folder `prefix`, unless `name` selects `base`
// explicitly.
absl::Status CheckNoAdapter(const ModelName& name, const std::string& prefix, const std::string& base,
                            const Listing& listing, const GgufProbe& probe);

}  // namespace gemcut::hub
