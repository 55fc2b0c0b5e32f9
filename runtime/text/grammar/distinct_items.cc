#include "runtime/text/grammar/distinct_items.h"

#include <algorithm>
#include <cmath>

#include "runtime/text/json/json_text.h"

namespace gemcut::grammar {
namespace {

// Past these, the search for a way on assumes one. A repeat is still refused when it is complete.
constexpr int64_t kMostSearchSteps = 200'000;
constexpr int kDeepestSearch = 256;

bool IsBlank(int32_t symbol) { return symbol == ' ' || symbol == '\t' || symbol == '\n'; }

// Equal values give equal texts, whatever their escapes, their order of members and their form of numbers.
std::string CanonicalText(const OrderedJson& value) {
  if (value.is_number_float() && std::abs(value.get<double>()) < 1e18) {
    const auto whole = static_cast<int64_t>(value.get<double>());
    if (value == whole) return Cat(whole);
  }
  if (!value.is_structured()) return JsonText(value);
  std::vector<std::string> parts;
  for (auto item = value.begin(); item != value.end(); ++item)
    parts.push_back(Cat(value.is_object() ? JsonText(item.key()) + ":" : "", CanonicalText(*item), ","));
  if (value.is_object()) std::ranges::sort(parts);
  std::string text = value.is_object() ? "{" : "[";
  for (const std::string& part : parts) text += part;
  return text + (value.is_object() ? "}" : "]");
}

}  // namespace

// Gemma 4's notation is not JSON, and has no escapes.
bool DistinctItems::Level::EndItem() {
  is_in_item = false;
  if (item.empty()) return true;
  const absl::StatusOr<OrderedJson> value = ParseJsonText(item, "");
  std::string canonical = value.ok() ? CanonicalText(*value) : item;
  if (earlier->contains(canonical) || std::ranges::count(in_this_token, canonical) > 0) return false;
  in_this_token.push_back(std::move(canonical));
  in_this_token.push_back(std::exchange(item, {}));
  return true;
}

// A value has many spellings. So a number may be a repeat however it begins, and so may any item that could be
// complete.
bool DistinctItems::Level::MayRepeat() const {
  if (!is_in_item || (earlier->empty() && in_this_token.empty())) return false;
  if (!is_map && item.find_first_of("-0123456789") == 0) return true;
  if (item.size() > 1 && (item.back() == '"' || item.back() == ']' || item.back() == '}')) return true;
  const auto begins = [&](const std::string& other) { return other.starts_with(item); };
  const auto next = earlier->lower_bound(item);
  return (next != earlier->end() && begins(*next)) || std::ranges::any_of(in_this_token, begins);
}

bool DistinctItems::MayRepeat() const { return std::ranges::any_of(levels_, &Level::MayRepeat); }

void DistinctItems::Append(char byte) {
  for (Level& level : levels_) {
    if (level.is_in_item) level.item += byte;
  }
}

bool DistinctItems::Step(Automaton& automaton, Automaton::State& state, int32_t symbol) {
  const auto byte = static_cast<char>(symbol);
  const bool is_token = symbol >= kFirstToken, is_outside = place_ == Place::kOutside;
  const bool opens_level =
      !is_token && is_outside && (byte == '[' || byte == '{') && automaton.OpensDistinct(state, symbol);
  state = is_token ? automaton.After(state, symbol) : automaton.AfterByte(state, static_cast<uint8_t>(symbol));
  if (state == Automaton::kDead) return false;
  if (levels_.empty() && !opens_level) return true;
  if (!is_token && is_outside) return StepOutsideString(byte, opens_level);
  Append(is_token ? '\xFF' : byte);
  if (is_token) {
    place_ = is_outside ? Place::kInQuoteTokens : Place::kOutside;  // Inside a value, the only token is a quote.
  } else if (place_ == Place::kAfterBackslash) {
    place_ = Place::kInString;
  } else if (place_ == Place::kInString && (byte == '"' || byte == '\\')) {
    place_ = byte == '"' ? Place::kOutside : Place::kAfterBackslash;
  }
  return true;
}

bool DistinctItems::StepOutsideString(char byte, bool opens_level) {
  if (IsBlank(byte)) return true;
  const bool closes = byte == ']' || byte == '}';
  Level* own = !levels_.empty() && levels_.back().depth == depth_ ? &levels_.back() : nullptr;
  const bool ends_item = own != nullptr && own->is_in_item && (own->is_map ? byte == ':' : byte == ',' || closes);
  if (ends_item && !own->EndItem()) return false;
  Append(byte);
  if (own != nullptr && byte == ',') own->is_in_item = true;
  if (own != nullptr && closes) levels_.pop_back();
  depth_ += byte == '[' || byte == '{' ? 1 : closes ? -1 : 0;
  if (opens_level) levels_.push_back({.depth = depth_, .is_map = byte == '{'});
  if (byte == '"') place_ = Place::kInString;
  return true;
}

bool DistinctItems::StepOverToken(Automaton& automaton, Automaton::State& state, const TokenIndex& tokens,
                                  int32_t token) {
  const std::string_view text = tokens.text(token);
  if (text.empty()) return Step(automaton, state, kFirstToken + token);
  return std::ranges::all_of(text, [&](uint8_t byte) { return Step(automaton, state, byte); });
}

// Whether some text leads to where no item can be a repeat. White space is never needed, and closing is tried first.
bool DistinctItems::HasWayOn(Automaton& automaton, Automaton::State state, int depth, int64_t& steps_left) const {
  if (!MayRepeat() || depth == kDeepestSearch) return true;
  const auto leads_on = [&](int32_t symbol) {
    if (symbol < kFirstToken && automaton.AfterByte(state, static_cast<uint8_t>(symbol)) == Automaton::kDead)
      return false;
    if (--steps_left < 0) return true;
    DistinctItems next = *this;
    Automaton::State after = state;
    return next.Step(automaton, after, symbol) && next.HasWayOn(automaton, after, depth + 1, steps_left);
  };
  if (leads_on(']') || leads_on('}')) return true;
  for (int32_t byte = ' '; byte < kFirstToken; ++byte) {
    if (byte != ']' && byte != '}' && (place_ != Place::kOutside || !IsBlank(byte)) && leads_on(byte)) return true;
  }
  return std::ranges::any_of(automaton.TokensAfter(state), [&](int32_t id) { return leads_on(kFirstToken + id); });
}

void DistinctItems::Accept(Automaton& automaton, Automaton::State state, const TokenIndex& tokens, int32_t token) {
  StepOverToken(automaton, state, tokens, token);
  for (Level& level : levels_) {
    for (std::string& item : std::exchange(level.in_this_token, {})) level.earlier->insert(std::move(item));
  }
}

// Few tokens need trying: those that can end an item or begin another, and those that spell on an earlier one.
void DistinctItems::Filter(Automaton& automaton, Automaton::State state, const TokenIndex& tokens,
                           TokenSet& allowed) const {
  int64_t steps_left = kMostSearchSteps;
  const auto check = [&](int32_t token) {
    if (token < 0 || token >= tokens.size() || !Contains(allowed, token)) return;
    DistinctItems next = *this;
    Automaton::State after = state;
    if (!next.StepOverToken(automaton, after, tokens, token) || !next.HasWayOn(automaton, after, 0, steps_left))
      Erase(allowed, token);
  };
  std::ranges::for_each(automaton.TokensAfter(state), check);
  const bool is_in_string = place_ == Place::kInString || place_ == Place::kInQuoteTokens;
  std::ranges::for_each(is_in_string && !MayRepeat() ? tokens.with_quote() : tokens.with_punctuation(), check);
  if (!MayRepeat()) return;
  std::vector<std::pair<DistinctItems, Automaton::State>> path = {{*this, state}};
  tokens.Descend([&](size_t depth, uint8_t byte, int32_t token) {
    path.resize(depth + 1);
    if (automaton.AfterByte(path.back().second, byte) == Automaton::kDead) return false;
    auto [next, after] = path.back();
    if (!next.Step(automaton, after, byte) || !next.MayRepeat()) return false;
    check(token);
    path.emplace_back(std::move(next), after);
    return true;
  });
}

}  // namespace gemcut::grammar
