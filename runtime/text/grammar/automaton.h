// Matches a text against a grammar with a lazily built DFA. Each state is a set of NFA states. States and transitions
// are built on first use, and then cost one lookup.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "runtime/text/grammar/grammar.h"

namespace gemcut::grammar {

class Automaton {
 public:
  using State = int32_t;
  static constexpr State kDead = 0;

  explicit Automaton(std::shared_ptr<const Grammar> grammar);

  State Start() { return EpsilonClosure({{grammar_->start(), kNoFrame}}); }
  State AfterByte(State state, uint8_t byte) {
    const size_t at = static_cast<size_t>(state) * class_count_ + classes_[byte];
    if (transitions_[at] == kUnknown) {
      const State next = After(state, byte);
      transitions_[at] = next;
    }
    return transitions_[at];
  }
  State After(State state, int32_t symbol);

  bool may_end(State state) const { return states_[state].key->first; }
  bool may_go_on(State state) const { return !states_[state].key->second.empty(); }
  std::vector<int32_t> TokensAfter(State state) const;
  bool OpensDistinct(State state, int32_t bracket) const;

  // A string of plain characters is allowed if it is at most PlainRoom long, or if the state that WithoutPlainRepeats
  // returns allows it.
  int32_t PlainRoom(State state) const { return states_[state].plain_room; }
  State WithoutPlainRepeats(State state);

  // Building states spends a work budget. This adds one token's share to the budget.
  void AllowForToken();
  // Whether the budget ran out, or a state grew too large. Every transition not yet built is then dead.
  bool has_overflowed() const { return budget_ < 0; }
  // The total work so far. A unit takes a few nanoseconds, and allocates at most about a byte.
  int64_t work() const { return work_; }

  size_t bytes() const { return bytes_; }  // The approximate memory of the states built so far.
  // Discards all other states, and returns this one's new id.
  State KeepOnly(State state);

 private:
  static constexpr State kUnknown = -1;
  static constexpr int32_t kNoFrame = -1;

  // A node, with the stack of repeats that enclose it. `iterations` counts a repeat's iterations, or a DFA's steps.
  struct NfaState {
    NodeId node;
    int32_t frame;
    int32_t iterations = 0;
    auto operator<=>(const NfaState&) const = default;
  };
  using Key = std::pair<bool, std::vector<NfaState>>;  // Whether it accepts, and its members that consume a symbol.
  struct StateInfo {
    const Key* key;
    int32_t plain_room;
    std::vector<NfaState> non_plain;
  };

  struct Frame {
    NfaState continuation;  // Where matching continues at the end of a body.
    int32_t shape;          // The first frame whose continuation has the same shape.
  };
  // Keyed by shape. The flag says whether the NFA state starts an iteration of a plain repeat.
  using Reached = std::multimap<NfaState, std::pair<NfaState, bool>>;

  State EpsilonClosure(const std::vector<NfaState>& starts);
  bool Reach(NfaState nfa_state, bool is_plain, Reached& reached);
  NfaState ShapeOf(NfaState nfa_state) const;
  bool Subsumes(NfaState a, NfaState b);
  State Intern(Key key, int32_t plain_room, std::vector<NfaState> non_plain);
  int32_t FrameFor(NfaState continuation);
  void Spend(size_t work) {
    work_ += static_cast<int64_t>(work);
    budget_ -= static_cast<int64_t>(work);
  }
  void SpendMemory(size_t bytes) {
    Spend(bytes);
    bytes_ += bytes;
  }

  std::shared_ptr<const Grammar> grammar_;
  std::array<uint8_t, 256> classes_ = {};  // Byte equivalence classes: no node tells their members apart.
  size_t class_count_ = 0;
  std::vector<Frame> frames_;
  std::map<NfaState, int32_t> frame_numbers_, shape_numbers_;
  std::vector<StateInfo> states_;
  std::map<Key, State> numbers_;
  std::map<std::vector<NfaState>, State> closures_;
  std::vector<State> transitions_;
  int64_t budget_, work_ = 0;
  size_t bytes_ = 0;
};

}  // namespace gemcut::grammar
