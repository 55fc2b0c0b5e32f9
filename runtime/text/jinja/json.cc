#include "runtime/text/jinja/json.h"

#include <limits>

#include "nlohmann/json.hpp"

namespace gemcut::jinja {
namespace {

using Json = nlohmann::ordered_json;

Value Convert(const Json& json, int& depth) {
  if (json.is_string()) return Text(json.get_ref<const std::string&>());
  if (json.is_boolean()) return json.get<bool>();
  const bool is_huge = json.is_number_unsigned() && json.get<uint64_t>() > std::numeric_limits<int64_t>::max();
  if (json.is_number_float() || is_huge) return json.get<double>();
  if (json.is_number()) return json.get<int64_t>();
  if (!json.is_structured()) return nullptr;

  const Descent descent(depth, kMaxValueDepth, /*line=*/0);
  if (json.is_array()) {
    List items;
    for (const Json& item : json) items.push_back(Convert(item, depth));
    return items;
  }
  Dict entries;
  for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
    entries.push_back({Text(key), Convert(value, depth)});
  }
  return entries;
}

}  // namespace

Value FromJson(const Json& json) {
  int depth = 0;
  return Convert(json, depth);
}

}  // namespace gemcut::jinja
