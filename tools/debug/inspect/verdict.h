// The report of `gemcut verify`, for people to read.
#pragma once

#include <nlohmann/json.hpp>

namespace gemcut::inspect {

std::string Verdict(const nlohmann::json& report);

// Formats a string or a number. A report stores NaN and infinity as strings.
std::string Shown(const nlohmann::json& value);

}  // namespace gemcut::inspect
