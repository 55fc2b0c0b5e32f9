#include "runtime/text/grammar/automaton.h"

#include <algorithm>
#include <utility>

namespace gemcut::grammar {
namespace {

constexpr size_t kMostNfaStates = 20'000;
constexpr int64_t kWorkPerToken = 2'000'000, kMostWorkSavedUp = 32'000'000;
constexpr size_t kWorkToReach = 32, kEntryBytes = 96;

}  // namespace

Automaton::Automaton(std::shared_ptr<const Grammar> grammar) : grammar_(std::move(grammar)), budget_(kMostWorkSavedUp) {
  std::array<bool, 257> starts_class = {true};
  for (const Node& node : grammar_->nodes()) {
    if (node.kind != Node::kSymbols || node.most >= kFirstToken) continue;
    starts_class[node.least] = starts_class[node.most + 1] = true;
  }
  for (size_t byte = 0; byte < classes_.size(); ++byte) {
    class_count_ += starts_class[byte] ? 1 : 0;
    classes_[byte] = static_cast<uint8_t>(class_count_ - 1);
  }
  Intern({}, 0, {});
}

void Automaton::AllowForToken() {
  if (!has_overflowed()) budget_ = std::min(budget_ + kWorkPerToken, kMostWorkSavedUp);
}

Automaton::State Automaton::Intern(Key key, int32_t plain_room, std::vector<NfaState> non_plain) {
  const auto [found, is_new] = numbers_.try_emplace(std::move(key), static_cast<State>(states_.size()));
  if (is_new) {
    SpendMemory(2 * kEntryBytes + sizeof(NfaState) * (found->first.second.size() + non_plain.size()) +
                sizeof(State) * class_count_);
    states_.push_back({&found->first, plain_room, std::move(non_plain)});
    transitions_.resize(states_.size() * class_count_, kUnknown);
  }
  return found->second;
}

int32_t Automaton::FrameFor(NfaState continuation) {
  const auto [found, is_new] = frame_numbers_.try_emplace(continuation, static_cast<int32_t>(frames_.size()));
  if (is_new) {
    SpendMemory(2 * kEntryBytes);
    frames_.push_back({continuation, shape_numbers_.try_emplace(ShapeOf(continuation), found->second).first->second});
  }
  return found->second;
}

// A shape omits the iteration counts in which one NFA state can subsume another: those of unbounded repeats, where more
// is better, and those past a repeat's minimum, where fewer is better.
Automaton::NfaState Automaton::ShapeOf(NfaState nfa_state) const {
  const Node& node = grammar_->nodes()[nfa_state.node];
  const bool is_free = node.kind == Node::kRepeat && (node.most == kAnyNumber || nfa_state.iterations >= node.least);
  return {nfa_state.node, nfa_state.frame == kNoFrame ? kNoFrame : frames_[nfa_state.frame].shape,
          is_free ? -1 : nfa_state.iterations};
}

// Whether `a` accepts every continuation that `b` accepts. Both must have the same shape.
bool Automaton::Subsumes(NfaState a, NfaState b) {
  for (;; a = frames_[a.frame].continuation, b = frames_[b.frame].continuation) {
    Spend(2);
    if (grammar_->nodes()[a.node].most == kAnyNumber ? a.iterations < b.iterations : a.iterations > b.iterations)
      return false;
    if (a.frame == b.frame) return true;
  }
}

// Adds an NFA state unless another subsumes it. So (\S+\s*){1,200} tracks only the lowest word count, not all 200.
bool Automaton::Reach(NfaState nfa_state, bool is_plain, Reached& reached) {
  if (!grammar_->is_live(nfa_state.node) || has_overflowed()) return false;
  Spend(kWorkToReach);
  const NfaState shape = ShapeOf(nfa_state);
  auto [alike, end] = reached.equal_range(shape);
  while (alike != end) {
    if (Subsumes(alike->second.first, nfa_state)) return false;
    alike = Subsumes(nfa_state, alike->second.first) ? reached.erase(alike) : std::next(alike);
  }
  reached.emplace_hint(end, shape, std::pair(nfa_state, is_plain));
  if (reached.size() > kMostNfaStates) budget_ = -1;
  return true;
}

// Returns the state of all NFA states that `starts` reach without consuming a symbol.
Automaton::State Automaton::EpsilonClosure(const std::vector<NfaState>& starts) {
  Spend(starts.size());
  if (const auto found = closures_.find(starts); found != closures_.end()) return found->second;
  Key key;
  int32_t plain_room = 0;
  Reached reached;
  std::vector<std::pair<NfaState, bool>> pending;
  const auto visit = [&](NfaState nfa_state, bool is_plain) {
    if (Reach(nfa_state, is_plain, reached)) pending.emplace_back(nfa_state, is_plain);
  };
  for (const NfaState& start : starts) visit(start, false);
  while (!pending.empty() && !has_overflowed()) {
    const auto [nfa_state, is_plain] = pending.back();
    pending.pop_back();
    const Node& node = grammar_->nodes()[nfa_state.node];
    if (node.kind == Node::kEither) {
      Spend(node.choices.size());
      for (const NodeId choice : node.choices) visit({choice, nfa_state.frame, nfa_state.iterations}, is_plain);
    } else if (node.kind == Node::kRepeat) {
      if (nfa_state.iterations >= node.least) visit({node.next, nfa_state.frame}, false);
      if (nfa_state.iterations >= node.most) continue;
      // In an unbounded repeat, all counts from the minimum up are equivalent.
      const int32_t iterations =
          node.most == kAnyNumber ? std::min(nfa_state.iterations + 1, node.least) : nfa_state.iterations + 1;
      visit({node.body, FrameFor({nfa_state.node, nfa_state.frame, iterations})}, node.is_plain);
      if (node.is_plain) plain_room = std::max(plain_room, node.most - nfa_state.iterations);
    } else if (node.kind == Node::kStep && nfa_state.iterations < node.most) {
      visit({node.body, FrameFor({node.next, nfa_state.frame, node.most == kAnyNumber ? 0 : nfa_state.iterations + 1})},
            false);
    } else if (node.kind == Node::kFinal) {
      key.first |= nfa_state.frame == kNoFrame;
      if (nfa_state.frame != kNoFrame) visit(frames_[nfa_state.frame].continuation, false);
    }
  }
  if (has_overflowed()) return kDead;
  std::vector<NfaState> non_plain;
  for (const auto& [shape, found] : reached) {
    const auto [nfa_state, is_plain] = found;
    if (grammar_->nodes()[nfa_state.node].kind != Node::kSymbols) continue;
    key.second.push_back(nfa_state);
    if (!is_plain) non_plain.push_back(nfa_state);
  }
  std::ranges::sort(key.second);
  SpendMemory(kEntryBytes + sizeof(NfaState) * starts.size());
  return closures_[starts] = Intern(std::move(key), plain_room, std::move(non_plain));
}

Automaton::State Automaton::After(State state, int32_t symbol) {
  if (has_overflowed()) return kDead;
  const std::vector<NfaState>& nfa_states = states_[state].key->second;
  const std::span<const Node> nodes = grammar_->nodes();
  Spend(nfa_states.size());
  std::vector<NfaState> starts;
  for (const NfaState& nfa_state : nfa_states) {
    const Node& node = nodes[nfa_state.node];
    if (node.least <= symbol && symbol <= node.most) starts.push_back({node.next, nfa_state.frame});
  }
  return starts.empty() ? kDead : EpsilonClosure(starts);
}

std::vector<int32_t> Automaton::TokensAfter(State state) const {
  std::vector<int32_t> ids;
  for (const NfaState& nfa_state : states_[state].key->second) {
    const int32_t symbol = grammar_->nodes()[nfa_state.node].least;
    if (symbol >= kFirstToken) ids.push_back(symbol - kFirstToken);
  }
  return ids;
}

bool Automaton::OpensDistinct(State state, int32_t bracket) const {
  return std::ranges::any_of(states_[state].key->second, [&](const NfaState& nfa_state) {
    const Node& node = grammar_->nodes()[nfa_state.node];
    return node.opens_distinct && node.least == bracket;
  });
}

Automaton::State Automaton::WithoutPlainRepeats(State state) {
  return PlainRoom(state) == 0 ? state : EpsilonClosure(states_[state].non_plain);
}

Automaton::State Automaton::KeepOnly(State state) {
  Key key = *states_[state].key;
  StateInfo info = std::move(states_[state]);
  const std::vector<Frame> frames = std::exchange(frames_, {});
  frame_numbers_.clear();
  shape_numbers_.clear();
  states_.clear();
  numbers_.clear();
  closures_.clear();
  transitions_.clear();
  bytes_ = 0;

  // An inner frame has a higher id than its enclosing frame, so ascending order renumbers the outer one first.
  std::map<int32_t, int32_t> renumbered = {{kNoFrame, kNoFrame}};
  for (const NfaState& nfa_state : key.second) {
    for (int32_t frame = nfa_state.frame; renumbered.try_emplace(frame).second;)
      frame = frames[frame].continuation.frame;
  }
  const auto moved = [&](NfaState nfa_state) {
    return NfaState{nfa_state.node, renumbered.at(nfa_state.frame), nfa_state.iterations};
  };
  for (auto& [before, after] : renumbered) {
    if (before != kNoFrame) after = FrameFor(moved(frames[before].continuation));
  }
  std::ranges::transform(key.second, key.second.begin(), moved);
  std::ranges::transform(info.non_plain, info.non_plain.begin(), moved);
  Intern({}, 0, {});
  return Intern(std::move(key), info.plain_room, std::move(info.non_plain));
}

}  // namespace gemcut::grammar
