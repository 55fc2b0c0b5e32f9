#include "runtime/text/grammar/automaton.h"

#include <algorithm>
#include <utility>

namespace gemcut::grammar {
namespace {

constexpr size_t kMostPlaces = 20'000;
constexpr int64_t kWorkPerToken = 2'000'000, kMostWorkSavedUp = 32'000'000;
constexpr size_t kWorkToReach = 32, kEntryBytes = 96;

}  // namespace

Automaton::Automaton(std::shared_ptr<const Grammar> grammar)
    : grammar_(std::move(grammar)), allowance_(kMostWorkSavedUp) {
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

void Automaton::AllowForToken() {
  if (!has_overflowed()) allowance_ = std::min(allowance_ + kWorkPerToken, kMostWorkSavedUp);
}

Automaton::State Automaton::Number(Key key, int32_t plain_room, std::vector<Place> unplain) {
  const auto [found, is_new] = numbers_.try_emplace(std::move(key), static_cast<State>(states_.size()));
  if (is_new) {
    Keep(2 * kEntryBytes + sizeof(Place) * (found->first.second.size() + unplain.size()) +
         sizeof(State) * class_count_);
    states_.push_back({&found->first, plain_room, std::move(unplain)});
    transitions_.resize(states_.size() * class_count_, kUnknown);
  }
  return found->second;
}

int32_t Automaton::FrameFor(Place afterwards) {
  const auto [found, is_new] = frame_numbers_.try_emplace(afterwards, static_cast<int32_t>(frames_.size()));
  if (is_new) {
    Keep(2 * kEntryBytes);
    frames_.push_back({afterwards, shape_numbers_.try_emplace(ShapeOf(afterwards), found->second).first->second});
  }
  return found->second;
}

// Places of one shape differ only in rounds of which more, or fewer, can do no harm.
Automaton::Place Automaton::ShapeOf(Place place) const {
  const Node& node = grammar_->nodes()[place.node];
  const bool is_free = node.kind == Node::kRepeat && (node.most == kAnyNumber || place.rounds >= node.least);
  return {place.node, place.frame == kNoFrame ? kNoFrame : frames_[place.frame].shape, is_free ? -1 : place.rounds};
}

// Of two places of one shape, whether all that may follow `b` may follow `a`.
bool Automaton::Covers(Place a, Place b) {
  for (;; a = frames_[a.frame].afterwards, b = frames_[b.frame].afterwards) {
    Spend(2);
    if (grammar_->nodes()[a.node].most == kAnyNumber ? a.rounds < b.rounds : a.rounds > b.rounds) return false;
    if (a.frame == b.frame) return true;
  }
}

// Keeps only places that no other covers: under (\S+\s*){1,200} a text has one count of words, its least, and not 200.
bool Automaton::Reach(Place place, bool is_plain, Reached& reached) {
  if (!grammar_->is_live(place.node) || has_overflowed()) return false;
  Spend(kWorkToReach);
  const Place shape = ShapeOf(place);
  auto [alike, end] = reached.equal_range(shape);
  while (alike != end) {
    if (Covers(alike->second.first, place)) return false;
    alike = Covers(place, alike->second.first) ? reached.erase(alike) : std::next(alike);
  }
  reached.emplace_hint(end, shape, std::pair(place, is_plain));
  if (reached.size() > kMostPlaces) allowance_ = -1;
  return true;
}

// Follows all that takes no symbol.
Automaton::State Automaton::Close(const std::vector<Place>& starts) {
  Spend(starts.size());
  if (const auto found = closures_.find(starts); found != closures_.end()) return found->second;
  Key key;
  int32_t plain_room = 0;
  Reached reached;
  std::vector<std::pair<Place, bool>> pending;
  const auto visit = [&](Place place, bool is_plain) {
    if (Reach(place, is_plain, reached)) pending.emplace_back(place, is_plain);
  };
  for (const Place& start : starts) visit(start, false);
  while (!pending.empty() && !has_overflowed()) {
    const auto [place, is_plain] = pending.back();
    pending.pop_back();
    const Node& node = grammar_->nodes()[place.node];
    if (node.kind == Node::kEither) {
      Spend(node.choices.size());
      for (const NodeId choice : node.choices) visit({choice, place.frame, place.rounds}, is_plain);
    } else if (node.kind == Node::kRepeat) {
      if (place.rounds >= node.least) visit({node.next, place.frame}, false);
      if (place.rounds >= node.most) continue;
      // Without a limit, all counts from the least on are alike.
      const int32_t rounds = node.most == kAnyNumber ? std::min(place.rounds + 1, node.least) : place.rounds + 1;
      visit({node.body, FrameFor({place.node, place.frame, rounds})}, node.is_plain);
      if (node.is_plain) plain_room = std::max(plain_room, node.most - place.rounds);
    } else if (node.kind == Node::kStep && place.rounds < node.most) {
      visit({node.body, FrameFor({node.next, place.frame, node.most == kAnyNumber ? 0 : place.rounds + 1})}, false);
    } else if (node.kind == Node::kFinal) {
      key.first |= place.frame == kNoFrame;
      if (place.frame != kNoFrame) visit(frames_[place.frame].afterwards, false);
    }
  }
  if (has_overflowed()) return kDead;
  std::vector<Place> unplain;
  for (const auto& [shape, found] : reached) {
    const auto [place, is_plain] = found;
    if (grammar_->nodes()[place.node].kind != Node::kSymbols) continue;
    key.second.push_back(place);
    if (!is_plain) unplain.push_back(place);
  }
  std::ranges::sort(key.second);
  Keep(kEntryBytes + sizeof(Place) * starts.size());
  return closures_[starts] = Number(std::move(key), plain_room, std::move(unplain));
}

Automaton::State Automaton::After(State state, int32_t symbol) {
  if (has_overflowed()) return kDead;
  const std::vector<Place>& places = states_[state].key->second;
  const std::span<const Node> nodes = grammar_->nodes();
  Spend(places.size());
  std::vector<Place> starts;
  for (const Place& place : places) {
    const Node& node = nodes[place.node];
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
  const std::vector<Frame> frames = std::exchange(frames_, {});
  frame_numbers_.clear();
  shape_numbers_.clear();
  states_.clear();
  numbers_.clear();
  closures_.clear();
  transitions_.clear();
  bytes_ = 0;

  // A frame's number is higher than that of the one around it.
  std::map<int32_t, int32_t> renumbered = {{kNoFrame, kNoFrame}};
  for (const Place& place : key.second) {
    for (int32_t frame = place.frame; renumbered.try_emplace(frame).second;) frame = frames[frame].afterwards.frame;
  }
  const auto moved = [&](Place place) { return Place{place.node, renumbered.at(place.frame), place.rounds}; };
  for (auto& [before, after] : renumbered) {
    if (before != kNoFrame) after = FrameFor(moved(frames[before].afterwards));
  }
  std::ranges::transform(key.second, key.second.begin(), moved);
  std::ranges::transform(facts.unplain, facts.unplain.begin(), moved);
  Number({}, 0, {});
  return Number(std::move(key), facts.plain_room, std::move(facts.unplain));
}

}  // namespace gemcut::grammar
