#include "runtime/text/grammar/schema_wrapping.h"

#include <algorithm>

namespace gemcut::grammar {
namespace {

constexpr const char* kWrappers[] = {"schema",   "json_schema", "json",         "response_format",
                                     "function", "parameters",  "input_schema", "inputSchema"};

bool IsAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool IsAnnotation(std::string_view name) {
  return name.starts_with("x-") ||
         IsAmong(name, {"$anchor", "$comment", "$id", "$schema", "additionalProperties", "default", "deprecated",
                        "description", "example", "examples", "nullable", "readOnly", "title", "writeOnly"});
}

bool MayHoldSchemas(std::string_view name) {
  return name.starts_with("x-") || IsAmong(name, {"$defs", "additionalItems", "additionalProperties", "contentSchema",
                                                  "default", "definitions", "example", "items", "propertyNames"});
}

bool HasAny(const OrderedJson& object, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return object.contains(name); });
}

}  // namespace

const OrderedJson& Unwrapped(const OrderedJson& given, std::string* path) {
  static const OrderedJson kAnyObject = {{"type", "object"}};
  if (!given.is_object()) return given;
  // A wrapper may have "type": "object", but no other keyword.
  const auto is_keyword = [](const auto& member) {
    return member.value() != "object" && HasKeyword({{member.key(), member.value()}});
  };
  const auto members = given.items();
  if (std::any_of(members.begin(), members.end(), is_keyword)) return given;
  const auto objects = std::count_if(given.begin(), given.end(), [](const auto& value) { return value.is_object(); });
  if (objects == 0 && given.value("type", OrderedJson()) == "json_object") return kAnyObject;
  if (objects != 1) return given;
  for (const char* name : kWrappers) {
    if (!given.contains(name) || !given[name].is_object()) continue;
    if (path != nullptr) *path += Cat(".", name);
    return Unwrapped(given[name], path);
  }
  return given;
}

void CheckNothingIsStray(const OrderedJson& schema, bool is_root) {
  const bool is_complete = HasAny(schema, {"properties", "$ref", "allOf", "anyOf", "oneOf", "enum", "const"}) ||
                           (schema.contains("type") && schema["type"] != "object");
  const bool allows_anything = !HasKeyword(schema);
  for (const auto& [name, value] : schema.items()) {
    if (const std::string_view keyword = IsAnnotation(name) ? "" : LikelyKeyword(schema, name); !keyword.empty()) {
      throw SchemaError{Cat("the schema's ", JsonText(name), " would constrain nothing"), &value,
                        Cat("write the keyword as \"", keyword, "\"")};
    }
    if (is_complete && !(std::ranges::count(kWrappers, name) > 0 && HasKeyword(value))) continue;
    const bool is_schema = HasKeyword(value) || (allows_anything && HasKeyword({{"type", value}}));
    if (is_root && allows_anything ? is_schema || !IsAnnotation(name) : is_schema && !MayHoldSchemas(name)) {
      throw SchemaError{Cat("the schema's ", JsonText(name), " would constrain nothing"), &value,
                        R"(give an object's members as {"type": "object", "properties": {NAME: SCHEMA}})"};
    }
  }
}

}  // namespace gemcut::grammar
