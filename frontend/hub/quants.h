// Chooses among a repository's GGUF files by their names, sizes and headers.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "frontend/hub/hub.h"
#include "frontend/hub/listing.h"

namespace gemcut::hub {

// The most headers of non-models that one choice reads.
inline constexpr size_t kProbeLimit = 16;

// Classifies a GGUF file from its parts. FailedPrecondition means that it cannot run, and any other error aborts the
// choice.
using GgufProbe = std::function<absl::StatusOr<GgufKind>(const std::vector<std::string>& parts)>;

// The parts, in order, of the GGUF model with the quant in `name`, or of a good default if it has none.
absl::StatusOr<std::vector<std::string>> ChooseGguf(const ModelName& name, const Listing& listing,
                                                    const GgufProbe& probe);

}  // namespace gemcut::hub
