#include "runtime/text/jinja/format.h"

#include <charconv>

#include "runtime/text/jinja/operators.h"
#include "runtime/text/jinja/print.h"

namespace gemcut::jinja {
namespace {

const Value& ValueAt(const List& values, size_t index) {
  if (index >= values.size()) Fail("a format string has more fields than values");
  return values[index];
}

Text ConvertPercent(std::string_view field, const Value& value) {
  if (field == "%s") return ToText(value);
  if (field == "%r") return Represent(value);
  if (field == "%d" || field == "%i") return ToText(Truncate(value));
  Fail("the format '", field, "' is not supported");
}

const Value& FieldValue(std::string_view field, const Arguments& arguments) {
  size_t index = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), index);
  if (error == std::errc() && end == field.data() + field.size()) return ValueAt(arguments.positional, index);
  if (const Value* value = Find(arguments.keywords, field)) return *value;
  Fail("the format field '{", field, "}' has no value or is not supported");
}

}  // namespace

Text FormatPercent(const Text& pattern, const List& values) {
  Text out;
  size_t copied = 0;
  size_t used = 0;
  for (size_t at = pattern.Find("%"); at != Text::npos; at = pattern.Find("%", copied)) {
    const std::string_view field = pattern.view().substr(at, 2);
    out.AppendPart(pattern, copied, at);
    out.Append(field == "%%" ? pattern.Part(at, at + 1) : ConvertPercent(field, ValueAt(values, used++)));
    copied = at + 2;
  }
  if (used < values.size()) Fail("a format string has fewer fields than values");
  out.AppendPart(pattern, copied, pattern.size());
  return out;
}

Text FormatBraces(const Text& pattern, const Arguments& arguments) {
  const std::string_view view = pattern.view();
  Budget::Spend(view.size() / 4);
  Text out;
  size_t copied = 0;
  size_t used = 0;
  for (size_t at = view.find_first_of("{}"); at != Text::npos; at = view.find_first_of("{}", copied)) {
    if (at + 1 < view.size() && view[at + 1] == view[at]) {
      out.AppendPart(pattern, copied, at + 1);
      copied = at + 2;
      continue;
    }
    const size_t close = view.find('}', at);
    if (close == at || close == Text::npos) Fail("a format string has an unmatched brace");
    const std::string_view field = view.substr(at + 1, close - at - 1);
    out.AppendPart(pattern, copied, at);
    out.Append(ToText(field.empty() ? ValueAt(arguments.positional, used++) : FieldValue(field, arguments)));
    copied = close + 1;
  }
  out.AppendPart(pattern, copied, pattern.size());
  return out;
}

}  // namespace gemcut::jinja
