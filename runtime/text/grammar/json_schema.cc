#include "runtime/text/grammar/json_schema.h"

#include <algorithm>
#include <deque>
#include <map>

#include "absl/strings/ascii.h"
#include "runtime/text/grammar/numbers.h"
#include "runtime/text/grammar/schema_strings.h"
#include "runtime/text/grammar/schema_wrapping.h"

namespace gemcut::grammar {
namespace {

constexpr int kMostSchemaDepth = 128;
constexpr size_t kMostNodes = 500'000;
constexpr size_t kMostWorkOfMultiples = 2'000'000;

// Adds to `path` the steps from `value` to `place`, if that is within it.
bool FindPath(const OrderedJson& value, const OrderedJson* place, OrderedJson::json_pointer& path) {
  if (&value == place) return true;
  if (!value.is_structured()) return false;
  for (const auto& item : value.items()) {
    path.push_back(item.key());
    if (FindPath(item.value(), place, path)) return true;
    path.pop_back();
  }
  return false;
}

class SchemaCompiler {
 public:
  SchemaCompiler(Notation& notation, const OrderedJson& root, bool is_loose)
      : n_(notation), g_(notation.grammar()), reader_(root, notation.schema_work(), is_loose) {}

  NodeId Value(const OrderedJson& schema) { return Value(reader_.Flat(schema)); }

 private:
  // Equal schemas share one body, which also makes recursion work.
  NodeId Value(const FlatSchema& flat) {
    const auto [found, is_new] = bodies_.try_emplace(JsonText(flat.json), kNothing);
    if (!is_new) return found->second;
    if (++depth_ > kMostSchemaDepth) throw SchemaError{"the schema is too large"};
    NeedRoom(0);
    const NodeId body = found->second = g_.Either({});
    if (flat.has("anyOf") || flat.has("oneOf")) {
      for (const FlatSchema& alternative : reader_.Alternatives(flat)) g_.AddChoice(body, Value(alternative));
    } else if (const OrderedJson values = flat.Values(); !values.is_null()) {
      NeedRoom(found->first.size());
      g_.AddChoice(body, n_.AnyConstant(values));
    } else {
      const Types types = flat.TypesToWrite();
      for (const std::string& type : types) {
        if (type != "integer" || !types.contains("number")) g_.AddChoice(body, OfType(type, flat));
      }
    }
    --depth_;
    return body;
  }

  // Matches any value if the keyword is absent.
  NodeId ValueOf(const FlatSchema& flat, const std::string& keyword) {
    return flat.has(keyword) ? Value(flat.At(keyword)) : Value(FlatSchema());
  }

  void NeedRoom(size_t nodes) const {
    if (g_.nodes().size() + nodes > kMostNodes) throw SchemaError{"the schema is too large"};
  }

  NodeId OfType(const std::string& type, const FlatSchema& flat) {
    if (type == "null") return g_.Text("null", kEnd);
    if (type == "boolean") return g_.Either({g_.Text("true", kEnd), g_.Text("false", kEnd)});
    if (type == "string") return StringOf(n_, reader_, flat);
    if (type == "array") return flat.has("uniqueItems") ? g_.MarkDistinct(Array(flat)) : Array(flat);
    if (type == "object") return Object(flat);
    std::vector<Bound> bounds;
    for (const std::string name : {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}) {
      if (flat.has(name)) bounds.push_back({flat.At(name), name.ends_with("aximum"), name.starts_with("exclusive")});
    }
    if (!flat.has("multipleOf")) return NumberWithin(g_, type == "integer", bounds);
    size_t spent = 0;
    const std::optional<NodeId> multiples =
        MultiplesWithin(g_, type == "integer", flat.At("multipleOf"), bounds, [&](size_t work) {
          spent += work;
          if (spent > kMostWorkOfMultiples)
            flat.CannotEnforce("multipleOf", " with so many remainders, unless it has bounds");
          reader_.Spend(work);
        });
    if (!multiples) flat.CannotEnforce("multipleOf", " unless it is positive, with at most 18 digits and 12 decimals");
    return *multiples;
  }

