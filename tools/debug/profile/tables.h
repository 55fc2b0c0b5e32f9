// A profile, for people to read.
#pragma once

#include <nlohmann/json.hpp>

namespace gemcut::profile {

// `report` is what `gemcut profile --json` prints. Without `all_dispatches`, it lists only the slowest.
std::string Tables(const nlohmann::json& report, bool all_dispatches);

}  // namespace gemcut::profile
