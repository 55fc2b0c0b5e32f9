#include "runtime/text/grammar/schema_reader.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "runtime/text/grammar/grammar.h"
#include "runtime/text/grammar/schema_wrapping.h"

namespace gemcut::grammar {
namespace {

using Json = OrderedJson;

constexpr size_t kMostWork = 4'000'000, kMostWorkInAll = 4 * kMostWork;
constexpr size_t kWorkOfSpelling = 16;
constexpr int kMostReferences = 32;

const Types kAllTypes = {"array", "boolean", "integer", "null", "number", "object", "string"};

bool IsSchema(const Json& value) { return value.is_object() || value.is_boolean(); }
bool IsString(const Json& value) { return value.is_string(); }
bool IsNumber(const Json& value) { return value.is_number(); }
bool IsInteger(const Json& value) {
  return value.is_number() && std::trunc(value.get<double>()) == value.get<double>();
}
bool IsCount(const Json& value) { return IsInteger(value) && value >= 0; }
bool IsType(const Json& value) { return value.is_string() && kAllTypes.contains(value.get<std::string>()); }
template <bool (*kIs)(const Json&)>
bool IsListOf(const Json& value) {
  return value.is_array() && std::all_of(value.begin(), value.end(), kIs);
}

struct Keyword {
  std::string_view name;
  bool (*is_right)(const Json&);
  std::string_view type = {};  // The only type that the keyword constrains.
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
    {"propertyNames", IsSchema, "object"},
    {"patternProperties", [](const Json& value) { return value.is_object(); }, "object"},
    {"minProperties", IsCount, "object"},
    {"maxProperties", IsCount, "object"},
    {"uniqueItems", [](const Json& value) { return value.is_boolean(); }, "array"},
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
    {"multipleOf", IsNumber, "number"},
};

// Any keyword in neither list is an annotation.
constexpr std::string_view kUnenforceable[] = {"$dynamicRef",       "$recursiveRef",        "contains", "dependencies",
                                               "dependentRequired", "dependentSchemas",     "if",       "not",
                                               "unevaluatedItems",  "unevaluatedProperties"};

const Keyword* FindKeyword(std::string_view name) {
  const Keyword* found = std::ranges::find(kKeywords, name, &Keyword::name);
  return found == std::end(kKeywords) ? nullptr : found;
}

bool AsksForNothing(const std::string& name, const Json& value) {
  return (name == "uniqueItems" && value == false) || (name == "minProperties" && value == 0) ||
         (name == "propertyNames" && value == Json{{"type", "string"}}) ||
         (name == "additionalProperties" && value == true);
}

// Zod writes the second form for a member that may be left out.
bool AllowsNothing(const Json& schema) {
  return schema == false || (schema.contains("not") && (schema["not"] == true || schema["not"] == Json::object()));
}

Types TypesAllowed(const Json& flat) {
  if (!flat.contains("type")) return kAllTypes;
  Types types = flat["type"].is_array() ? flat["type"].get<Types>() : Types{flat["type"].get<std::string>()};
  if (types.contains("number")) types.insert("integer");
  return types;
}

std::string TypeOf(const Json& value) { return IsInteger(value) ? "integer" : value.type_name(); }

bool Has(const Json& list, const Json& value) { return std::find(list.begin(), list.end(), value) != list.end(); }

// `items` and `additionalProperties` would cover less if merged with another schema's `prefixItems` or `properties`.
void CheckRestIsKept(const FlatSchema& schema, const FlatSchema& other) {
  if (schema.has("items") && other.has("prefixItems")) schema.CannotEnforce("items", " beside another schema's");
  if (schema.has("additionalProperties") && other.has("patternProperties"))
    other.CannotEnforce("patternProperties", " beside another schema's additionalProperties");
  if (!schema.has("additionalProperties") || !other.has("properties")) return;
  for (const auto& property : other.json["properties"].items()) {
    if (schema.has("properties") && schema.json["properties"].contains(property.key())) continue;
    schema.CannotEnforce("additionalProperties", " beside another schema's properties");
  }
}

// Returns the intersection of two schemas.
FlatSchema Both(FlatSchema both, const FlatSchema& other) {
  CheckRestIsKept(both, other);
  CheckRestIsKept(other, both);
  Json& a = both.json;
  for (const auto& [name, value] : other.json.items()) {
    if (a.contains(name) && a[name] == value) continue;
    std::ranges::copy(other.All(name), std::back_inserter(both.places[name]));
    if (!a.contains(name)) {
      a[name] = value;
    } else if (name == "required") {
      a[name].insert(a[name].end(), value.begin(), value.end());
    } else if (name == "pattern") {
      a[name] = Json::array({std::move(a[name]), value});
    } else if (name == "type") {
      Types types = TypesAllowed(a);
      std::erase_if(types, [&](const std::string& type) { return !TypesAllowed(other.json).contains(type); });
      a[name] = types;
    } else if (name == "properties") {
      for (const auto& [property, schema] : value.items()) {
        Json& own = a[name][property];
        own = own.is_null() ? schema : Json{{"allOf", Json::array({own, schema})}};
      }
    } else {
      other.CannotEnforce(name, " twice over one value");
    }
  }
  return both;
}

constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"fields", "properties"}, {"props", "properties"}, {"property", "properties"}, {"members", "properties"},
    {"elements", "items"},    {"choices", "enum"},     {"options", "enum"},        {"values", "enum"},
    {"constant", "const"},    {"regex", "pattern"},    {"regexp", "pattern"},      {"min", "minimum"},
    {"max", "maximum"},       {"minlen", "minLength"}, {"maxlen", "maxLength"}};

