#include "runtime/text/grammar/json_schema.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "runtime/text/grammar/numbers.h"
#include "runtime/text/grammar/schema_reader.h"

namespace gemcut::grammar {
namespace {

constexpr int kMostSchemaDepth = 128;
constexpr size_t kMostNodes = 500'000;

// Each gives only texts of its format, though not all of them.
std::string PatternOf(const std::string& format) {
  const std::string leap_year = R"(\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)";
  const std::string day = R"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)";
  const std::string date = Cat(R"(([1-9]\d{3}-()", day, ")|(", leap_year, ")-02-29)");
  const std::string clock = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = Cat(clock, R"(:[0-5]\d(\.\d{1,9})?(Z|[+-])", clock, ")");
  const std::string label = "[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?", host = Cat("(", label, R"(\.){1,4}[a-z]{2,24})");
  const std::string byte = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::map<std::string, std::string> patterns = {
      {"date", date},
      {"time", time},
      {"date-time", Cat(date, "T", time)},
      {"duration", R"(P(\d{1,9}[YMWD]|T\d{1,9}[HMS]|T\d{1,9}H\d{1,9}M|T\d{1,9}M\d{1,9}S))"},
      {"uuid", "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"},
      {"hostname", host},
      {"email", Cat(R"([\w+-]{1,20}(\.[\w+-]{1,20}){0,2}@)", host)},
      {"uri", Cat("https?://", host, R"((:\d{1,4})?(/[\w.~/?=&+-]{0,500})?)")},
      {"ipv4", Cat(byte, R"((\.)", byte, "){3}")},
      {"ipv6", "[0-9a-f]{1,4}(:[0-9a-f]{1,4}){7}"},
  };
  if (!patterns.contains(format)) CannotEnforce("format", Cat(" as ", JsonText(format)));
  return Cat("^(", patterns.at(format), ")$");
}

int32_t CountOf(const OrderedJson& flat, const char* keyword, int32_t otherwise) {
  return static_cast<int32_t>(std::min<double>(flat.value<double>(keyword, otherwise), kAnyNumber));
}

class SchemaCompiler {
 public:
  SchemaCompiler(Notation& notation, const OrderedJson& root) : n_(notation), g_(notation.grammar()), reader_(root) {}

  // Equal schemas share a body, which is also how one comes to hold itself.
  NodeId Value(const OrderedJson& schema) {
    const OrderedJson flat = reader_.Flat(schema);
    const auto [found, is_new] = bodies_.try_emplace(JsonText(flat), kNothing);
    if (!is_new) return found->second;
    if (++depth_ > kMostSchemaDepth || g_.nodes().size() > kMostNodes) throw SchemaError{"the schema is too large"};
    const NodeId body = found->second = g_.Either({});
    if (flat.contains("anyOf") || flat.contains("oneOf")) {
      for (const OrderedJson& alternative : reader_.Alternatives(flat)) g_.AddChoice(body, Value(alternative));
    } else if (const OrderedJson values = ValuesOf(flat); !values.is_null()) {
      if (g_.nodes().size() + found->first.size() > kMostNodes) throw SchemaError{"the schema is too large"};
      for (const OrderedJson& value : values) g_.AddChoice(body, n_.Constant(value, kEnd));
    } else {
      const Types types = TypesToWrite(flat);
      for (const std::string& type : types) {
        if (type != "integer" || !types.contains("number")) g_.AddChoice(body, OfType(type, flat));
      }
    }
    --depth_;
    return body;
  }

 private:
  NodeId OfType(const std::string& type, const OrderedJson& flat) {
    if (type == "null") return g_.Text("null", kEnd);
    if (type == "boolean") return g_.Either({g_.Text("true", kEnd), g_.Text("false", kEnd)});
    if (type == "string") return String(flat);
    if (type == "array") return Array(flat);
    if (type == "object") return Object(flat);
    std::vector<Bound> bounds;
    for (const std::string name : {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}) {
      if (flat.contains(name)) bounds.push_back({flat[name], name.ends_with("aximum"), name.starts_with("exclusive")});
    }
    return NumberWithin(g_, type == "integer", bounds);
  }

  NodeId String(const OrderedJson& flat) {
    const int32_t shortest = CountOf(flat, "minLength", 0), longest = CountOf(flat, "maxLength", kAnyNumber);
    if (!flat.contains("pattern") && !flat.contains("format")) return n_.String(shortest, longest, kEnd);
    if (flat.contains("pattern") && flat.contains("format")) CannotEnforce("format", " beside a pattern");
    const absl::StatusOr<Regex> regex =
        ParseRegex(flat.contains("format") ? PatternOf(flat["format"]) : flat["pattern"].get<std::string>());
    if (!regex.ok()) CannotEnforce("pattern", Cat(" with ", regex.status().message()));
    if (regex->Shortest() < shortest) CannotEnforce("minLength", " beside a pattern or format that allows less");
    if (regex->Longest() > longest) CannotEnforce("maxLength", " beside a pattern or format that allows more");
    return n_.String(*regex, kEnd);
  }

  NodeId Array(const OrderedJson& flat) {
    const int32_t least = CountOf(flat, "minItems", 0), most = CountOf(flat, "maxItems", kAnyNumber);
    const OrderedJson items = flat.value("items", OrderedJson(true));  // A list of them is an older prefixItems.
    const NodeId rest = items.is_array() ? kNothing : Value(items);
    std::vector<NodeId> first;
    for (const OrderedJson& item : items.is_array() ? items : flat.value("prefixItems", OrderedJson::array())) {
      first.push_back(Value(item));
    }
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

  NodeId Object(const OrderedJson& flat) {
    const OrderedJson others = flat.value("additionalProperties", OrderedJson(true));
    const OrderedJson properties = flat.value("properties", OrderedJson::object());
    const auto required = flat.value("required", std::set<std::string>());
    std::vector<std::pair<std::string, NodeId>> members;
    for (const auto& [name, schema] : properties.items()) members.emplace_back(name, Value(schema));
    for (const std::string& name : required) {
      reader_.Spend(properties.size());
      if (!properties.contains(name)) members.emplace_back(name, Value(others));
    }
    NodeId at_start = g_.Text("}", kEnd), after_one = n_.Close("}", kEnd);
    if (members.empty()) {
      const NodeId member = n_.AnyName(Value(others));
      at_start = g_.Either({at_start, g_.Once(member, g_.Repeat(n_.Comma(member), 0, kAnyNumber, after_one))});
    }
    // Gemma 4 has always seen names in this order.
    if (!n_.is_json()) std::ranges::sort(members, {}, [](const auto& m) { return absl::AsciiStrToLower(m.first); });
    for (; !members.empty(); members.pop_back()) {
      const auto& [name, value] = members.back();
      if (g_.nodes().size() + name.size() > kMostNodes) throw SchemaError{"the schema is too large"};
      const NodeId member = n_.Name(name, g_.Once(value, after_one));
      at_start = g_.Either({member, required.contains(name) ? kNothing : at_start});
      after_one = g_.Either({n_.Comma(member), required.contains(name) ? kNothing : after_one});
    }
    return n_.Open("{", at_start);
  }

  Notation& n_;
  Grammar& g_;
  SchemaReader reader_;
  std::map<std::string, NodeId> bodies_;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<NodeId> AddSchema(Notation& notation, const OrderedJson& schema) {
  try {
    return SchemaCompiler(notation, schema).Value(schema);
  } catch (const SchemaError& error) {
    return Invalid(error.cause, "; change the schema, as docs/structured-output.md describes");
  }
}

}  // namespace gemcut::grammar
