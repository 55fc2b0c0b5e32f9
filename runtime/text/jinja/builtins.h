// The filters, tests, methods and global functions. Each family is a table in its own file.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "runtime/text/jinja/value.h"

namespace gemcut::jinja {

struct Arguments {
  List positional;
  Dict keywords;

  // One value for each parameter, absent where none was passed. Fails on an argument that fits no parameter.
  template <typename... Names>
  std::array<Value, sizeof...(Names)> Bind(const Names&... names) const {
    std::array<Value, sizeof...(Names)> values;
    BindAll(std::array<std::string_view, sizeof...(Names)>{names...}, values);
    return values;
  }
  void BindAll(std::span<const std::string_view> names, std::span<Value> values) const;

  // The arguments after the first `count` positional ones.
  Arguments After(size_t count) const;
};

// `self` is what is filtered or tested, or a method's owner.
using Self = const Value&;
using Args = const Arguments&;
using Builtin = Value (*)(Self self, Args args);

struct NamedBuiltin {
  std::string_view name;
  Builtin call;
};

// Each lookup is null for an unknown name.
Builtin FindIn(std::span<const NamedBuiltin> table, std::string_view name);
Builtin FindScalarFilter(std::string_view name);
Builtin FindSequenceFilter(std::string_view name);
Builtin FindMethod(const Value& owner, std::string_view name);
Builtin FindGlobal(std::string_view name);

Value ApplyFilter(std::string_view name, Self self, Args args);
bool ApplyTest(std::string_view name, Self self, Args args);

// Python's dict(...).
Dict MakeDict(Args args);

inline int64_t IntegerOr(const Value& value, int64_t otherwise) {
  return value.IsGiven() ? value.integer() : otherwise;
}

}  // namespace gemcut::jinja
