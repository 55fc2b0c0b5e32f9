// Follows a text through a grammar. A state is all the places that the text may have reached. States and their
// transitions are made when they are first needed, and then cost one lookup.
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

  State Start() { return Close({{grammar_->start(), kNoFrame}}); }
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

  // A text of plain characters may follow if it has at most PlainRoom of them, or if it may follow the state that
  // WithoutPlainRepeats gives.
  int32_t PlainRoom(State state) const { return states_[state].plain_room; }
  State WithoutPlainRepeats(State state);

  // Making states draws on an allowance of work, which this tops up by one token's share.
  void AllowForToken();
  // Whether that ran out, or a state had too many places to follow. All that was not yet made is then taken as dead.
  bool has_overflowed() const { return allowance_ < 0; }
  // In all. A unit takes a few nanoseconds, and keeps about a byte at most.
  int64_t work() const { return work_; }

  size_t bytes() const { return bytes_; }  // Roughly, of what it has made.
  // Forgets all other states, and gives this one's new number.
  State KeepOnly(State state);

 private:
  static constexpr State kUnknown = -1;
  static constexpr int32_t kNoFrame = -1;

  // A node, inside the repeats of a chain of frames. `rounds` counts those that a repeat has made, or a DFA's steps.
  struct Place {
    NodeId node;
    int32_t frame;
    int32_t rounds = 0;
    auto operator<=>(const Place&) const = default;
  };
  using Key = std::pair<bool, std::vector<Place>>;  // Whether it may end, and the places that wait for a symbol.
  struct Facts {
    const Key* key;
    int32_t plain_room;
    std::vector<Place> unplain;
  };

  struct Frame {
    Place afterwards;  // Where to go on at the end of a body.
    int32_t shape;     // The first frame whose place has the same shape.
  };
  // By shape, with whether each starts a round of a plain repeat.
  using Reached = std::multimap<Place, std::pair<Place, bool>>;

  State Close(const std::vector<Place>& starts);
  bool Reach(Place place, bool is_plain, Reached& reached);
  Place ShapeOf(Place place) const;
  bool Covers(Place a, Place b);
  State Number(Key key, int32_t plain_room, std::vector<Place> unplain);
  int32_t FrameFor(Place afterwards);
  void Spend(size_t work) {
    work_ += static_cast<int64_t>(work);
    allowance_ -= static_cast<int64_t>(work);
  }
  void Keep(size_t bytes) {
    Spend(bytes);
    bytes_ += bytes;
  }

  std::shared_ptr<const Grammar> grammar_;
  std::array<uint8_t, 256> classes_ = {};  // Bytes of one class are alike to every node.
  size_t class_count_ = 0;
  std::vector<Frame> frames_;
  std::map<Place, int32_t> frame_numbers_, shape_numbers_;
  std::vector<Facts> states_;
  std::map<Key, State> numbers_;
  std::map<std::vector<Place>, State> closures_;
  std::vector<State> transitions_;
  int64_t allowance_, work_ = 0;
  size_t bytes_ = 0;
};

}  // namespace gemcut::grammar
