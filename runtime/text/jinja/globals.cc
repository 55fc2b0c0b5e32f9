// The global functions. The evaluator implements `namespace`, because it owns the namespaces.
#include <string>

#include "runtime/platform/local_time.h"
#include "runtime/text/jinja/access.h"
#include "runtime/text/jinja/builtins.h"
#include "runtime/text/jinja/print.h"

namespace gemcut::jinja {
namespace {

Value Range(Self, Args args) {
  const auto [first, second, third] = args.Bind("start", "stop", "step");
  const int64_t start = second.IsAbsent() ? 0 : first.integer();
  const int64_t stop = (second.IsAbsent() ? first : second).integer();
  const int64_t step = IntegerOr(third, 1);
  if (step == 0) Fail("a range's step is zero");
  List numbers;
  for (int64_t number = start; step > 0 ? number < stop : number > stop;) {
    if (numbers.size() == kMaxRangeItems) {
      Fail("a range is longer than the limit of ", std::to_string(kMaxRangeItems), " items");
    }
    numbers.emplace_back(number);
    if (__builtin_add_overflow(number, step, &number)) break;
  }
  return numbers;
}

Value RaiseException(Self, Args args) {
  throw Error{.cause = Cause({ToText(args.Bind("message")[0]).view()}), .refusal = true};
}

Value FormatNow(Self, Args args) {
  const auto [format] = args.Bind("format");
  const Text& pattern = format.text();
  const auto now = FormatLocalTime(pattern.view());
  if (!now) Fail("strftime_now() gives more than the limit of ", std::to_string(kMaxLocalTimeBytes), " bytes");
  Budget::Spend(100 + pattern.size() + now->size());
  return Text(*now, pattern.origins().find_first_not_of(kTrusted) == Text::npos ? kTrusted : kUntrusted);
}

constexpr NamedBuiltin kGlobals[] = {
    {"dict", [](Self, Args args) -> Value { return MakeDict(args); }},
    {"raise_exception", RaiseException},
    {"range", Range},
    {"strftime_now", FormatNow},
};

}  // namespace

Builtin FindGlobal(std::string_view name) { return FindIn(kGlobals, name); }

Dict MakeDict(Args args) {
  if (args.positional.size() > 1) Fail("a dict is made from one value and from keywords");
  Dict dict;
  for (const Value& source : args.positional) {
    const Value pairs = source.Is(Value::kDict) ? Pairs(source.entries()) : Iterate(source);
    for (const Value& pair : pairs.items()) {
      if (pair.items().size() != 2) Fail("a dict is made from pairs");
      Put(dict, pair.items()[0], pair.items()[1]);
    }
  }
  for (const auto& [key, value] : args.keywords) Put(dict, key, value);
  return dict;
}

}  // namespace gemcut::jinja
