// Filters that work on a list, a dict or a string's characters.
#include <algorithm>
#include <charconv>

#include "runtime/text/jinja/access.h"
#include "runtime/text/jinja/builtins.h"
#include "runtime/text/jinja/operators.h"
#include "runtime/text/jinja/print.h"
#include "runtime/text/jinja/strings.h"

namespace gemcut::jinja {
namespace {

List ItemsOf(Self self) { return Iterate(self).items(); }

// `map` and `select` treat any false value, such as none, as an empty list.
List ItemsOrNothing(Self self) { return self.IsTrue() ? ItemsOf(self) : List(); }

Value Generator(List items) { return {std::move(items), Value::kGenerator}; }

// Follows an `attribute` argument such as "function.name" or "parts.0".
Value Follow(Value item, const Value& path, const Value& fallback = {}) {
  if (!path.IsGiven()) return item;
  if (!path.Is(Value::kText)) return GetItem(item, path);
  for (const Value& step : Split(path.text(), Text("."), -1)) {
    const std::string_view name = step.text().view();
    uint32_t index = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), index);
    item = GetItem(item, error == std::errc() && end == name.data() + name.size() ? index : step);
    if (item.Is(Value::kUndefined) && fallback.IsGiven()) item = fallback;
  }
  return item;
}

// Pairs each item with its sort key.
Dict WithKeys(const List& items, const Value& case_sensitive, const Value& path) {
  Dict keyed;
  for (const Value& item : items) {
    const Value key = Follow(item, path);
    keyed.push_back({key.Is(Value::kText) && !case_sensitive.IsTrue() ? Lower(key.text()) : key, item});
  }
  return keyed;
}

List Sorted(const Dict& keyed, bool reverse) {
  List items;
  for (const Entry& entry : SortedByKey(keyed, reverse)) items.push_back(entry.value);
  return items;
}

Value Sort(Self self, Args args) {
  const auto [reverse, case_sensitive, path] = args.Bind("reverse", "case_sensitive", "attribute");
  if (path.Is(Value::kText) && path.text().Find(",") != Text::npos) Fail("sorting by two attributes is not supported");
  return Sorted(WithKeys(ItemsOf(self), case_sensitive, path), reverse.IsTrue());
}

Value SortDict(Self self, Args args) {
  const auto [case_sensitive, by, reverse] = args.Bind("case_sensitive", "by", "reverse");
  const int column = by.IsGiven() && by.text().view() == "value" ? 1 : 0;
  return Sorted(WithKeys(Pairs(self.entries()), case_sensitive, column), reverse.IsTrue());
}

template <bool largest>
Value Extreme(Self self, Args args) {
  const auto [case_sensitive, path] = args.Bind("case_sensitive", "attribute");
  const Dict keyed = WithKeys(ItemsOf(self), case_sensitive, path);
  if (keyed.empty()) return Value::Undefined(largest ? "max" : "min");
  return (largest ? std::ranges::max_element(keyed, Less, &Entry::key)
                  : std::ranges::min_element(keyed, Less, &Entry::key))
      ->value;
}

Value Unique(Self self, Args args) {
  const auto [case_sensitive, path] = args.Bind("case_sensitive", "attribute");
  Dict seen;
  List items;
  for (const Entry& entry : WithKeys(ItemsOf(self), case_sensitive, path)) {
    if (Find(seen, entry.key) != nullptr) continue;
    seen.push_back(entry);
    items.push_back(entry.value);
  }
  return Generator(std::move(items));
}

Value JoinItems(Self self, Args args) {
  const auto [separator, path] = args.Bind("d", "attribute");
  List items = ItemsOf(self);
  for (Value& item : items) item = ToText(Follow(item, path));
  return Join(ToText(separator), items);
}

Value Sum(Self self, Args args) {
  const auto [path, start] = args.Bind("attribute", "start");
  Value sum = start.IsAbsent() ? 0 : start;
  for (const Value& item : ItemsOf(self)) sum = Operate("+", sum, Follow(item, path));
  return sum;
}

Value Map(Self self, Args args) {
  List items = ItemsOrNothing(self);
  if (args.positional.empty()) {
    const auto [path, fallback] = args.Bind("attribute", "default");
    for (Value& item : items) item = Follow(item, path, fallback);
  } else {
    const std::string_view filter = args.positional[0].text().view();
    if (filter == "map") Fail("mapping 'map' is not supported");  // It would recurse once for each argument.
    const Arguments rest = args.After(1);
    for (Value& item : items) item = ApplyFilter(filter, item, rest);
  }
  return Generator(std::move(items));
}

// The arguments are the attribute if there is one, then perhaps a test and its own arguments.
template <bool keep, bool by_attribute>
Value Select(Self self, Args args) {
  const Arguments test = args.After(by_attribute ? 1 : 0);
  const Value path = by_attribute ? args.positional[0] : Value();
  const auto passes = [&](const Value& value) {
    return test.positional.empty() ? value.IsTrue() : ApplyTest(test.positional[0].text().view(), value, test.After(1));
  };
  List items = ItemsOrNothing(self);
  std::erase_if(items, [&](const Value& item) { return passes(Follow(item, path)) != keep; });
  return Generator(std::move(items));
}

Value Reverse(Self self, Args) {
  if (self.Is(Value::kText)) return Slice(self, {}, {}, -1);
  return Generator(Slice(Iterate(self), {}, {}, -1).items());
}

Value Count(Self self, Args) { return Length(self); }

constexpr NamedBuiltin kSequenceFilters[] = {
    {"count", Count},
    {"dictsort", SortDict},
    {"first", [](Self self, Args) { return GetItem(Iterate(self), 0); }},
    {"items", [](Self self, Args) { return Generator(self.Is(Value::kUndefined) ? List() : Pairs(self.entries())); }},
    {"join", JoinItems},
    {"last", [](Self self, Args) { return GetItem(Iterate(self), -1); }},
    {"length", Count},
    {"list", [](Self self, Args) -> Value { return ItemsOf(self); }},
    {"map", Map},
    {"max", Extreme</*largest=*/true>},
    {"min", Extreme</*largest=*/false>},
    {"reject", Select</*keep=*/false, /*by_attribute=*/false>},
    {"rejectattr", Select</*keep=*/false, /*by_attribute=*/true>},
    {"reverse", Reverse},
    {"select", Select</*keep=*/true, /*by_attribute=*/false>},
    {"selectattr", Select</*keep=*/true, /*by_attribute=*/true>},
    {"sort", Sort},
    {"sum", Sum},
    {"unique", Unique},
};

}  // namespace

Builtin FindSequenceFilter(std::string_view name) { return FindIn(kSequenceFilters, name); }

}  // namespace gemcut::jinja
