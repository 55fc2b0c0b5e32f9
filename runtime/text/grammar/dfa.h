// A DFA for the intersection of regular expressions, with their lookaheads and anchors. It is built eagerly, because
// only the complete DFA shows which prefixes can still be completed.
#pragma once

#include "absl/functional/function_ref.h"
#include "runtime/text/grammar/regex.h"

namespace gemcut::grammar {

struct Dfa {
  struct Edge {
    int32_t codes, to;  // Indices of `code_sets` and `states`.
  };
  struct State {
    int32_t distance = kAnyNumber;  // The fewest characters to an accepting state, if one is reachable.
    std::vector<Edge> edges = {};
  };
  std::vector<CodeSet> code_sets;
  std::vector<State> states;  // The first is the start.

  bool is_empty() const { return states[0].distance == kAnyNumber; }
};

// The DFA accepts only characters of `alphabet`. `spend` is called with the work done, and may throw to abort.
Dfa DfaOf(std::span<const Regex> regexes, const CodeSet& alphabet, absl::FunctionRef<void(size_t)> spend);

}  // namespace gemcut::grammar
