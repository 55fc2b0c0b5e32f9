// The methods of strings, lists, dicts and `loop`. As in transformers' sandbox, none mutates its object.
#include <algorithm>

#include "runtime/text/jinja/access.h"
#include "runtime/text/jinja/builtins.h"
#include "runtime/text/jinja/strings.h"

namespace gemcut::jinja {
namespace {

template <Text (*change)(const Text&)>
Value OnText(Self self, Args args) {
  args.Bind();
  return change(self.text());
}

template <Ends ends>
Value StripEnds(Self self, Args args) {
  return Strip(self.text(), args.Bind("chars")[0], ends);
}

template <List (*split)(const Text&, const Value&, int64_t)>
Value SplitWith(Self self, Args args) {
  const auto [separator, max_splits] = args.Bind("sep", "maxsplit");
  return split(self.text(), separator, IntegerOr(max_splits, -1));
}

// The part of a string between a method's `start` and `end`.
Value Window(Self self, const Value& start, const Value& end) {
  return start.IsGiven() || end.IsGiven() ? Slice(self, start, end, {}) : self;
}

template <Ends side>
Value HasAffix(Self self, Args args) {
  const auto [affixes, start, end] = args.Bind("affix", "start", "end");
  const Value window = Window(self, start, end);
  const std::string_view text = window.text().view();
  const auto matches = [&](const Value& affix) {
    return side == Ends::kLeft ? text.starts_with(affix.text().view()) : text.ends_with(affix.text().view());
  };
  return affixes.Is(Value::kTuple) ? std::ranges::any_of(affixes.items(), matches) : matches(affixes);
}

template <Ends side>
Value RemoveAffix(Self self, Args args) {
  const auto [affix] = args.Bind("affix");
  if (!HasAffix<side>(self, args).IsTrue()) return self;
  const Text& text = self.text();
  const size_t size = affix.text().size();
  return side == Ends::kLeft ? text.Part(size, text.size()) : text.Part(0, text.size() - size);
}

template <Ends from>
Value FindText(Self self, Args args) {
  const auto [needle, start, end] = args.Bind("sub", "start", "end");
  const Value window = Window(self, start, end);
  const Text& text = window.text();
  const std::string_view wanted = needle.text().view();
  const size_t at = from == Ends::kLeft ? text.Find(wanted) : text.FindLast(wanted, text.size());
  if (at == Text::npos) return -1;
  return (start.IsGiven() ? Length(Slice(self, {}, start, {})) : 0) + Length(text.Part(0, at));
}

Value IndexText(Self self, Args args) {
  Value index = FindText<Ends::kLeft>(self, args);
  if (index.integer() < 0) Fail("index() did not find its string");
  return index;
}

Value CountText(Self self, Args args) {
  const auto [needle] = args.Bind("sub");
  return needle.text().empty() ? Length(self) + 1 : Split(self.text(), needle, -1).size() - 1;
}

Value ReplaceText(Self self, Args args) {
  const auto [from, to, count] = args.Bind("old", "new", "count");
  return Replace(self.text(), from.text(), to.text(), IntegerOr(count, -1));
}

bool IsAlphanumeric(int32_t code) { return unicode::IsLetter(code) || unicode::IsDigit(code); }

template <auto holds>
Value AllCharacters(Self self, Args) {
  return self.IsTrue() && std::ranges::all_of(self.text().Characters(), holds, &Character::code);
}

template <auto holds>
Value AllCased(Self self, Args) {
  Vector<Character> cased = self.text().Characters();
  std::erase_if(cased, [](const Character& character) { return !unicode::IsCased(character.code); });
  return !cased.empty() && std::ranges::all_of(cased, holds, &Character::code);
}

constexpr NamedBuiltin kTextMethods[] = {
    {"capitalize", OnText<Capitalize>},
    {"count", CountText},
    {"endswith", HasAffix<Ends::kRight>},
    {"find", FindText<Ends::kLeft>},
    {"format", [](Self self, Args args) -> Value { return FormatBraces(self.text(), args); }},
    {"index", IndexText},
    {"isalnum", AllCharacters<IsAlphanumeric>},
    {"isalpha", AllCharacters<unicode::IsLetter>},
    {"isdigit", AllCharacters<unicode::IsDigit>},
    {"islower", AllCased<unicode::IsLower>},
    {"isspace", AllCharacters<IsSpace>},
    {"isupper", AllCased<unicode::IsUpper>},
    {"join", [](Self self, Args args) -> Value { return Join(self.text(), Iterate(args.Bind("items")[0]).items()); }},
    {"lower", OnText<Lower>},
    {"lstrip", StripEnds<Ends::kLeft>},
    {"removeprefix", RemoveAffix<Ends::kLeft>},
    {"removesuffix", RemoveAffix<Ends::kRight>},
    {"replace", ReplaceText},
    {"rfind", FindText<Ends::kRight>},
    {"rsplit", SplitWith<SplitFromRight>},
    {"rstrip", StripEnds<Ends::kRight>},
    {"split", SplitWith<Split>},
    {"splitlines",
     [](Self self, Args args) -> Value { return SplitLines(self.text(), args.Bind("keepends")[0].IsTrue()); }},
    {"startswith", HasAffix<Ends::kLeft>},
    {"strip", StripEnds<Ends::kBoth>},
    {"title", OnText<Title>},
    {"upper", OnText<Upper>},
};

Value Copy(Self self, Args) { return self; }

Value CountItems(Self self, Args args) {
  const Value wanted = args.Bind("value")[0];
  return std::ranges::count_if(self.items(), [&](const Value& item) { return Equal(item, wanted); });
}

Value IndexItem(Self self, Args args) {
  const Value wanted = args.Bind("value")[0];
  const auto found = std::ranges::find_if(self.items(), [&](const Value& item) { return Equal(item, wanted); });
  if (found == self.items().end()) Fail("index() did not find its item");
  return found - self.items().begin();
}

constexpr NamedBuiltin kListMethods[] = {{"copy", Copy}, {"count", CountItems}, {"index", IndexItem}};

Value Get(Self self, Args args) {
  const auto [key, fallback] = args.Bind("key", "default");
  if (const Value* value = Find(self.entries(), key)) return *value;
  return fallback.IsAbsent() ? nullptr : fallback;
}

Value Values(Self self, Args) {
  List values;
  for (const Entry& entry : self.entries()) values.push_back(entry.value);
  return values;
}

constexpr NamedBuiltin kDictMethods[] = {
    {"copy", Copy},
    {"get", Get},
    {"items", [](Self self, Args) -> Value { return Pairs(self.entries()); }},
    {"keys", [](Self self, Args) { return Iterate(self); }},
    {"values", Values},
};

Value Cycle(Self self, Args args) {
  if (args.positional.empty()) Fail("loop.cycle() has nothing to cycle through");
  return args.positional[self.loop().index % args.positional.size()];
}

constexpr NamedBuiltin kLoopMethods[] = {{"cycle", Cycle}};

}  // namespace

Builtin FindMethod(const Value& owner, std::string_view name) {
  if (owner.Is(Value::kText)) return FindIn(kTextMethods, name);
  if (owner.Is(Value::kDict)) return FindIn(kDictMethods, name);
  if (owner.Is(Value::kLoop)) return FindIn(kLoopMethods, name);
  return owner.HasItems() ? FindIn(kListMethods, name) : nullptr;
}

}  // namespace gemcut::jinja
