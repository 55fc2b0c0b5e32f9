// Parses untrusted JSON from a client or a model, within limits.
#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>

#include "runtime/platform/json_limits.h"
#include "runtime/platform/status.h"

namespace gemcut {

// Member order matters both to templates and to schemas.
using OrderedJson = nlohmann::ordered_json;

// Errors refer to the text as `name`, and never quote it.
absl::StatusOr<OrderedJson> ParseJsonText(std::string_view text, std::string_view name);

// Bytes that are not UTF-8 become U+FFFD.
std::string JsonText(const OrderedJson& value);

// Each number has the fewest digits that read back as the same f32.
std::string JsonList(std::span<const float> numbers);
inline std::string JsonNumber(float number) {
  const std::string list = JsonList({&number, 1});
  return list.substr(1, list.size() - 2);
}

}  // namespace gemcut
