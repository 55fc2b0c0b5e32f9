// Finds the LoRA adapter without which a repository's model would only be its base.
#pragma once

#include "frontend/hub/quants.h"

namespace gemcut::hub {

// Refuses `base`, a file of weights, if an adapter lies beside it or in the folder `prefix`, unless `name` singles it
// out.
absl::Status CheckNoAdapter(const ModelName& name, const std::string& prefix, const std::string& base,
                            const Listing& listing, const GgufProbe& probe);

}  // namespace gemcut::hub
