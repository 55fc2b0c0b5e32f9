// Short names, such as gemma3:4b, for repositories that need no login. They are spelled as Ollama's are.
#pragma once

#include <optional>
#include <vector>

#include "frontend/hub/model_name.h"

namespace gemcut::hub {

// Reads NAME[:SIZE[-QUANT]]. Returns nothing if NAME is not in the table, and an error if only SIZE is not.
absl::StatusOr<std::optional<ModelName>> ExpandShortName(std::string_view text);

// The short names that mean this model, the most exact first.
std::vector<std::string> ShortNamesOf(const ModelName& name);

}  // namespace gemcut::hub
