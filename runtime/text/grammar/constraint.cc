#include "runtime/text/grammar/constraint.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace gemcut::grammar {
namespace {

// These two bound a long reply's memory to a few megabytes.
constexpr size_t kMostMasks = 64;
constexpr size_t kMostStateBytes = size_t{8} << 20;

}  // namespace

Constraint::Constraint(const Rules& rules, std::vector<int32_t> stop_ids)
    : tokens_(rules.tokens), stop_ids_(std::move(stop_ids)), automaton_(rules.grammar), state_(automaton_.Start()) {
  std::erase_if(stop_ids_, [&](int32_t id) { return id < 0 || id >= tokens_->size(); });
  if (rules.grammar->has_distinct()) distinct_.emplace();
}

absl::Status Constraint::Mask(std::span<float> logits) {
  const auto [found, is_new] = masks_.try_emplace(state_);
  if (is_new) found->second = tokens_->Allowed(automaton_, state_);
  TokenSet allowed = found->second;
  if (distinct_) distinct_->Filter(automaton_, state_, *tokens_, allowed);
  if (automaton_.may_end(state_)) {
    for (const int32_t id : stop_ids_) Insert(allowed, id);
  }
  if (automaton_.has_overflowed()) {
    return Invalid(
        "the schema can read the reply in too many ways at once; give it fewer alternatives that overlap, or patterns "
        "with fewer counts inside counts");
  }
  const auto is_empty = [](const TokenSet& set) {
    return std::ranges::all_of(set, [](uint64_t word) { return word == 0; });
  };
  if (is_empty(allowed) && !is_empty(found->second)) {
    return Invalid(
        "a set or a map of the schema has no distinct value left; lower its minItems or minProperties, or drop "
        "uniqueItems");
  }
  if (is_empty(allowed)) {
    return Invalid("the model has no token for what the schema asks for next; use a schema that it can spell");
  }
  for (size_t word = 0; word < allowed.size(); ++word) {
    const std::span some = logits.subspan(64 * word, std::min<size_t>(64, logits.size() - 64 * word));
    if (allowed[word] == 0) {
      std::ranges::fill(some, -INFINITY);
      continue;
    }
    for (uint64_t banned = ~allowed[word]; banned != 0; banned &= banned - 1) {
      if (const size_t bit = std::countr_zero(banned); bit < some.size()) some[bit] = -INFINITY;
    }
  }
  return absl::OkStatus();
}

void Constraint::Accept(int32_t token) {
  automaton_.AllowForToken();
  if (distinct_) distinct_->Accept(automaton_, state_, *tokens_, token);
  const std::string_view text = tokens_->text(token);
  if (text.empty()) state_ = automaton_.After(state_, kFirstToken + token);
  for (const char byte : text) state_ = automaton_.AfterByte(state_, static_cast<uint8_t>(byte));
  if (masks_.size() < kMostMasks && automaton_.bytes() < kMostStateBytes) return;
  masks_.clear();
  if (automaton_.bytes() >= kMostStateBytes) state_ = automaton_.KeepOnly(state_);
}

}  // namespace gemcut::grammar
