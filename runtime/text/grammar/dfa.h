// The texts that several regular expressions all match, lookaheads and anchors too, as a deterministic automaton. It is
// built whole, since only then is it known which beginnings can still be finished.
#pragma once

#include "absl/functional/function_ref.h"
#include "runtime/text/grammar/regex.h"

namespace gemcut::grammar {

struct Dfa {
  struct Edge {
    int32_t codes, to;  // Indices of `code_sets` and `states`.
  };
  struct State {
    int32_t distance = kAnyNumber;  // The fewest characters to the end of a text, if it leads to one.
    std::vector<Edge> edges = {};
  };
  std::vector<CodeSet> code_sets;
  std::vector<State> states;  // The first is the start.

  bool is_empty() const { return states[0].distance == kAnyNumber; }
};

// Its texts have only characters of `alphabet`. `spend` is told of the work as it is done, and throws to end it.
Dfa DfaOf(std::span<const Regex> regexes, const CodeSet& alphabet, absl::FunctionRef<void(size_t)> spend);

}  // namespace gemcut::grammar
