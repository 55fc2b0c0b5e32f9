#include "runtime/service/bare_schema.h"

#include "runtime/service/field.h"

namespace gemcut::service {
namespace {

constexpr std::string_view kWrappers[] = {"schema",      "json_schema", "parameters",     "input_schema",
                                          "inputSchema", "json",        "response_format"};
constexpr std::string_view kWrapperTypes[] = {"object", "json_object", "json_schema", "function"};
constexpr std::string_view kAnnotations[] = {"title", "description", "deprecated", "readOnly", "writeOnly", "nullable"};
constexpr std::string_view kHoldData[] = {"default", "example", "examples"};
constexpr std::string_view kHoldSchemas[] = {"items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"};
constexpr std::string_view kNameSchemas[] = {"properties", "$defs", "definitions"};
constexpr std::string_view kOtherLimits =
    " $ref $dynamicRef $recursiveRef const enum format pattern properties required minItems maxItems minLength "
    "maxLength"
    " minimum maximum exclusiveMinimum exclusiveMaximum multipleOf not if contains uniqueItems minProperties"
    " maxProperties patternProperties propertyNames dependencies dependentRequired dependentSchemas unevaluatedItems"
    " unevaluatedProperties ";

bool IsAmong(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::count(names, name) != 0;
}

// Whether it says more than that a value is an object.
bool Limits(const OrderedJson& schema) {
  for (const auto& [name, value] : schema.items()) {
    if (name == "type") {
      if (value.is_string() ? !IsAmong(kWrapperTypes, value.get<std::string>()) : value.is_array()) return true;
    } else if (IsAmong(kHoldSchemas, name)) {
      if (value.is_structured()) return true;
    } else if (kOtherLimits.find(Cat(" ", name, " ")) != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

bool HoldsASchema(const OrderedJson& value) {
  return value.is_object() &&
         (value.contains("type") || Limits(value) || std::any_of(value.begin(), value.end(), HoldsASchema));
}

bool IsMisplaced(const std::string& name, const OrderedJson& value, bool limits, bool says_nothing) {
  if (value.is_null() || IsAmong(kHoldData, name) || name.starts_with("x-")) return false;
  if (limits) return IsAmong(kWrappers, name) && HoldsASchema(value);
  if (HoldsASchema(value) || IsAmong(kWrappers, name)) return true;
  return says_nothing && !IsAmong(kAnnotations, name) && !name.starts_with('$') && name != "additionalProperties";
}

// Deeper down, a schema of unknown annotations alone is a way to allow any value.
absl::Status CheckPlaces(const OrderedJson& schema, const std::string& path, bool is_root) {
  for (size_t i = 0; schema.is_array() && i < schema.size(); ++i) {
    if (schema[i].is_object()) RETURN_IF_ERROR(CheckPlaces(schema[i], Cat(path, "[", i, "]"), false));
  }
  if (!schema.is_object()) return absl::OkStatus();
  const bool limits = Limits(schema), says_nothing = is_root && !schema.contains("type");
  for (const auto& [name, value] : schema.items()) {
    if (IsMisplaced(name, value, limits, says_nothing)) {
      return Invalid(path, " has the member ", Quoted(name),
                     ", which would constrain nothing there; give a JSON Schema, ",
                     R"(such as {"type": "object", "properties": {...}})");
    }
    if (IsAmong(kHoldSchemas, name)) RETURN_IF_ERROR(CheckPlaces(value, Cat(path, ".", name), false));
    if (!IsAmong(kNameSchemas, name) || !value.is_object()) continue;
    for (const auto& [key, part] : value.items()) {
      constexpr size_t kLongestKey = 64;
      RETURN_IF_ERROR(CheckPlaces(part, Cat(path, ".", name, ".", key.substr(0, kLongestKey)), false));
    }
  }
  return absl::OkStatus();
}

}  // namespace

const OrderedJson& Unwrapped(const OrderedJson& given, std::string& path) {
  if (!given.is_object() || Limits(given)) return given;
  const OrderedJson* inner = nullptr;
  std::string inner_name;
  for (const auto& [name, value] : given.items()) {
    const bool is_wrapped = IsAmong(kWrappers, name) && (value.is_object() || value.is_boolean());
    if (is_wrapped ? inner != nullptr : HoldsASchema(value)) return given;  // Which is meant is not clear.
    if (!is_wrapped) continue;
    inner = &value;
    inner_name = name;
  }
  if (inner == nullptr) return given;
  path += Cat(".", inner_name);
  return Unwrapped(*inner, path);
}

absl::Status CheckNothingIsMisplaced(const OrderedJson& schema, const std::string& path) {
  return CheckPlaces(schema, path, /*is_root=*/true);
}

}  // namespace gemcut::service
