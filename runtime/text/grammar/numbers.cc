#include "runtime/text/grammar/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <numeric>

namespace gemcut::grammar {
namespace {

constexpr int kIntegerDigits = 18;
constexpr int kFractionDigits = 12;
constexpr int kExactDigits = 15;  // A double keeps this many.
constexpr size_t kWorkOfDigit = 100;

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
  // It matches only the multiples of `step`.
  Digits(Grammar& grammar, int decimals, Units step, absl::FunctionRef<void(size_t)> spend)
      : grammar_(grammar), decimals_(decimals), step_(step), spend_(spend) {}

  // Numbers within the bounds, whose magnitude is below `limit`.
  NodeId Within(const std::vector<Bound>& bounds, Units limit) {
    Units high = limit - 1, low = -high;
    for (const Bound& bound : bounds) {
      if (bound.is_upper) high = std::min(high, UnitsOf(bound, decimals_));
      if (!bound.is_upper) low = std::max(low, UnitsOf(bound, decimals_));
    }
    const NodeId negative = grammar_.Text("-", Magnitudes(std::max<Units>(-high, 1), -low));
    return grammar_.Either({negative, Magnitudes(std::max<Units>(low, 0), high)});
  }

 private:
  // Numbers from `low` to `high`, without a sign or leading zeros.
  NodeId Magnitudes(Units low, Units high) {
    std::vector<NodeId> lengths;
    for (int digits = decimals_ + 1; digits <= decimals_ + kIntegerDigits; ++digits) {
      const Units first = digits == decimals_ + 1 ? 0 : PowerOfTen(digits - 1);
      lengths.push_back(Last(digits, std::max(low, first), std::min(high, PowerOfTen(digits) - 1), 0));
    }
    return grammar_.Either(lengths);
  }

  // Matches the last `count` digits, with a value from `low` to `high`. The digits before them leave `remainder` when
  // divided by the step. Trailing zeros are optional.
  NodeId Last(int count, Units low, Units high, Units remainder) {
    if (low + (step_ - (remainder + low) % step_) % step_ > high) return kNothing;
    if (count == 0) return kEnd;
    const auto key = std::tuple(count, low, high, remainder);
    if (const auto found = made_.find(key); found != made_.end()) return found->second;
    spend_(kWorkOfDigit);
    const Units unit = PowerOfTen(count - 1);
    std::vector<NodeId> digits;
    for (auto digit = static_cast<int>(low / unit); digit <= high / unit; ++digit) {
      const NodeId rest = Last(count - 1, std::max<Units>(low - digit * unit, 0),
                               std::min(high - digit * unit, unit - 1), (remainder + digit * unit) % step_);
      if (rest != kNothing) digits.push_back(grammar_.Symbols('0' + digit, '0' + digit, rest));
    }
    NodeId node = grammar_.Either(digits);
    if (count == decimals_) node = grammar_.Text(".", node);
    if (count <= decimals_ && low == 0 && remainder == 0) node = grammar_.Either({node, kEnd});
    return made_[key] = node;
  }

  Grammar& grammar_;
  int decimals_;
  Units step_;
  absl::FunctionRef<void(size_t)> spend_;
  std::map<std::tuple<int, Units, Units, Units>, NodeId> made_;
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
  const auto ignore = [](size_t /*work*/) {};
  return Digits(grammar, decimals, 1, ignore).Within(bounds, PowerOfTen(kIntegerDigits + decimals));
}

std::optional<NodeId> MultiplesWithin(Grammar& grammar, bool is_integer, const OrderedJson& step,
                                      const std::vector<Bound>& bounds, absl::FunctionRef<void(size_t)> spend) {
  const auto is_exact = [&](int decimals) {
    return UnitsOf({step, /*is_upper=*/true, false}, decimals) == UnitsOf({step, /*is_upper=*/false, false}, decimals);
  };
  int decimals = 0;
  while (decimals <= kFractionDigits && !is_exact(decimals)) ++decimals;
  Units units = UnitsOf({step, /*is_upper=*/true, false}, decimals);
  if (decimals > kFractionDigits || units <= 0 || units > INT64_MAX) return std::nullopt;
  if (is_integer)
    units /= std::gcd(static_cast<int64_t>(units), static_cast<int64_t>(PowerOfTen(std::exchange(decimals, 0))));
  return Digits(grammar, decimals, units, spend).Within(bounds, PowerOfTen(is_integer ? kIntegerDigits : kExactDigits));
}

}  // namespace gemcut::grammar
