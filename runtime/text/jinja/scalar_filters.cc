// Filters that work on one string or number, or on any value.
#include <cmath>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "runtime/text/jinja/builtins.h"
#include "runtime/text/jinja/operators.h"
#include "runtime/text/jinja/print.h"
#include "runtime/text/jinja/strings.h"

namespace gemcut::jinja {
namespace {

Value Default(Self self, Args args) {
  const auto [fallback, if_false] = args.Bind("default_value", "boolean");
  if (if_false.IsTrue() ? self.IsTrue() : !self.Is(Value::kUndefined)) return self;
  return fallback.IsAbsent() ? Text() : fallback;
}

Value Escape(Self self, Args) {
  constexpr std::string_view kEntities[][2] = {
      {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"'", "&#39;"}, {"\"", "&#34;"}};
  Text text = ToText(self);
  for (const auto& [character, entity] : kEntities) text = Replace(text, Text(character), Text(entity), -1);
  return text;
}

// A string, or a number of spaces.
Text Indentation(const Value& width) {
  return width.Is(Value::kText) ? width.text() : Repeat(Text(" "), width.integer());
}

Value Indent(Self self, Args args) {
  const auto [width, first, blank] = args.Bind("width", "first", "blank");
  const Text indentation = Indentation(width.IsGiven() ? width : 4);
  Text terminated = self.text();
  terminated.Append("\n");
  const List lines = SplitLines(terminated, /*keep_ends=*/false);
  Text indented;
  for (const Value& line : lines) {
    const bool is_first = &line == &lines.front();
    if (!is_first) indented.Append("\n");
    if (is_first ? first.IsTrue() : blank.IsTrue() || line.IsTrue()) indented.Append(indentation);
    indented.Append(line.text());
  }
  return indented;
}

Value ReplaceFilter(Self self, Args args) {
  const auto [from, to, count] = args.Bind("old", "new", "count");
  return Replace(ToText(self), ToText(from), ToText(to), IntegerOr(count, -1));
}

// transformers' own tojson, which neither sorts keys nor escapes HTML.
Value ToJsonFilter(Self self, Args args) {
  const auto [ascii, indent, separators, sort] = args.Bind("ensure_ascii", "indent", "separators", "sort_keys");
  JsonStyle style{.ascii_only = ascii.IsTrue(), .sort_keys = sort.IsTrue()};
  if (indent.IsGiven()) {
    style.indent = Indentation(indent);
    style.item_separator = Text(",");
  }
  if (separators.IsGiven()) {
    if (separators.items().size() != 2) Fail("tojson takes two separators");
    style.item_separator = separators.items()[0].text();
    style.key_separator = separators.items()[1].text();
  }
  return ToJson(self, style);
}

std::optional<Value> ReadNumber(Self self) {
  if (self.IsNumber()) return self;
  if (self.Is(Value::kUndefined)) self.Reject("a number");
  if (!self.Is(Value::kText)) return std::nullopt;
  const std::string digits(Strip(self.text()).view());
  if (int64_t integer = 0; absl::SimpleAtoi(digits, &integer)) return integer;
  if (double number = 0; absl::SimpleAtod(digits, &number)) return number;
  return std::nullopt;
}

Value ToInteger(Self self, Args args) {
  const auto [fallback] = args.Bind("default");
  if (const auto number = ReadNumber(self); number && std::isfinite(number->number())) return Truncate(*number);
  return fallback.IsAbsent() ? 0 : fallback;
}

Value ToFloat(Self self, Args args) {
  const auto [fallback] = args.Bind("default");
  if (const auto number = ReadNumber(self)) return number->number();
  return fallback.IsAbsent() ? 0.0 : fallback;
}

Value Round(Self self, Args args) {
  const auto [precision, method] = args.Bind("precision", "method");
  const int64_t digits = IntegerOr(precision, 0);
  if (digits < 0 || digits > 300) Fail("rounding to ", std::to_string(digits), " digits is not supported");
  const std::string_view name = method.IsGiven() ? method.text().view() : "common";
  const double scale = std::pow(10.0, digits);
  if (name == "ceil") return std::ceil(self.number() * scale) / scale;
  if (name == "floor") return std::floor(self.number() * scale) / scale;
  if (name != "common") Fail("the rounding method '", name, "' is not common, ceil or floor");
  if (self.IsIntegral()) return self.integer();
  // Python rounds the exact decimal expansion, which scaling would disturb.
  return ToFloat(Text(absl::StrFormat("%.*f", static_cast<int>(digits), self.number())), {});
}

template <Text (*change)(const Text&)>
Value TextFilter(Self self, Args args) {
  args.Bind();
  return change(ToText(self));
}

Value String(Self self, Args) { return ToText(self); }

constexpr NamedBuiltin kScalarFilters[] = {
    {"abs", [](Self self, Args) { return self.number() < 0 ? Negate(self) : self; }},
    {"capitalize", TextFilter<Capitalize>},
    {"d", Default},
    {"default", Default},
    {"e", Escape},
    {"escape", Escape},
    {"float", ToFloat},
    {"format", [](Self self, Args args) -> Value { return FormatPercent(ToText(self), args.positional); }},
    {"indent", Indent},
    {"int", ToInteger},
    {"lower", TextFilter<Lower>},
    {"replace", ReplaceFilter},
    {"round", Round},
    {"safe", String},  // Concerns only HTML escaping, and does not make text trusted.
    {"string", String},
    {"title", TextFilter<TitleWords>},
    {"tojson", ToJsonFilter},
    {"trim", [](Self self, Args args) -> Value { return Strip(ToText(self), args.Bind("chars")[0]); }},
    {"upper", TextFilter<Upper>},
};

}  // namespace

Builtin FindScalarFilter(std::string_view name) { return FindIn(kScalarFilters, name); }

}  // namespace gemcut::jinja
