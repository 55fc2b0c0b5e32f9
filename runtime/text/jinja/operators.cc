#include "runtime/text/jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <list>

#include "runtime/text/jinja/access.h"
#include "runtime/text/jinja/print.h"
#include "runtime/text/jinja/strings.h"

namespace gemcut::jinja {
namespace {

using Operand = const Value&;

[[noreturn]] void Overflow() { Fail("an integer does not fit in 64 bits"); }

bool AreIntegers(Operand left, Operand right) { return left.IsIntegral() && right.IsIntegral(); }

Value Concatenate(Operand left, Operand right) {
  Text text = ToText(left);
  text.Append(ToText(right));
  return text;
}

Value Add(Operand left, Operand right) {
  if (left.Is(Value::kText)) {
    if (!right.Is(Value::kText)) right.Reject("a string");
    return Concatenate(left, right);
  }
  if (left.HasItems()) {
    List items = left.items();
    items.insert(items.end(), right.items().begin(), right.items().end());
    return {std::move(items), left.kind()};
  }
  if (!AreIntegers(left, right)) return left.number() + right.number();
  int64_t sum = 0;
  if (__builtin_add_overflow(left.integer(), right.integer(), &sum)) Overflow();
  return sum;
}

Value Subtract(Operand left, Operand right) {
  if (!AreIntegers(left, right)) return left.number() - right.number();
  int64_t difference = 0;
  if (__builtin_sub_overflow(left.integer(), right.integer(), &difference)) Overflow();
  return difference;
}

Value RepeatItems(Operand sequence, int64_t count) {
  const List& once = sequence.items();
  List items;
  while (!once.empty() && count-- > 0) items.insert(items.end(), once.begin(), once.end());
  return {std::move(items), sequence.kind()};
}

Value Multiply(Operand left, Operand right) {
  if (left.Is(Value::kText)) return Repeat(left.text(), right.integer());
  if (left.HasItems()) return RepeatItems(left, right.integer());
  if (right.Is(Value::kText) || right.HasItems()) return Multiply(right, left.integer());
  if (!AreIntegers(left, right)) return left.number() * right.number();
  int64_t product = 0;
  if (__builtin_mul_overflow(left.integer(), right.integer(), &product)) Overflow();
  return product;
}

double Divisor(Operand value) {
  if (value.number() == 0) Fail("division by zero");
  return value.number();
}

Value Divide(Operand left, Operand right) { return left.number() / Divisor(right); }

// The remainder takes the sign of the divisor.
Value Modulo(Operand left, Operand right) {
  if (left.Is(Value::kText)) return FormatPercent(left.text(), right.Is(Value::kTuple) ? right.items() : List{right});
  const double divisor = Divisor(right);
  Value remainder = std::fmod(left.number(), divisor);
  if (AreIntegers(left, right)) remainder = divisor == -1 ? 0 : left.integer() % right.integer();
  return remainder.IsTrue() && (remainder.number() < 0) != (divisor < 0) ? Add(remainder, right) : remainder;
}

Value FloorDivide(Operand left, Operand right) {
  const double divisor = Divisor(right);
  if (!AreIntegers(left, right)) return std::round((left.number() - Modulo(left.number(), right).number()) / divisor);
  if (divisor == -1) return Negate(left);
  const bool rounded_up = left.integer() % right.integer() != 0 && (left.integer() < 0) != (divisor < 0);
  return left.integer() / right.integer() - (rounded_up ? 1 : 0);
}

Value Power(Operand base, Operand exponent) {
  if (!AreIntegers(base, exponent) || exponent.integer() < 0) return std::pow(base.number(), exponent.number());
  if (exponent.integer() == 0) return 1;
  const Value root = Power(base, exponent.integer() / 2);
  return Multiply(Multiply(root, root), exponent.integer() % 2 == 1 ? base : 1);
}

bool Contains(Operand container, Operand item) {
  if (container.Is(Value::kText)) return container.text().Find(item.text().view()) != Text::npos;
  if (container.Is(Value::kDict)) return Find(container.entries(), item) != nullptr;
  return std::ranges::any_of(Iterate(container).items(), [&](Operand other) { return Equal(other, item); });
}

struct Operator {
  std::string_view symbol;
  Value (*apply)(Operand, Operand);
};

constexpr Operator kOperators[] = {
    {"==", [](Operand a, Operand b) -> Value { return Equal(a, b); }},
    {"!=", [](Operand a, Operand b) -> Value { return !Equal(a, b); }},
    {"<", [](Operand a, Operand b) -> Value { return Less(a, b); }},
    {">", [](Operand a, Operand b) -> Value { return Less(b, a); }},
    {"<=", [](Operand a, Operand b) -> Value { return Less(a, b) || Equal(a, b); }},
    {">=", [](Operand a, Operand b) -> Value { return Less(b, a) || Equal(a, b); }},
    {"in", [](Operand a, Operand b) -> Value { return Contains(b, a); }},
    {"not in", [](Operand a, Operand b) -> Value { return !Contains(b, a); }},
    {"+", Add},
    {"-", Subtract},
    {"~", Concatenate},
    {"*", Multiply},
    {"/", Divide},
    {"//", FloorDivide},
    {"%", Modulo},
    {"**", Power},
};

}  // namespace

Value Operate(std::string_view symbol, const Value& left, const Value& right) {
  for (const Operator& candidate : kOperators) {
    if (candidate.symbol == symbol) return candidate.apply(left, right);
  }
  Fail("the operator '", symbol, "' is not supported");
}

Value Negate(const Value& value) { return value.IsIntegral() ? Subtract(0, value) : -value.number(); }

bool Less(const Value& left, const Value& right) {
  Budget::Spend(1);
  if (AreIntegers(left, right)) return left.integer() < right.integer();
  // UTF-8 sorts by code point.
  if (left.Is(Value::kText)) return left.text().view() < right.text().view();
  if (!left.HasItems()) return left.number() < right.number();
  const auto [mine, theirs] = std::ranges::mismatch(left.items(), right.items(), Equal);
  return theirs != right.items().end() && (mine == left.items().end() || Less(*mine, *theirs));
}

// std::list's sort is stable, and stays in bounds even when a NaN key breaks the ordering.
Dict SortedByKey(const Dict& entries, bool reverse) {
  std::list<Entry, Metered<Entry>> sorted(entries.begin(), entries.end());
  sorted.sort([&](const Entry& a, const Entry& b) {
    return !Equal(a.key, b.key) && (reverse ? Less(b.key, a.key) : Less(a.key, b.key));
  });
  return {sorted.begin(), sorted.end()};
}

int64_t Truncate(const Value& number) {
  if (number.IsIntegral()) return number.integer();
  if (!(std::abs(number.number()) < 0x1p63)) Overflow();
  return static_cast<int64_t>(number.number());
}

}  // namespace gemcut::jinja
