#include "runtime/text/jinja/strings.h"

#include <algorithm>
#include <charconv>

#include "runtime/text/jinja/builtins.h"
#include "runtime/text/jinja/operators.h"
#include "runtime/text/jinja/print.h"

namespace gemcut::jinja {
namespace {

using unicode::Case;

// Walks from either end, so that a limit on the splits leaves the other end whole.
List SplitAtSpaces(const Text& text, int64_t max_splits, bool from_right) {
  Vector<Character> characters = text.Characters();
  if (from_right) std::ranges::reverse(characters);
  const auto is_space = [](const Character& character) { return IsSpace(character.code); };
  const auto end = characters.end();
  List words;
  for (auto first = std::find_if_not(characters.begin(), end, is_space); first != end; --max_splits) {
    const auto past = max_splits == 0 ? end : std::find_if(first, end, is_space);
    words.emplace_back(from_right ? text.Part(past[-1].begin, first->end) : text.Part(first->begin, past[-1].end));
    first = std::find_if_not(past, end, is_space);
  }
  if (from_right) std::ranges::reverse(words);
  return words;
}

std::string_view NonEmpty(const Value& separator) {
  if (separator.text().empty()) Fail("the separator is empty");
  return separator.text().view();
}

constexpr int32_t kStartOfText = -2;

// `choose` gives each character's case from the character before it.
Text ChangeCase(const Text& text, Case (*choose)(int32_t previous)) {
  constexpr int32_t kCapitalSigma = 0x3A3;
  const Vector<Character> characters = text.Characters();
  Text changed;
  for (size_t i = 0; i < characters.size(); ++i) {
    const auto [code, begin, end] = characters[i];
    const int32_t previous = i == 0 ? kStartOfText : characters[i - 1].code;
    const Case wanted = choose(previous);
    const bool ends_word =
        unicode::IsCased(previous) && (i + 1 == characters.size() || !unicode::IsCased(characters[i + 1].code));
    if (code == kStrayByte) {
      changed.AppendPart(text, begin, end);
    } else if (code == kCapitalSigma && wanted == Case::kLower && ends_word) {
      changed.Append("ς", text.origins()[begin]);
    } else {
      changed.Append(unicode::ToCase(code, wanted), text.origins()[begin]);
    }
  }
  return changed;
}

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

Text Strip(const Text& text, const Value& characters, Ends ends) {
  const auto is_stripped = [&](const Character& character) {
    Budget::Spend(1);
    if (!characters.IsGiven()) return IsSpace(character.code);
    return characters.text().Find(text.view().substr(character.begin, character.end - character.begin)) != Text::npos;
  };
  size_t begin = 0, end = text.size();
  while (ends != Ends::kRight && begin < end) {
    const Character first = Decode(text.view(), begin);
    if (!is_stripped(first)) break;
    begin = first.end;
  }
  while (ends != Ends::kLeft && begin < end) {
    const unicode::Character found = unicode::Last(text.view().substr(begin, end - begin));
    const Character last = Decode(text.view(), end - (found.state == unicode::Character::kValid ? found.bytes : 1));
    if (!is_stripped(last)) break;
    end = last.begin;
  }
  return text.Part(begin, end);
}

List Split(const Text& text, const Value& separator, int64_t max_splits) {
  max_splits = std::max<int64_t>(max_splits, -1);
  if (!separator.IsGiven()) return SplitAtSpaces(text, max_splits, /*from_right=*/false);
  const std::string_view needle = NonEmpty(separator);
  List parts;
  size_t begin = 0;
  for (size_t at = text.Find(needle); at != Text::npos && max_splits-- != 0; at = text.Find(needle, begin)) {
    parts.emplace_back(text.Part(begin, at));
    begin = at + needle.size();
  }
  parts.emplace_back(text.Part(begin, text.size()));
  return parts;
}

List SplitFromRight(const Text& text, const Value& separator, int64_t max_splits) {
  max_splits = std::max<int64_t>(max_splits, -1);
  if (!separator.IsGiven()) return SplitAtSpaces(text, max_splits, /*from_right=*/true);
  const std::string_view needle = NonEmpty(separator);
  List parts;
  size_t end = text.size();
  for (size_t at = text.FindLast(needle, end); at != Text::npos && max_splits-- != 0; at = text.FindLast(needle, end)) {
    parts.emplace_back(text.Part(at + needle.size(), end));
    end = at;
  }
  parts.emplace_back(text.Part(0, end));
  std::ranges::reverse(parts);
  return parts;
}

List SplitLines(const Text& text, bool keep_ends) {
  List lines;
  size_t begin = 0;
  for (const Character& character : text.Characters()) {
    if (character.begin < begin || !IsLineBreak(character.code)) continue;
    const size_t next = character.end + (text.view().substr(character.begin).starts_with("\r\n") ? 1 : 0);
    lines.emplace_back(text.Part(begin, keep_ends ? next : character.begin));
    begin = next;
  }
  if (begin < text.size()) lines.emplace_back(text.Part(begin, text.size()));
  return lines;
}

Text Replace(const Text& text, const Text& from, const Text& to, int64_t max_count) {
  max_count = std::max<int64_t>(max_count, -1);
  Text replaced;
  size_t copied = 0;
  for (size_t at = text.Find(from.view()); at != Text::npos && max_count-- != 0;) {
    replaced.AppendPart(text, copied, at);
    replaced.Append(to);
    copied = at + from.size();
    if (at == text.size()) break;
    // An empty string is found before every character.
    at = from.empty() ? Decode(text.view(), at).end : text.Find(from.view(), copied);
  }
  replaced.AppendPart(text, copied, text.size());
  return replaced;
}

Text Join(const Text& separator, const List& texts) {
  Text joined;
  for (const Value& text : texts) {
    if (&text != &texts.front()) joined.Append(separator);
    joined.Append(text.text());
  }
  return joined;
}

Text Repeat(const Text& text, int64_t count) {
  if (text.empty() || count <= 0) return {};
  Text repeated = Repeat(text, count / 2);
  repeated.Append(Text(repeated));
  if (count % 2 == 1) repeated.Append(text);
  return repeated;
}

Text Lower(const Text& text) {
  return ChangeCase(text, [](int32_t) { return Case::kLower; });
}

Text Upper(const Text& text) {
  return ChangeCase(text, [](int32_t) { return Case::kUpper; });
}

Text Capitalize(const Text& text) {
  return ChangeCase(text, [](int32_t previous) { return previous == kStartOfText ? Case::kTitle : Case::kLower; });
}

Text Title(const Text& text) {
  return ChangeCase(text, [](int32_t previous) { return unicode::IsCased(previous) ? Case::kLower : Case::kTitle; });
}

Text TitleWords(const Text& text) {
  return ChangeCase(text, [](int32_t previous) {
    const bool opens = std::u32string_view(U"-({[<").find(static_cast<char32_t>(previous)) != Text::npos;
    return previous == kStartOfText || IsSpace(previous) || opens ? Case::kUpper : Case::kLower;
  });
}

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
