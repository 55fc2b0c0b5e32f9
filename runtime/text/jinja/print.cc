#include "runtime/text/jinja/print.h"

#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "runtime/text/jinja/operators.h"
#include "runtime/text/jinja/strings.h"

namespace gemcut::jinja {
namespace {

// The fewest digits that read back the same.
std::string FloatText(double number) {
  if (std::isnan(number)) return "nan";
  const double size = std::abs(number);
  const bool is_fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  std::array<char, 32> buffer{};
  const auto format = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number, format).ptr);
  return is_fixed && text.find('.') == std::string::npos ? text + ".0" : text;
}

std::string HexEscape(char letter, int32_t code, int digits) {
  std::string escape = {'\\', letter};
  while (digits-- > 0) escape += "0123456789abcdef"[(code >> (4 * digits)) & 15];
  return escape;
}

// Each escape is empty for a character that stands for itself.
std::string CommonEscape(int32_t code, char quote) {
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  if (code == '\\' || code == quote) return {'\\', static_cast<char>(code)};
  return "";
}

std::string PythonEscape(int32_t code) {
  if (code == kStrayByte || unicode::IsPrintable(code)) return "";
  if (code <= 0xFF) return HexEscape('x', code, 2);
  return code <= 0xFFFF ? HexEscape('u', code, 4) : HexEscape('U', code, 8);
}

std::string JsonEscape(int32_t code) {
  if (code == '\b') return "\\b";
  if (code == '\f') return "\\f";
  return code >= 0 && code < ' ' ? HexEscape('u', code, 4) : "";
}

std::string AsciiJsonEscape(int32_t code) {
  if (code < 0x7F) return JsonEscape(code);
  if (code <= 0xFFFF) return HexEscape('u', code, 4);
  return HexEscape('u', 0xD800 + ((code - 0x10000) >> 10), 4) + HexEscape('u', 0xDC00 + (code & 0x3FF), 4);
}

void AppendQuoted(Text& out, const Text& text, char quote, std::string (*other_escape)(int32_t)) {
  out.Append({&quote, 1});
  size_t copied = 0;
  for (const auto [code, begin, end] : text.Characters()) {
    std::string escape = CommonEscape(code, quote);
    if (escape.empty()) escape = other_escape(code);
    if (escape.empty()) continue;
    out.AppendPart(text, copied, begin);
    out.Append(escape, text.origins()[begin]);
    copied = end;
  }
  out.AppendPart(text, copied, text.size());
  out.Append({&quote, 1});
}

std::string ScalarText(const Value& value) {
  if (value.Is(Value::kUndefined)) return "Undefined";
  if (value.Is(Value::kNone)) return "None";
  if (value.Is(Value::kBool)) return value.IsTrue() ? "True" : "False";
  if (value.Is(Value::kInteger)) return std::to_string(value.integer());
  if (value.Is(Value::kFloat)) return FloatText(value.number());
  Fail("printing ", value.TypeName(), " is not supported");
}

void AppendPython(Text& out, const Value& value) {
  if (value.Is(Value::kText)) {
    const Text& text = value.text();
    const bool needs_double = text.Find("'") != Text::npos && text.Find("\"") == Text::npos;
    AppendQuoted(out, text, needs_double ? '"' : '\'', PythonEscape);
  } else if (value.HasItems()) {
    const bool is_tuple = value.Is(Value::kTuple);
    out.Append(is_tuple ? "(" : "[");
    for (const Value& item : value.items()) {
      if (&item != &value.items().front()) out.Append(", ");
      AppendPython(out, item);
    }
    if (is_tuple && value.items().size() == 1) out.Append(",");
    out.Append(is_tuple ? ")" : "]");
  } else if (value.Is(Value::kDict)) {
    out.Append("{");
    for (const Entry& entry : value.entries()) {
      if (&entry != &value.entries().front()) out.Append(", ");
      AppendPython(out, entry.key);
      out.Append(": ");
      AppendPython(out, entry.value);
    }
    out.Append("}");
  } else {
    out.Append(ScalarText(value));
  }
}

std::string JsonScalar(const Value& value) {
  if (value.Is(Value::kNone)) return "null";
  if (value.Is(Value::kBool)) return value.IsTrue() ? "true" : "false";
  if (!value.IsNumber()) value.Reject("a value that JSON can hold");
  if (std::isnan(value.number())) return "NaN";
  if (std::isinf(value.number())) return value.number() < 0 ? "-Infinity" : "Infinity";
  return ScalarText(value);
}

struct JsonWriter {
  const JsonStyle& style;
  Text out;

  void Write(const Value& value, int level) {
    if (value.Is(Value::kText)) return WriteString(value.text());
    if (value.HasItems()) return WriteArray(value.items(), level);
    if (value.Is(Value::kDict)) return WriteObject(value.entries(), level);
    out.Append(JsonScalar(value));
  }

  void WriteString(const Text& text) { AppendQuoted(out, text, '"', style.ascii_only ? AsciiJsonEscape : JsonEscape); }

  void WriteArray(const List& items, int level) {
    out.Append("[");
    for (const Value& item : items) {
      if (&item != &items.front()) out.Append(style.item_separator);
      BreakLine(level + 1);
      Write(item, level + 1);
    }
    if (!items.empty()) BreakLine(level);
    out.Append("]");
  }

  void WriteObject(Dict entries, int level) {
    if (style.sort_keys) entries = SortedByKey(entries);
    out.Append("{");
    for (const Entry& entry : entries) {
      if (&entry != &entries.front()) out.Append(style.item_separator);
      BreakLine(level + 1);
      WriteString(entry.key.Is(Value::kText) ? entry.key.text() : Text(JsonScalar(entry.key)));
      out.Append(style.key_separator);
      Write(entry.value, level + 1);
    }
    if (!entries.empty()) BreakLine(level);
    out.Append("}");
  }

  void BreakLine(int level) {
    if (!style.indent) return;
    out.Append("\n");
    out.Append(Repeat(*style.indent, level));
  }
};

}  // namespace

Text ToText(const Value& value) {
  if (value.Is(Value::kText)) return value.text();
  return value.Is(Value::kUndefined) ? Text() : Represent(value);
}

Text Represent(const Value& value) {
  Text out;
  AppendPython(out, value);
  return out;
}

Text ToJson(const Value& value, const JsonStyle& style) {
  JsonWriter writer{.style = style};
  writer.Write(value, 0);
  return std::move(writer.out);
}

}  // namespace gemcut::jinja
