#include "runtime/text/jinja/builtins.h"

#include <algorithm>
#include <string>

namespace gemcut::jinja {

void Arguments::BindAll(std::span<const std::string_view> names, std::span<Value> values) const {
  if (positional.size() > names.size()) {
    Fail("expected at most ", std::to_string(names.size()), " arguments but got ", std::to_string(positional.size()));
  }
  std::ranges::copy(positional, values.begin());
  for (const auto& [key, value] : keywords) {
    Budget::Spend(names.size());
    const size_t index = std::ranges::find(names, key.text().view()) - names.begin();
    if (index < positional.size() || index == names.size())
      Fail("the argument '", key.text().view(), "' is unexpected");
    values[index] = value;
  }
}

Arguments Arguments::After(size_t count) const {
  if (positional.size() < count) Fail("an argument is missing");
  return {List(positional.begin() + static_cast<ptrdiff_t>(count), positional.end()), keywords};
}

Builtin FindIn(std::span<const NamedBuiltin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &NamedBuiltin::name);
  return found == table.end() ? nullptr : found->call;
}

Value ApplyFilter(std::string_view name, Self self, Args args) {
  if (const Builtin filter = FindScalarFilter(name)) return filter(self, args);
  if (const Builtin filter = FindSequenceFilter(name)) return filter(self, args);
  Fail("the filter '", name, "' is not supported");
}

}  // namespace gemcut::jinja
