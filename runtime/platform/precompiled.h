// The headers that take most of the time to compile a file outside the compiler.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <set>
#include <span>
#include <thread>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "flatbuffers/flatbuffers.h"

namespace gemcut {

// Never called. The templates that it uses are instantiated once, here, and not again in each file.
inline void InstantiateCommonTemplates(const std::string& text, std::string_view view, std::vector<int32_t>& ids) {
  const nlohmann::json sorted = {nlohmann::json::parse(text), nlohmann::json::parse(view), text, 1, 1.0, true};
  const nlohmann::ordered_json ordered = {nlohmann::ordered_json::parse(view), text, 1, 1.0, true};
  std::map<std::string, std::string> dumps = {{sorted.dump(), ordered.dump()}};
  ids.push_back(std::as_bytes(std::span(view)).size() + std::span<const int32_t>(ids).size() + dumps[text].size());
}

}  // namespace gemcut
