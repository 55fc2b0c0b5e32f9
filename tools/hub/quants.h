// Chooses among a repository's GGUF files by their names.
#pragma once

#include <string>
#include <vector>

#include "tools/hub/hub.h"
#include "tools/hub/listing.h"

namespace gemcut::hub {

// The parts, in order, of the GGUF model with the quant in `name`, or of a good default if it has none.
absl::StatusOr<std::vector<std::string>> ChooseGguf(const ModelName& name, const Listing& listing);

}  // namespace gemcut::hub
