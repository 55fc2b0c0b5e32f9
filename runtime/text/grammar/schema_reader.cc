#include "runtime/text/grammar/schema_reader.h"

#include <algorithm>
#include <cmath>

namespace gemcut::grammar {
namespace {

using Json = OrderedJson;

constexpr size_t kMostWork = 4'000'000;
constexpr int kMostReferences = 32;

const Types kAllTypes = {"array", "boolean", "integer", "null", "number", "object", "string"};

bool IsSchema(const Json& value) { return value.is_object() || value.is_boolean(); }
bool IsString(const Json& value) { return value.is_string(); }
bool IsNumber(const Json& value) { return value.is_number(); }
bool IsWhole(const Json& value) { return value.is_number() && std::trunc(value.get<double>()) == value.get<double>(); }
bool IsCount(const Json& value) { return IsWhole(value) && value >= 0; }
bool IsType(const Json& value) { return value.is_string() && kAllTypes.contains(value.get<std::string>()); }
template <bool (*kIs)(const Json&)>
bool IsListOf(const Json& value) {
  return value.is_array() && std::all_of(value.begin(), value.end(), kIs);
}

struct Keyword {
  std::string_view name;
  bool (*is_right)(const Json&);
  std::string_view type = {};  // The only one that it says anything of.
};
constexpr Keyword kKeywords[] = {
    {"type", [](const Json& value) { return IsType(value) || IsListOf<IsType>(value); }},
    {"enum", [](const Json& value) { return value.is_array(); }},
    {"const", [](const Json&) { return true; }},
    {"$ref", IsString},
    {"allOf", IsListOf<IsSchema>},
    {"anyOf", IsListOf<IsSchema>},
    {"oneOf", IsListOf<IsSchema>},
    {"properties", [](const Json& value) { return value.is_object(); }, "object"},
    {"required", IsListOf<IsString>, "object"},
    {"additionalProperties", IsSchema, "object"},
    {"items", [](const Json& value) { return IsSchema(value) || IsListOf<IsSchema>(value); }, "array"},
    {"prefixItems", IsListOf<IsSchema>, "array"},
    {"minItems", IsCount, "array"},
    {"maxItems", IsCount, "array"},
    {"minLength", IsCount, "string"},
    {"maxLength", IsCount, "string"},
    {"pattern", IsString, "string"},
    {"format", IsString, "string"},
    {"minimum", IsNumber, "number"},
    {"maximum", IsNumber, "number"},
    {"exclusiveMinimum", IsNumber, "number"},
    {"exclusiveMaximum", IsNumber, "number"},
};

// Any keyword in neither list is an annotation.
constexpr std::string_view kUnenforceable[] = {"$dynamicRef",
                                               "$recursiveRef",
                                               "contains",
                                               "dependencies",
                                               "dependentRequired",
                                               "dependentSchemas",
                                               "if",
                                               "maxProperties",
                                               "minProperties",
                                               "multipleOf",
                                               "not",
                                               "patternProperties",
                                               "propertyNames",
                                               "unevaluatedItems",
                                               "unevaluatedProperties",
                                               "uniqueItems"};

const Keyword* FindKeyword(std::string_view name) {
  const Keyword* found = std::ranges::find(kKeywords, name, &Keyword::name);
  return found == std::end(kKeywords) ? nullptr : found;
}

bool AsksForNothing(const std::string& name, const Json& value) {
  return (name == "uniqueItems" && value == false) || (name == "minProperties" && value == 0) ||
         (name == "propertyNames" && value == Json{{"type", "string"}}) ||
         (name == "additionalProperties" && value == true);
}

Types TypesAllowed(const Json& flat) {
  if (!flat.contains("type")) return kAllTypes;
  Types types = flat["type"].is_array() ? flat["type"].get<Types>() : Types{flat["type"].get<std::string>()};
  if (types.contains("number")) types.insert("integer");
  return types;
}

std::string TypeOf(const Json& value) { return IsWhole(value) ? "integer" : value.type_name(); }

bool Has(const Json& list, const Json& value) { return std::find(list.begin(), list.end(), value) != list.end(); }

// A keyword for "all the rest" would cover less beside another schema's properties or items.
void CheckRestIsKept(const Json& schema, const Json& other) {
  if (schema.contains("items") && other.contains("prefixItems")) CannotEnforce("items", " beside another schema's");
  if (!schema.contains("additionalProperties") || !other.contains("properties")) return;
  for (const auto& property : other["properties"].items()) {
    if (schema.contains("properties") && schema["properties"].contains(property.key())) continue;
    CannotEnforce("additionalProperties", " beside another schema's properties");
  }
}

// What satisfies both of two flat schemas.
Json Both(Json a, const Json& b) {
  CheckRestIsKept(a, b);
  CheckRestIsKept(b, a);
  for (const auto& [name, value] : b.items()) {
    if (!a.contains(name) || a[name] == value) {
      a[name] = value;
    } else if (name == "required") {
      a[name].insert(a[name].end(), value.begin(), value.end());
    } else if (name == "type") {
      Types types = TypesAllowed(a);
      std::erase_if(types, [&](const std::string& type) { return !TypesAllowed(b).contains(type); });
      a[name] = types;
    } else if (name == "properties") {
      for (const auto& [property, schema] : value.items()) {
        Json& own = a[name][property];
        own = own.is_null() ? schema : Json{{"allOf", Json::array({own, schema})}};
      }
    } else {
      CannotEnforce(name, " twice over one value");
    }
  }
  return a;
}

}  // namespace

void CannotEnforce(std::string_view keyword, std::string_view when) {
  throw SchemaError{Cat("the schema's keyword \"", keyword, "\" cannot be enforced", when)};
}

Types TypesToWrite(const Json& flat) {
  Types types;
  for (const auto& item : flat.items()) types.emplace(FindKeyword(item.key())->type);
  types.erase("");
  return types.empty() || flat.contains("type") ? TypesAllowed(flat) : types;
}

Json ValuesOf(const Json& flat) {
  if (!flat.contains("const") && !flat.contains("enum")) return nullptr;
  const Types allowed = TypesAllowed(flat);
  Json values = Json::array();
  for (const Json& value : flat.contains("const") ? Json::array({flat["const"]}) : flat["enum"]) {
    if (!allowed.contains(TypeOf(value))) continue;
    if (flat.contains("const") && flat.contains("enum") && !Has(flat["enum"], value)) continue;
    for (const auto& item : flat.items()) {
      if (FindKeyword(item.key())->type == value.type_name()) CannotEnforce(item.key(), " beside enum or const");
    }
    values.push_back(value);
  }
  return values;
}

void SchemaReader::Spend(size_t amount) {
  spent_ += amount;
  if (spent_ > kMostWork) throw SchemaError{"the schema is too large"};
}

const Json& SchemaReader::Resolve(const std::string& reference) const {
  if (!reference.starts_with('#')) CannotEnforce("$ref", " to another document");
  try {
    return root_.at(Json::json_pointer(reference.substr(1)));
  } catch (const Json::exception&) {
    throw SchemaError{Cat("the schema's $ref ", JsonText(reference), " leads nowhere")};
  }
}

Json SchemaReader::Flat(const Json& schema, int depth) {
  if (schema.is_boolean()) return schema == true ? Json::object() : Json{{"type", Json::array()}};
  if (!schema.is_object()) throw SchemaError{Cat("a schema is of type ", schema.type_name(), ", and not an object")};
  if (depth > kMostReferences) CannotEnforce("$ref", " where it leads only to itself");
  Json flat = Json::object();
  for (const auto& [name, value] : schema.items()) {
    if (AsksForNothing(name, value)) continue;
    if (std::ranges::count(kUnenforceable, name) != 0) CannotEnforce(name);
    const Keyword* keyword = FindKeyword(name);
    if (keyword == nullptr) continue;
    if (!keyword->is_right(value))
      throw SchemaError{Cat("the schema's \"", name, "\" has a value that it cannot take")};
    if (name != "$ref" && name != "allOf") flat[name] = value;
  }
  Spend(32 + JsonText(flat).size());
  if (schema.contains("$ref")) flat = Both(std::move(flat), Flat(Resolve(schema["$ref"]), depth + 1));
  for (const Json& part : schema.value("allOf", Json::array())) flat = Both(std::move(flat), Flat(part, depth + 1));
  return flat;
}

// Whether it is certain that nothing written for one flat schema satisfies the other.
bool SchemaReader::Excludes(const Json& written, const Json& other, int depth) {
  Spend(32);
  if (depth > 2 || written.contains("anyOf") || written.contains("oneOf")) return false;
  const Types allowed = TypesAllowed(other);
  if (const Json values = ValuesOf(written), others = ValuesOf(other); !values.is_null()) {
    Spend(values.size() * others.size());
    return std::none_of(values.begin(), values.end(), [&](const Json& value) {
      return allowed.contains(TypeOf(value)) && (others.is_null() || value.is_structured() || Has(others, value));
    });
  }
  Types shared = TypesToWrite(written);
  if (shared.contains("number")) shared.insert("integer");
  std::erase_if(shared, [&](const std::string& type) { return !allowed.contains(type); });
  if (shared != Types{"object"}) return shared.empty();
  const Json own = written.value("properties", Json::object()), its = other.value("properties", Json::object());
  const Json required = written.value("required", Json::array()), demanded = other.value("required", Json::array());
  Spend((required.size() + demanded.size() + 1) * (own.size() + its.size() + required.size()));
  const auto differs = [&](const std::string& name) {
    return own.contains(name) && its.contains(name) && Excludes(Flat(own[name]), Flat(its[name]), depth + 1);
  };
  const auto is_missing = [&](const std::string& name) {
    return !own.empty() && !own.contains(name) && !Has(required, name);
  };
  return std::any_of(required.begin(), required.end(), differs) ||
         std::any_of(demanded.begin(), demanded.end(), is_missing);
}

std::vector<Json> SchemaReader::Alternatives(const Json& flat) {
  const std::string keyword = flat.contains("anyOf") ? "anyOf" : "oneOf";
  Json rest = flat;
  rest.erase(keyword);
  std::vector<Json> alternatives;
  for (const Json& alternative : flat[keyword]) alternatives.push_back(Both(Flat(rest), Flat(alternative)));
  for (size_t i = 0; keyword == "oneOf" && i < alternatives.size(); ++i) {
    for (const Json& other : alternatives) {
      if (&other == &alternatives[i] || Excludes(alternatives[i], other, 0)) continue;
      CannotEnforce("oneOf", " where its alternatives may overlap, as those of anyOf may");
    }
  }
  return alternatives;
}

}  // namespace gemcut::grammar
