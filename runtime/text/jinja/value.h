// The values that a template computes with, which are Python's.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "runtime/text/jinja/budget.h"
#include "runtime/text/jinja/error.h"
#include "runtime/text/jinja/text.h"

namespace gemcut::jinja {

class Value;
struct Entry;
struct Loop;
struct Function;
struct Arguments;

using List = Vector<Value>;
using Dict = Vector<Entry>;  // In order of insertion.

// Cheap to copy. Only a namespace can change, and no value owns one, so there are no cycles to leak. Depth is bounded
// when a value is made, so whatever walks one may recurse.
class Value {
 public:
  enum Kind : uint8_t {
    kUndefined,
    kNone,
    kBool,
    kInteger,
    kFloat,
    kText,
    kList,
    kTuple,
    kGenerator,  // What `map` or `select` gives: a list that is true even when empty.
    kDict,
    kNamespace,
    kLoop,
    kFunction,
  };

  // An argument that was left out.
  Value() = default;
  Value(std::nullptr_t) : kind_(kNone) {}
  template <std::integral T>
  Value(T number) : kind_(std::same_as<T, bool> ? kBool : kInteger), integer_(static_cast<int64_t>(number)) {}
  Value(double number) : kind_(kFloat), float_(number) {}
  Value(Text text);
  Value(List items, Kind kind = kList);
  Value(Dict entries);
  Value(Loop loop);
  Value(Function function);

  static Value Undefined(std::string_view name);
  // `attributes` must outlive the value.
  static Value Namespace(Dict& attributes);

  Kind kind() const { return kind_; }
  std::string_view TypeName() const;
  bool Is(Kind kind) const { return kind_ == kind; }
  bool IsAbsent() const { return kind_ == kUndefined && !object_; }
  bool IsGiven() const { return !IsAbsent() && kind_ != kNone; }
  bool IsIntegral() const { return kind_ == kBool || kind_ == kInteger; }
  bool IsNumber() const { return IsIntegral() || kind_ == kFloat; }
  bool HasItems() const { return kind_ >= kList && kind_ <= kGenerator; }
  bool IsTrue() const;

  // Each fails if the value is of another kind. Reading a string is charged by its length.
  int64_t integer() const;
  double number() const;
  const Text& text() const;
  const List& items() const;
  const Dict& entries() const;
  Dict& attributes() const;
  const Loop& loop() const;
  const Function& function() const;

  // Python's `is`.
  bool IsSameAs(const Value& other) const;

  // Fails with "expected `wanted`", or with the name of an undefined value.
  [[noreturn]] void Reject(std::string_view wanted) const;

 private:
  template <typename T>
  void Hold(T object);
  template <typename T>
  T& Held(bool is_right_kind, std::string_view wanted) const;
  void Enclose(const Value& inner);

  Kind kind_ = kUndefined;
  int depth_ = 0;
  union {
    int64_t integer_ = 0;
    double float_;
  };
  std::shared_ptr<void> object_;
};

struct Entry {
  Value key;
  Value value;
};

// The `loop` variable in one iteration of a for loop.
struct Loop {
  Value items;
  size_t index;
};

struct Function {
  std::function<Value(const Value& self, const Arguments& arguments)> call;
  Value self;
};

// Python's `==`.
bool Equal(const Value& left, const Value& right);

// Null if there is no such key.
const Value* Find(const Dict& dict, const Value& key);
const Value* Find(const Dict& dict, std::string_view key);

void Put(Dict& dict, Value key, Value value);
void Put(Dict& dict, std::string_view key, Value value);

}  // namespace gemcut::jinja
