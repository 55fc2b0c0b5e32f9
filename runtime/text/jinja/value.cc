#include "runtime/text/jinja/value.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

namespace gemcut::jinja {

template <typename T>
void Value::Hold(T object) {
  object_ = std::allocate_shared<T>(Metered<T>(), std::move(object));
}

template <typename T>
T& Value::Held(bool is_right_kind, std::string_view wanted) const {
  if (!is_right_kind) Reject(wanted);
  return *static_cast<T*>(object_.get());
}

void Value::Enclose(const Value& inner) {
  depth_ = std::max(depth_, inner.depth_ + 1);
  if (depth_ > kMaxValueDepth) Fail("nesting goes past the limit of ", std::to_string(kMaxValueDepth), " levels");
}

Value::Value(Text text) : kind_(kText) { Hold(std::move(text)); }

Value::Value(List items, Kind kind) : kind_(kind) {
  for (const Value& item : items) Enclose(item);
  Hold(std::move(items));
}

Value::Value(Dict entries) : kind_(kDict) {
  for (const auto& [key, value] : entries) {
    Enclose(key);
    Enclose(value);
  }
  Hold(std::move(entries));
}

Value::Value(Loop loop) : kind_(kLoop) {
  Enclose(loop.items);
  Hold(std::move(loop));
}

Value::Value(Function function) : kind_(kFunction) {
  Enclose(function.self);
  Hold(std::move(function));
}

Value Value::Undefined(std::string_view name) {
  Value value;
  value.Hold(Text(name));
  return value;
}

Value Value::Namespace(Dict& attributes) {
  Value value;
  value.kind_ = kNamespace;
  value.object_ = {std::shared_ptr<void>(), &attributes};  // Points without owning.
  return value;
}

std::string_view Value::TypeName() const {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"nothing", "none", "a boolean", "an integer", "a float", "a string", "a list",
                                       "a tuple", "a generator", "a dict", "a namespace", "a loop", "a function"});
  return kNames[kind_];
}

bool Value::IsTrue() const {
  if (IsNumber()) return number() != 0;
  if (Is(kText)) return !Held<Text>(true, "").empty();
  if (Is(kList) || Is(kTuple)) return !items().empty();
  if (Is(kDict)) return !entries().empty();
  return !Is(kUndefined) && !Is(kNone);
}

int64_t Value::integer() const {
  if (!IsIntegral()) Reject("an integer");
  return integer_;
}

double Value::number() const {
  if (!IsNumber()) Reject("a number");
  return Is(kFloat) ? float_ : static_cast<double>(integer_);
}

const Text& Value::text() const {
  const Text& text = Held<Text>(Is(kText), "a string");
  Budget::SpendOnBytes(text.size());
  return text;
}

const List& Value::items() const { return Held<List>(HasItems(), "a list"); }
const Dict& Value::entries() const { return Held<Dict>(Is(kDict), "a dict"); }
Dict& Value::attributes() const { return Held<Dict>(Is(kNamespace), "a namespace"); }
const Loop& Value::loop() const { return Held<Loop>(Is(kLoop), "a loop"); }
const Function& Value::function() const { return Held<Function>(Is(kFunction), "a function"); }

bool Value::IsSameAs(const Value& other) const {
  return kind_ == other.kind_ && object_ == other.object_ && (!IsNumber() || Equal(*this, other));
}

void Value::Reject(std::string_view wanted) const {
  if (Is(kUndefined) && object_) Fail("'", Held<Text>(true, "").view(), "' is undefined");
  Fail("expected ", wanted, " but got ", TypeName());
}

bool Equal(const Value& left, const Value& right) {
  Budget::Spend(1);
  if (left.IsIntegral() && right.IsIntegral()) return left.integer() == right.integer();
  if (left.IsNumber() && right.IsNumber()) return left.number() == right.number();
  if (left.kind() != right.kind()) return false;
  if (left.Is(Value::kUndefined) || left.IsSameAs(right)) return true;
  if (left.Is(Value::kText)) return left.text().view() == right.text().view();
  if (left.HasItems()) return std::ranges::equal(left.items(), right.items(), Equal);
  if (!left.Is(Value::kDict) || left.entries().size() != right.entries().size()) return false;
  return std::ranges::all_of(left.entries(), [&](const Entry& entry) {
    const Value* other = Find(right.entries(), entry.key);
    return other != nullptr && Equal(entry.value, *other);
  });
}

const Value* Find(const Dict& dict, const Value& key) {
  for (const Entry& entry : dict) {
    if (Equal(entry.key, key)) return &entry.value;
  }
  return nullptr;
}

const Value* Find(const Dict& dict, std::string_view key) {
  for (const Entry& entry : dict) {
    Budget::Spend(1);
    if (entry.key.Is(Value::kText) && entry.key.text().view() == key) return &entry.value;
  }
  return nullptr;
}

void Put(Dict& dict, Value key, Value value) {
  const auto entry = std::ranges::find_if(dict, [&](const Entry& other) { return Equal(other.key, key); });
  if (entry == dict.end()) {
    dict.push_back({std::move(key), std::move(value)});
  } else {
    entry->value = std::move(value);
  }
}

void Put(Dict& dict, std::string_view key, Value value) { Put(dict, Text(key, kTrusted), std::move(value)); }

}  // namespace gemcut::jinja
