#include "runtime/text/grammar/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

namespace gemcut::grammar {
namespace {

constexpr int kIntegerDigits = 18;
constexpr int kFractionDigits = 12;

// A fixed-point number, in units of the last allowed digit.
using Units = __int128;

Units PowerOfTen(int exponent) { return exponent == 0 ? 1 : 10 * PowerOfTen(exponent - 1); }

// Returns the extreme value that the bound allows. It parses the bound's shortest decimal form, so that 0.1 is exact.
Units UnitsOf(const Bound& bound, int decimals) {
  std::string text = bound.number.dump();
  if (bound.number.is_number_float()) {
    std::array<char, 400> digits;
    const double value = std::clamp(bound.number.get<double>(), -1e19, 1e19);
    text.assign(digits.data(), std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr);
  }
  const bool is_negative = text.starts_with('-');
  const size_t point = std::min(text.find('.'), text.size());
  Units units = 0;
  for (size_t i = is_negative ? 1 : 0; i <= point + decimals; ++i) {
    if (i != point) units = 10 * units + (i < text.size() ? text[i] - '0' : 0);
  }
  const bool is_exact = text.find_first_not_of('0', point + decimals + 1) == std::string::npos;
  const bool cutting_helped = !is_exact && bound.is_upper != is_negative;
  const int step = cutting_helped || (is_exact && !bound.is_exclusive) ? 0 : bound.is_upper ? -1 : 1;
  return (is_negative ? -units : units) + step;
}

class Digits {
 public:
  Digits(Grammar& grammar, int decimals) : grammar_(grammar), decimals_(decimals) {}

  // Numbers from `low` to `high`, without a sign or leading zeros.
  NodeId Magnitudes(Units low, Units high) {
    std::vector<NodeId> lengths;
    for (int digits = decimals_ + 1; digits <= decimals_ + kIntegerDigits; ++digits) {
      const Units first = digits == decimals_ + 1 ? 0 : PowerOfTen(digits - 1);
      lengths.push_back(Last(digits, std::max(low, first), std::min(high, PowerOfTen(digits) - 1)));
    }
    return grammar_.Either(lengths);
  }

 private:
  // Matches the last `count` digits, with a value from `low` to `high`. Trailing zeros are optional.
  NodeId Last(int count, Units low, Units high) {
    if (low > high) return kNothing;
    if (count == 0) return kEnd;
    const auto key = std::tuple(count, low, high);
    if (const auto found = made_.find(key); found != made_.end()) return found->second;
    const Units unit = PowerOfTen(count - 1);
    std::vector<NodeId> digits;
    for (auto digit = static_cast<int>(low / unit); digit <= high / unit; ++digit) {
      const NodeId rest =
          Last(count - 1, std::max<Units>(low - digit * unit, 0), std::min(high - digit * unit, unit - 1));
      digits.push_back(grammar_.Symbols('0' + digit, '0' + digit, rest));
    }
    NodeId node = grammar_.Either(digits);
    if (count == decimals_) node = grammar_.Text(".", node);
    if (count <= decimals_ && low == 0) node = grammar_.Either({node, kEnd});
    return made_[key] = node;
  }

  Grammar& grammar_;
  int decimals_;
  std::map<std::tuple<int, Units, Units>, NodeId> made_;
};

NodeId AnyNumber(Grammar& g, bool is_integer) {
  const NodeId digit = g.Symbols('0', '9', kEnd);
  NodeId rest = kEnd;
  if (!is_integer) {
    const NodeId power = g.Repeat(digit, 1, 2, kEnd);
    const NodeId signed_power = g.Either({power, g.Text("-", power), g.Text("+", power)});
    const NodeId exponent = g.Either({kEnd, g.Text("e", signed_power), g.Text("E", signed_power)});
    rest = g.Either({exponent, g.Text(".", g.Repeat(digit, 1, kIntegerDigits, exponent))});
  }
  const NodeId whole = g.Either({g.Text("0", rest), g.Symbols('1', '9', g.Repeat(digit, 0, kIntegerDigits - 1, rest))});
  return g.Either({whole, g.Text("-", whole)});
}

}  // namespace

NodeId NumberWithin(Grammar& grammar, bool is_integer, const std::vector<Bound>& bounds) {
  if (bounds.empty()) return AnyNumber(grammar, is_integer);
  const int decimals = is_integer ? 0 : kFractionDigits;
  Units high = PowerOfTen(kIntegerDigits + decimals), low = -high;
  for (const Bound& bound : bounds) {
    if (bound.is_upper) high = std::min(high, UnitsOf(bound, decimals));
    if (!bound.is_upper) low = std::max(low, UnitsOf(bound, decimals));
  }
  Digits digits(grammar, decimals);
  const NodeId negative = grammar.Text("-", digits.Magnitudes(std::max<Units>(-high, 1), -low));
  return grammar.Either({negative, digits.Magnitudes(std::max<Units>(low, 0), high)});
}

}  // namespace gemcut::grammar
