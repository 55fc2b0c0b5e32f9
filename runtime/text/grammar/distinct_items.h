// Keeps the items of a set, and the keys of a map, from repeating. No grammar can, so this follows the text beside it.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "runtime/text/grammar/token_index.h"

namespace gemcut::grammar {

class DistinctItems {
 public:
  // Notes a token of the reply. `state` is the automaton's before it.
  void Accept(Automaton& automaton, Automaton::State state, const TokenIndex& tokens, int32_t token);

  // Takes out each token that repeats an item, or that leaves no way on but to repeat one.
  void Filter(Automaton& automaton, Automaton::State state, const TokenIndex& tokens, TokenSet& allowed) const;

 private:
  // An open set or map. A copy shares `earlier`, so that trying a token does not copy all the items so far.
  struct Level {
    int depth;
    bool is_map;
    bool is_in_item = true;  // A map's item is its key.
    std::string item = {};   // Without white space.
    // Each item as it was written, and in its canonical form.
    std::shared_ptr<std::set<std::string>> earlier = std::make_shared<std::set<std::string>>();
    std::vector<std::string> in_this_token = {};

    bool EndItem();
    bool MayRepeat() const;
  };
  enum class Place : uint8_t { kOutside, kInString, kAfterBackslash, kInQuoteTokens };

  // These return false if the grammar forbids the symbol, or it ends an item that is a repeat.
  bool Step(Automaton& automaton, Automaton::State& state, int32_t symbol);
  bool StepOverToken(Automaton& automaton, Automaton::State& state, const TokenIndex& tokens, int32_t token);
  bool StepOutsideString(char byte, bool opens_level);

  void Append(char byte);
  bool MayRepeat() const;
  bool HasWayOn(Automaton& automaton, Automaton::State state, int depth, int64_t& steps_left) const;

  std::vector<Level> levels_;
  int depth_ = 0;  // Of brackets, from the outermost level.
  Place place_ = Place::kOutside;
};

}  // namespace gemcut::grammar
