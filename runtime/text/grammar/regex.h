// Parses JSON Schema's `pattern` into a syntax tree. PCRE2 can match a pattern, but cannot list what may come next.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/platform/status.h"
#include "runtime/text/grammar/grammar.h"

namespace gemcut::grammar {

using CodeSet = std::vector<CodeRange>;

// Sorts the ranges, and merges those that overlap or touch.
CodeSet InOrder(CodeSet codes);

struct Regex {
  enum Kind : uint8_t {
    kCharacter,
    kSequence,
    kEither,
    kRepeat,
    kAnyText,
    kStartAnchor,
    kEndAnchor,
    kLookahead,
    kNegativeLookahead
  };
  Kind kind;
  CodeSet codes = {};  // Sorted and merged.
  std::vector<Regex> parts = {};
  int32_t least = 0, most = 0;  // A repeat's range of iterations.

  // The bounds on a match's length in characters, at most kAnyNumber.
  int64_t Shortest() const;
  int64_t Longest() const;
  bool HasAssertions() const;  // Anchors or lookaheads.
};

// The result matches every text that contains a match of `pattern`. An error names the unsupported feature.
absl::StatusOr<Regex> ParseRegex(std::string_view pattern);

}  // namespace gemcut::grammar
