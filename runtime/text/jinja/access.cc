#include "runtime/text/jinja/access.h"

#include <algorithm>
#include <optional>

#include "runtime/text/jinja/builtins.h"
#include "runtime/text/jinja/print.h"

namespace gemcut::jinja {
namespace {

std::optional<Value> Optional(const Value* value) { return value ? std::optional(*value) : std::nullopt; }

std::optional<Value> LoopAttribute(const Loop& loop, std::string_view name) {
  const List& items = loop.items.items();
  const size_t remaining = items.size() - loop.index;
  if (name == "index") return loop.index + 1;
  if (name == "index0") return loop.index;
  if (name == "first") return loop.index == 0;
  if (name == "last") return remaining == 1;
  if (name == "length") return items.size();
  if (name == "revindex") return remaining;
  if (name == "revindex0") return remaining - 1;
  if (name == "previtem" && loop.index > 0) return items[loop.index - 1];
  if (name == "nextitem" && remaining > 1) return items[loop.index + 1];
  if (name == "depth") return 1;
  if (name == "depth0") return 0;
  return std::nullopt;
}

std::optional<Value> OwnAttribute(const Value& value, std::string_view name) {
  if (value.Is(Value::kUndefined)) value.Reject("a value with attributes");
  if (value.Is(Value::kNamespace)) return Optional(Find(value.attributes(), name));
  if (const Builtin method = FindMethod(value, name)) return Function{method, value};
  return value.Is(Value::kLoop) ? LoopAttribute(value.loop(), name) : std::nullopt;
}

// A negative index counts from the end.
std::optional<size_t> Position(int64_t index, size_t size) {
  const auto count = static_cast<int64_t>(size);
  if (index < -count || index >= count) return std::nullopt;
  return index < 0 ? index + count : index;
}

std::optional<Value> OwnItem(const Value& value, const Value& key) {
  if (value.Is(Value::kUndefined)) value.Reject("a value with items");
  if (value.Is(Value::kDict)) return Optional(Find(value.entries(), key));
  if (!key.IsIntegral()) return std::nullopt;
  if (value.HasItems()) {
    if (const auto at = Position(key.integer(), value.items().size())) return value.items()[*at];
  } else if (value.Is(Value::kText)) {
    const Vector<Character> characters = value.text().Characters();
    const auto at = Position(key.integer(), characters.size());
    if (at) return value.text().Part(characters[*at].begin, characters[*at].end);
  }
  return std::nullopt;
}

// The positions that a slice takes from a sequence of `size`.
Vector<size_t> Positions(int64_t size, const Value& start, const Value& stop, const Value& step) {
  const int64_t stride = step.IsGiven() ? std::clamp(step.integer(), -size - 1, size + 1) : 1;
  if (stride == 0) Fail("a slice's step is zero");
  const int64_t lowest = stride > 0 ? 0 : -1;
  const int64_t highest = lowest + size;
  const auto bound = [&](const Value& given, int64_t otherwise) {
    if (!given.IsGiven()) return otherwise;
    return std::clamp(given.integer() < 0 ? given.integer() + size : given.integer(), lowest, highest);
  };
  const int64_t end = bound(stop, stride > 0 ? highest : lowest);
  Vector<size_t> positions;
  for (int64_t at = bound(start, stride > 0 ? lowest : highest); stride > 0 ? at < end : at > end; at += stride) {
    positions.push_back(at);
  }
  return positions;
}

}  // namespace

Value GetAttribute(const Value& value, std::string_view name) {
  if (auto attribute = OwnAttribute(value, name)) return *std::move(attribute);
  const Value* item = value.Is(Value::kDict) ? Find(value.entries(), name) : nullptr;
  return item != nullptr ? *item : Value::Undefined(name);
}

Value GetItem(const Value& value, const Value& key) {
  if (auto item = OwnItem(value, key)) return *std::move(item);
  if (key.Is(Value::kText)) return GetAttribute(value, key.text().view());
  return Value::Undefined(Cause({"[", key.IsNumber() ? ToText(key).view() : key.TypeName(), "]"}));
}

Value Slice(const Value& value, const Value& start, const Value& stop, const Value& step) {
  if (value.Is(Value::kText)) {
    const Text& text = value.text();
    const Vector<Character> characters = text.Characters();
    Text slice;
    for (size_t at : Positions(std::ssize(characters), start, stop, step)) {
      slice.AppendPart(text, characters[at].begin, characters[at].end);
    }
    return slice;
  }
  List slice;
  for (size_t at : Positions(std::ssize(value.items()), start, stop, step)) slice.push_back(value.items()[at]);
  return {std::move(slice), value.kind()};
}

Value Iterate(const Value& value) {
  if (value.HasItems()) {
    Budget::Spend(value.items().size());
    return value;
  }
  List items;
  if (value.Is(Value::kText)) {
    const Text& text = value.text();
    for (const Character& character : text.Characters()) items.emplace_back(text.Part(character.begin, character.end));
  } else if (value.Is(Value::kDict)) {
    for (const Entry& entry : value.entries()) items.push_back(entry.key);
  } else if (!value.Is(Value::kUndefined)) {
    value.Reject("a list, dict or string");
  }
  return items;
}

size_t Length(const Value& value) {
  if (value.Is(Value::kText)) return value.text().Characters().size();
  if (value.Is(Value::kDict)) return value.entries().size();
  return value.Is(Value::kUndefined) ? 0 : value.items().size();
}

List Pairs(const Dict& dict) {
  List pairs;
  for (const auto& [key, value] : dict) pairs.emplace_back(List{key, value}, Value::kTuple);
  return pairs;
}

}  // namespace gemcut::jinja