  NodeId Array(const FlatSchema& flat) {
    const int32_t least = flat.Count("minItems", 0), most = flat.Count("maxItems", kAnyNumber);
    // Older drafts spell prefixItems this way.
    const bool lists_items = flat.has("items") && flat.At("items").is_array();
    const NodeId rest = lists_items ? kNothing : ValueOf(flat, "items");
    std::vector<NodeId> first;
    if (lists_items || flat.has("prefixItems")) {
      for (const OrderedJson& item : flat.At(lists_items ? "items" : "prefixItems")) first.push_back(Value(item));
    }
    NeedRoom(4 * first.size());
    if (first.empty()) first.push_back(rest);
    const auto count = static_cast<int32_t>(first.size());
    const NodeId close = n_.Close("]", kEnd);
    NodeId next =
        g_.Repeat(n_.Comma(rest), std::max(least - count, 0), most == kAnyNumber ? most : most - count, close);
    for (int32_t written = count; written-- > 0;) {
      const NodeId item = written < most ? g_.Once(first[written], next) : kNothing;
      const NodeId end = written < least ? kNothing : written == 0 ? g_.Text("]", kEnd) : close;
      next = g_.Either({written == 0 ? item : n_.Comma(item), end});
    }
    return n_.Open("[", next);
  }

  // An object that names no member. With `patternProperties`, only the keys that match are written.
  NodeId Map(const FlatSchema& flat) {
    NodeId member = kNothing;
    if (flat.has("patternProperties")) {
      const OrderedJson& patterns = flat.At("patternProperties");
      if (patterns.size() != 1) flat.CannotEnforce("patternProperties", " unless it has one pattern");
      member = n_.NameFrom(Keys(flat, patterns.begin().key()), Value(patterns.front()));
    } else {
      const NodeId value = ValueOf(flat, "additionalProperties");
      member = flat.has("propertyNames") ? n_.NameFrom(Keys(flat, ""), value) : n_.AnyName(value);
    }
    const int32_t least = flat.Count("minProperties", 0), most = flat.Count("maxProperties", kAnyNumber);
    const NodeId rest =
        g_.Repeat(n_.Comma(member), std::max(least - 1, 0), most == kAnyNumber ? most : most - 1, n_.Close("}", kEnd));
    return g_.MarkDistinct(
        n_.Open("{", g_.Either({least == 0 ? g_.Text("}", kEnd) : kNothing, g_.Once(member, rest)})));
  }

  NodeId Keys(const FlatSchema& flat, const std::string& pattern) {
    OrderedJson& schema = made_schemas_.emplace_back(OrderedJson{{"type", "string"}});
    if (!pattern.empty()) schema["pattern"] = pattern;
    return Value(flat.has("propertyNames") ? reader_.FlatOfBoth(schema, flat.At("propertyNames"))
                                           : reader_.Flat(schema));
  }

  // Beside named members, the keywords for maps hold only where those members cannot break them.
  void CheckNamed(const FlatSchema& flat, std::span<const std::pair<std::string, NodeId>> members, size_t required) {
    constexpr std::string_view kWhen = " beside these named properties";
    if (flat.has("patternProperties")) flat.CannotEnforce("patternProperties", kWhen);
    if (std::cmp_greater(flat.Count("minProperties", 0), required)) flat.CannotEnforce("minProperties", kWhen);
    if (flat.Count("maxProperties", kAnyNumber) < std::ssize(members)) flat.CannotEnforce("maxProperties", kWhen);
    if (!flat.has("propertyNames")) return;
    const OrderedJson values = reader_.Flat(flat.At("propertyNames")).Values();
    const std::set<OrderedJson> names(values.begin(), values.end());
    for (const auto& [name, value] : members) {
      if (!names.contains(name)) flat.CannotEnforce("propertyNames", kWhen);
    }
  }

