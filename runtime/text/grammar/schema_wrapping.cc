#include "runtime/text/grammar/schema_wrapping.h"

#include <algorithm>

namespace gemcut::grammar {
namespace {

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

const OrderedJson& Unwrapped(const OrderedJson& given) {
  static const OrderedJson kAnyObject = {{"type", "object"}};
  if (!given.is_object() || HasKeyword(given)) return given;
  const auto objects = std::count_if(given.begin(), given.end(), [](const auto& value) { return value.is_object(); });
  if (objects == 0 && given.value("type", OrderedJson()) == "json_object") return kAnyObject;
  if (objects != 1) return given;
  for (const char* name : {"schema", "json_schema", "response_format", "function", "parameters", "input_schema"}) {
    if (given.contains(name) && given[name].is_object()) return Unwrapped(given[name]);
  }
  return given;
}

void CheckNothingIsStray(const OrderedJson& schema, bool is_root) {
  if (HasAny(schema, {"properties", "$ref", "allOf", "anyOf", "oneOf", "enum", "const"})) return;
  if (schema.contains("type") && schema["type"] != "object") return;
  const bool allows_anything = !HasKeyword(schema);
  for (const auto& [name, value] : schema.items()) {
    const bool is_schema = HasKeyword(value) || (allows_anything && HasKeyword({{"type", value}}));
    if (is_root && allows_anything ? is_schema || !IsAnnotation(name) : is_schema && !MayHoldSchemas(name)) {
      throw SchemaError{Cat("the schema's ", JsonText(name), " would constrain nothing"), &value,
                        R"(give an object's members as {"type": "object", "properties": {NAME: SCHEMA}})"};
    }
  }
}

}  // namespace gemcut::grammar