std::string Folded(std::string_view name) {
  std::string folded;
  for (const char c : name) {
    if (c != '_' && c != '-' && c != ' ' && c != '$') folded += absl::ascii_tolower(c);
  }
  return folded;
}

// An edit adds, drops or changes a letter, or swaps two.
bool AreWithinEdits(std::string_view a, std::string_view b, int edits) {
  const size_t same = std::ranges::mismatch(a, b).in1 - a.begin();
  a.remove_prefix(same);
  b.remove_prefix(same);
  if (a.empty() || b.empty()) return std::cmp_less_equal(a.size() + b.size(), edits);
  if (edits == 0) return false;
  const auto skipping = [&](size_t i, size_t j) { return AreWithinEdits(a.substr(i), b.substr(j), edits - 1); };
  const bool is_swapped = a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
  return skipping(1, 0) || skipping(0, 1) || skipping(1, 1) || (is_swapped && skipping(2, 2));
}

// Whether `name` is a synonym of `keyword`, or differs only in case, separators or a typo. JSON Schema would ignore it.
bool IsMeantAs(std::string_view name, std::string_view keyword) {
  constexpr size_t kLongestName = 32;
  if (name.size() > kLongestName) return false;
  const std::string given = Folded(name), right = Folded(keyword);
  if (std::ranges::count(kSynonyms, std::pair<std::string_view, std::string_view>(given, keyword)) > 0) return true;
  if (absl::StrContains(given, "min") && absl::StrContains(right, "max")) return false;
  if (absl::StrContains(given, "max") && absl::StrContains(right, "min")) return false;
  return AreWithinEdits(given, right, right.size() < 4 ? 0 : right.size() < 10 ? 1 : 2);
}

}  // namespace

void CannotEnforce(std::string_view keyword, const Json* place, std::string_view when) {
  throw SchemaError{.cause = Cat("the schema's keyword \"", keyword, "\" cannot be enforced", when),
                    .place = place,
                    .is_of_keyword = true};
}

std::string_view LikelyKeyword(const Json& schema, const std::string& name) {
  if (FindKeyword(name) != nullptr || std::ranges::count(kUnenforceable, name) != 0) return {};
  const Json& value = schema[name];
  const auto is_meant = [&](std::string_view keyword) { return IsMeantAs(name, keyword) && !schema.contains(keyword); };
  for (const Keyword& keyword : kKeywords) {
    // OpenAPI's generators name a component with "ref", and some languages list an object's members.
    const bool fits = keyword.name == "$ref"
                          ? value.is_string() && value.get_ref<const std::string&>().starts_with('#')
                          : keyword.is_right(value) || (keyword.name == "properties" && value.is_array());
    if (fits && is_meant(keyword.name) && !AsksForNothing(std::string(keyword.name), value)) return keyword.name;
  }
  const std::string_view* other = std::ranges::find_if(kUnenforceable, is_meant);
  return other == std::end(kUnenforceable) ? std::string_view() : *other;
}