  NodeId Object(const FlatSchema& flat) {
    const auto required = flat.json.value("required", std::set<std::string>());
    std::set<std::string> undescribed = required;
    std::vector<std::pair<std::string, NodeId>> members;
    for (const auto& [name, schema] : reader_.Properties(flat)) {
      members.emplace_back(name, Value(schema));
      undescribed.erase(name);
    }
    for (const std::string& name : undescribed) members.emplace_back(name, ValueOf(flat, "additionalProperties"));
    const NodeId empty = required.empty() ? g_.Text("}", kEnd) : kNothing;
    NodeId close = n_.Close("}", kEnd);
    if (members.empty()) return Map(flat);
    CheckNamed(flat, members, required.size());
    // Gemma 4's template sorts the names, so the model expects that order.
    if (!n_.is_json()) std::ranges::sort(members, {}, [](const auto& m) { return absl::AsciiStrToLower(m.first); });
    NodeId next_member = kNothing;  // Matches any member up to the next required one.
    for (; !members.empty(); members.pop_back()) {
      const auto& [name, value] = members.back();
      NeedRoom(name.size());
      const NodeId member = n_.Name(name, g_.Once(value, g_.Either({n_.Comma(next_member), close})));
      next_member = required.contains(name) ? member : g_.Either({member, next_member});
      if (required.contains(name)) close = kNothing;
    }
    return n_.Open("{", g_.Either({empty, next_member}));
  }

  Notation& n_;
  Grammar& g_;
  SchemaReader reader_;
  std::map<std::string, NodeId> bodies_;
  std::deque<OrderedJson> made_schemas_;  // A FlatSchema points into them.
  int depth_ = 0;
};

OrderedJson OnlyNames(const OrderedJson& parameters) {
  OrderedJson names = {{"type", "object"}};
  if (parameters.contains("properties") && parameters["properties"].is_object()) {
    for (const auto& property : parameters["properties"].items()) names["properties"][property.key()] = true;
  }
  if (parameters.contains("required")) names["required"] = parameters["required"];
  return names;
}

}  // namespace

absl::StatusOr<NodeId> AddSchema(Notation& notation, const OrderedJson& schema) {
  try {
    const OrderedJson& root = Unwrapped(schema);
    return SchemaCompiler(notation, root, /*is_loose=*/false).Value(root);
  } catch (const SchemaError& error) {
    OrderedJson::json_pointer path;
    const bool has_path = FindPath(schema, error.place, path);
    return Invalid(error.cause, has_path ? Cat(", at ", JsonText("#" + path.to_string())) : "", "; ", error.remedy);
  }
}

absl::StatusOr<NodeId> AddBareString(Grammar& grammar, const OrderedJson& schema) try {
  Notation bare(grammar, kEnd);
  return SchemaCompiler(bare, schema, /*is_loose=*/false).Value(schema);
} catch (const SchemaError&) {
  return Invalid("the regex or the list of choices is too large; shorten it");
}

absl::StatusOr<NodeId> AddLooseParameters(Notation& notation, OrderedJson parameters) {
  constexpr int kMostTries = 64;
  for (int tries = 0; tries < kMostTries; ++tries) {
    try {
      return SchemaCompiler(notation, parameters, /*is_loose=*/true).Value(parameters);
    } catch (const SchemaError& error) {
      OrderedJson::json_pointer path;
      if (!FindPath(parameters, error.place, path) || path.empty()) break;
      if (!error.is_of_keyword && !error.place->is_string()) break;  // A string here is a pattern that is too large.
      OrderedJson& holder = parameters[path.parent_pointer()];
      if (path.back() == "patternProperties") holder.erase("additionalProperties");  // It would cover those keys too.
      holder.erase(path.back());
    }
  }
  const OrderedJson names = OnlyNames(parameters);
  try {
    return SchemaCompiler(notation, names, /*is_loose=*/true).Value(names);
  } catch (const SchemaError& error) {
    return Invalid(error.cause, "; ", error.remedy);
  }
}

}  // namespace gemcut::grammar
