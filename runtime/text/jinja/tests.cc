// Jinja's tests: what may follow `is`.
#include "runtime/text/jinja/builtins.h"
#include "runtime/text/jinja/operators.h"
#include "runtime/text/jinja/print.h"

namespace gemcut::jinja {
namespace {

using Kind = Value::Kind;

template <Kind... kinds>
Value IsOneOf(Self self, Args) {
  return (self.Is(kinds) || ...);
}

template <int remainder>
Value HasParity(Self self, Args) {
  return Equal(Operate("%", self, 2), remainder);
}

Value IsDivisible(Self self, Args args) { return Equal(Operate("%", self, args.Bind("num")[0]), 0); }

constexpr NamedBuiltin kTests[] = {
    {"defined", [](Self self, Args) -> Value { return !self.Is(Kind::kUndefined); }},
    {"undefined", IsOneOf<Kind::kUndefined>},
    {"none", IsOneOf<Kind::kNone>},
    {"boolean", IsOneOf<Kind::kBool>},
    {"true", [](Self self, Args) -> Value { return self.IsSameAs(true); }},
    {"false", [](Self self, Args) -> Value { return self.IsSameAs(false); }},
    {"integer", IsOneOf<Kind::kInteger>},
    {"float", IsOneOf<Kind::kFloat>},
    {"number", IsOneOf<Kind::kBool, Kind::kInteger, Kind::kFloat>},
    {"string", IsOneOf<Kind::kText>},
    {"mapping", IsOneOf<Kind::kDict>},
    // Jinja's undefined value has every special method, and so passes these three.
    {"sequence", IsOneOf<Kind::kUndefined, Kind::kText, Kind::kList, Kind::kTuple, Kind::kDict>},
    {"iterable",
     IsOneOf<Kind::kUndefined, Kind::kText, Kind::kList, Kind::kTuple, Kind::kDict, Kind::kGenerator, Kind::kLoop>},
    {"callable", IsOneOf<Kind::kUndefined, Kind::kFunction, Kind::kLoop>},
    {"sameas", [](Self self, Args args) -> Value { return self.IsSameAs(args.Bind("other")[0]); }},
    {"even", HasParity<0>},
    {"odd", HasParity<1>},
    {"divisibleby", IsDivisible},
    {"lower", [](Self self, Args args) { return FindMethod(Text(), "islower")(ToText(self), args); }},
    {"upper", [](Self self, Args args) { return FindMethod(Text(), "isupper")(ToText(self), args); }},
};

// Each operator, then its other names as a test.
constexpr std::string_view kComparisons[][3] = {
    {"==", "eq", "equalto"},
    {"!=", "ne"},
    {"<", "lt", "lessthan"},
    {">", "gt", "greaterthan"},
    {"<=", "le"},
    {">=", "ge"},
    {"in"},
};

}  // namespace

bool ApplyTest(std::string_view name, Self self, Args args) {
  if (const Builtin test = FindIn(kTests, name)) return test(self, args).IsTrue();
  for (const auto& names : kComparisons) {
    for (std::string_view alias : names) {
      if (!alias.empty() && alias == name) return Operate(names[0], self, args.Bind("other")[0]).IsTrue();
    }
  }
  Fail("the test '", name, "' is not supported");
}

}  // namespace gemcut::jinja