bool HasKeyword(const Json& value) {
  if (!value.is_object()) return false;
  for (const auto& [name, own] : value.items()) {
    const Keyword* keyword = FindKeyword(name);
    if (keyword != nullptr && keyword->is_right(own) && !AsksForNothing(name, own)) return true;
  }
  return false;
}

std::span<const Json* const> FlatSchema::All(const std::string& keyword) const {
  return has(keyword) ? places.at(keyword) : std::span<const Json* const>();
}

int32_t FlatSchema::Count(const char* keyword, int32_t otherwise) const {
  return static_cast<int32_t>(std::min<double>(json.value<double>(keyword, otherwise), kAnyNumber));
}

Types FlatSchema::TypesToWrite() const {
  Types types;
  for (const auto& item : json.items()) types.emplace(FindKeyword(item.key())->type);
  types.erase("");
  return types.empty() || has("type") ? TypesAllowed(json) : types;
}

Json FlatSchema::Values() const {
  if (!has("const") && !has("enum")) return nullptr;
  const Types allowed = TypesAllowed(json);
  Json values = Json::array();
  for (const Json& value : has("const") ? Json::array({json["const"]}) : json["enum"]) {
    if (!allowed.contains(TypeOf(value))) continue;
    if (has("const") && has("enum") && !Has(json["enum"], value)) continue;
    for (const auto& item : json.items()) {
      if (FindKeyword(item.key())->type == value.type_name()) CannotEnforce(item.key(), " beside enum or const");
    }
    values.push_back(value);
  }
  return values;
}

void SchemaReader::Spend(size_t amount, const Json* place) {
  spent_ += amount;
  spent_in_all_ += amount;
  if (spent_ > kMostWork || spent_in_all_ > kMostWorkInAll) throw SchemaError{"the schema is too large", place};
}

const Json& SchemaReader::Resolve(const Json& reference) const {
  const auto& text = reference.get_ref<const std::string&>();
  if (!text.starts_with('#')) CannotEnforce("$ref", &reference, " to another document");
  try {
    return root_.at(Json::json_pointer(text.substr(1)));
  } catch (const Json::exception&) {
    throw SchemaError{.cause = Cat("the schema's $ref ", JsonText(reference), " leads nowhere"),
                      .place = &reference,
                      .is_of_keyword = true};
  }
}

FlatSchema SchemaReader::Flat(const Json& schema, int depth) {
  if (schema == true || (is_loose_ && (!IsSchema(schema) || depth > kMostReferences))) return {};
  if (AllowsNothing(schema)) return {{{"type", Json::array()}}, {{"type", {&schema}}}};
  if (!schema.is_object()) {
    throw SchemaError{Cat("a schema is of type ", schema.type_name(), ", and not an object"), &schema};
  }
  if (depth > kMostReferences) CannotEnforce("$ref", &schema, " where it leads only to itself");
  FlatSchema flat;
  for (const auto& [name, value] : schema.items()) {
    if (AsksForNothing(name, value)) continue;
    const Keyword* keyword = FindKeyword(name);
    if (is_loose_ && (keyword == nullptr || !keyword->is_right(value))) continue;
    if (std::ranges::count(kUnenforceable, name) != 0) CannotEnforce(name, &value);
    if (keyword == nullptr) {
      Spend(kWorkOfSpelling, &schema);
      continue;
    }
    if (!keyword->is_right(value)) {
      throw SchemaError{Cat("the schema's \"", name, "\" has a value that it cannot take"), &value};
    }
    if (name == "$ref" || name == "allOf") continue;
    flat.json[name] = value;
    flat.places[name] = {&value};
  }
  if (!is_loose_) CheckNothingIsStray(schema, &schema == &root_);
  Spend(32 + schema.size() + JsonText(flat.json).size(), &schema);
  if (schema.contains("$ref") && schema["$ref"].is_string())
    flat = Both(std::move(flat), Flat(Resolve(schema["$ref"]), depth + 1));
  if (!schema.contains("allOf") || !schema["allOf"].is_array()) return flat;
  for (const Json& part : schema["allOf"]) {
    flat = Both(std::move(flat), Flat(part, depth + 1));
    Spend(JsonText(flat.json).size(), &part);
  }
  return flat;
}

