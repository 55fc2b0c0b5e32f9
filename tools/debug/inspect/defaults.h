// Describes the system prompt, chat template and sampling settings that an artifact stores.
#pragma once

#include <nlohmann/json.hpp>

#include "runtime/artifact/defaults.h"

namespace gemcut::inspect {

// An object with only what is stored.
nlohmann::json DescribeDefaults(const schema::DefaultsT& defaults);

// The sampling settings as `compile` took them: "--temp 0.2 --top-k 20". Empty for none.
std::string SamplingFlagsOf(const schema::DefaultsT& defaults);

// With JSON's escapes.
std::string InQuotes(const std::string& text);

}  // namespace gemcut::inspect
