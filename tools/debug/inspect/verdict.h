// The report of `gemcut verify`, for people to read.
#pragma once

#include <nlohmann/json.hpp>

namespace gemcut::inspect {

std::string Verdict(const nlohmann::json& report);

}  // namespace gemcut::inspect