FlatSchema SchemaReader::FlatOfBoth(const Json& first, const Json& second) { return Both(Flat(first), Flat(second)); }

FlatSchema SchemaReader::Property(const FlatSchema& flat, const std::string& name) {
  FlatSchema all;
  for (const Json* properties : flat.All("properties")) {
    if (properties->contains(name)) all = Both(std::move(all), Flat(properties->at(name)));
  }
  return all;
}

std::vector<std::pair<std::string, FlatSchema>> SchemaReader::Properties(const FlatSchema& flat) {
  std::vector<std::pair<std::string, FlatSchema>> all;
  std::map<std::string, size_t> indices;
  for (const Json* properties : flat.All("properties")) {
    for (const auto& [name, schema] : properties->items()) {
      const auto [index, is_new] = indices.try_emplace(name, all.size());
      if (is_new) all.emplace_back(name, FlatSchema());
      FlatSchema& own = all[index->second].second;
      own = Both(std::move(own), Flat(schema));
    }
  }
  return all;
}

// Whether it can be proved that no value generated for `written` satisfies `other`.
bool SchemaReader::Excludes(const FlatSchema& written, const FlatSchema& other, int depth) {
  Spend(32);
  if (depth > 2 || written.has("anyOf") || written.has("oneOf")) return false;
  const Types allowed = TypesAllowed(other.json);
  if (const Json values = written.Values(), others = other.Values(); !values.is_null()) {
    Spend(values.size() * others.size());
    return std::none_of(values.begin(), values.end(), [&](const Json& value) {
      return allowed.contains(TypeOf(value)) && (others.is_null() || value.is_structured() || Has(others, value));
    });
  }
  Types shared = written.TypesToWrite();
  if (shared.contains("number")) shared.insert("integer");
  std::erase_if(shared, [&](const std::string& type) { return !allowed.contains(type); });
  if (shared != Types{"object"}) return shared.empty();
  const Json own = written.json.value("properties", Json::object());
  const Json its = other.json.value("properties", Json::object());
  const Json required = written.json.value("required", Json::array());
  const Json demanded = other.json.value("required", Json::array());
  Spend((required.size() + demanded.size() + 1) * (own.size() + its.size() + required.size()));
  const auto differs = [&](const std::string& name) {
    return own.contains(name) && its.contains(name) &&
           Excludes(Property(written, name), Property(other, name), depth + 1);
  };
  const auto is_missing = [&](const std::string& name) {
    return !own.empty() && !own.contains(name) && !Has(required, name);
  };
  return std::any_of(required.begin(), required.end(), differs) ||
         std::any_of(demanded.begin(), demanded.end(), is_missing);
}

std::vector<FlatSchema> SchemaReader::Alternatives(const FlatSchema& flat) {
  const std::string keyword = flat.has("anyOf") ? "anyOf" : "oneOf";
  FlatSchema rest = flat;
  rest.json.erase(keyword);
  rest.places.erase(keyword);
  const size_t rest_bytes = JsonText(rest.json).size();
  std::vector<FlatSchema> alternatives;
  for (const Json& alternative : flat.At(keyword)) {
    Spend(32 + rest_bytes, &alternative);
    alternatives.push_back(Both(rest, Flat(alternative)));
  }
  for (size_t i = 0; keyword == "oneOf" && !is_loose_ && i < alternatives.size(); ++i) {
    for (const FlatSchema& other : alternatives) {
      if (&other == &alternatives[i] || Excludes(alternatives[i], other, 0)) continue;
      flat.CannotEnforce("oneOf", " where its alternatives may overlap, as those of anyOf may");
    }
  }
  return alternatives;
}

}  // namespace gemcut::grammar
