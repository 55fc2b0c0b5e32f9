// JSON that comes from a client or a model, and so has limits.
#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>

#include "runtime/platform/status.h"

namespace gemcut {

// A template prints members in their order, and a schema asks for them in it.
using OrderedJson = nlohmann::ordered_json;

inline constexpr int kMostJsonDepth = 64;
inline constexpr int64_t kMostJsonMembers = 4096;  // Of one object. Each is compared with all before it.
inline constexpr int64_t kMostJsonMembersInAll = 200'000;

// Errors call the text `name`, and quote none of it.
absl::StatusOr<OrderedJson> ParseJsonText(std::string_view text, std::string_view name);

// Bytes that are not UTF-8 become U+FFFD.
std::string JsonText(const OrderedJson& value);

// Each number has the fewest digits that read back as the same f32.
std::string JsonList(std::span<const float> numbers);

}  // namespace gemcut
