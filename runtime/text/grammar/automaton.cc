#include "runtime/text/grammar/automaton.h"

#include <algorithm>
#include <set>

namespace gemcut::grammar {
namespace {

constexpr size_t kMostPlaces = 20'000;

}  // namespace

Automaton::Automaton(std::shared_ptr<const Grammar> grammar) : grammar_(std::move(grammar)) {
  std::array<bool, 257> starts_class = {true};
  for (const Node& node : grammar_->nodes()) {
    if (node.kind != Node::kSymbols || node.most >= kFirstToken) continue;
    starts_class[node.least] = starts_class[node.most + 1] = true;
  }
  for (size_t byte = 0; byte < classes_.size(); ++byte) {
    class_count_ += starts_class[byte] ? 1 : 0;
    classes_[byte] = static_cast<uint8_t>(class_count_ - 1);
  }
  Number({}, 0, {});
}

Automaton::State Automaton::Number(Key key, int32_t plain_room, std::vector<Place> unplain) {
  const auto [found, is_new] = numbers_.try_emplace(std::move(key), static_cast<State>(states_.size()));
  if (is_new) {
    states_.push_back({&found->first, plain_room, std::move(unplain)});
    transitions_.resize(states_.size() * class_count_, kUnknown);
  }
  return found->second;
}

int32_t Automaton::FrameFor(Place afterwards) {
  const auto [found, is_new] = frame_numbers_.try_emplace(afterwards, static_cast<int32_t>(frames_.size()));
  if (is_new) frames_.push_back(afterwards);
  return found->second;
}

// Follows all that takes no symbol.
Automaton::State Automaton::Close(const std::vector<Place>& starts) {
  Key key;
  int32_t plain_room = 0;
  std::vector<Place> unplain;
  std::vector<std::pair<Place, bool>> pending;  // With whether it starts a round of a plain repeat.
  std::set<Place> seen;
  const auto visit = [&](Place place, bool is_plain) {
    if (grammar_->is_live(place.node) && seen.insert(place).second) pending.emplace_back(place, is_plain);
  };
  for (const Place& start : starts) visit(start, false);
  while (!pending.empty()) {
    has_overflowed_ |= seen.size() > kMostPlaces;
    if (has_overflowed_) return kDead;
    const auto [place, is_plain] = pending.back();
    pending.pop_back();
    const Node& node = grammar_->nodes()[place.node];
    if (node.kind == Node::kSymbols) {
      key.second.push_back(place);
      if (!is_plain) unplain.push_back(place);
    } else if (node.kind == Node::kEither) {
      for (const NodeId choice : node.choices) visit({choice, place.frame}, is_plain);
    } else if (node.kind == Node::kRepeat) {
      if (place.rounds >= node.least) visit({node.next, place.frame}, false);
      if (place.rounds >= node.most) continue;
      // Without a limit, all counts from the least on are alike.
      const int32_t rounds = node.most == kAnyNumber ? std::min(place.rounds + 1, node.least) : place.rounds + 1;
      visit({node.body, FrameFor({place.node, place.frame, rounds})}, node.is_plain);
      if (node.is_plain) plain_room = std::max(plain_room, node.most - place.rounds);
    } else if (place.frame == kNoFrame) {
      key.first = true;
    } else {
      visit(frames_[place.frame], false);
    }
  }
  std::ranges::sort(key.second);
  return Number(std::move(key), plain_room, std::move(unplain));
}

Automaton::State Automaton::After(State state, int32_t symbol) {
  std::vector<Place> starts;
  for (const Place& place : states_[state].key->second) {
    const Node& node = grammar_->nodes()[place.node];
    if (node.least <= symbol && symbol <= node.most) starts.push_back({node.next, place.frame});
  }
  return starts.empty() ? kDead : Close(starts);
}

std::vector<int32_t> Automaton::TokensAfter(State state) const {
  std::vector<int32_t> ids;
  for (const Place& place : states_[state].key->second) {
    const int32_t symbol = grammar_->nodes()[place.node].least;
    if (symbol >= kFirstToken) ids.push_back(symbol - kFirstToken);
  }
  return ids;
}

Automaton::State Automaton::WithoutPlainRepeats(State state) {
  return PlainRoom(state) == 0 ? state : Close(states_[state].unplain);
}

Automaton::State Automaton::KeepOnly(State state) {
  Key key = *states_[state].key;
  Facts facts = std::move(states_[state]);
  states_.clear();
  numbers_.clear();
  transitions_.clear();
  Number({}, 0, {});
  return Number(std::move(key), facts.plain_room, std::move(facts.unplain));
}

}  // namespace gemcut::grammar
