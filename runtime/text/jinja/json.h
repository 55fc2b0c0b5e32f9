// JSON as a template's values.
#pragma once

#include "nlohmann/json_fwd.hpp"
#include "runtime/text/jinja/value.h"

namespace gemcut::jinja {

// Every string and key is untrusted.
Value FromJson(const nlohmann::ordered_json& json);

}  // namespace gemcut::jinja
