// The regular expressions of JSON Schema's `pattern`, as a tree. PCRE2 can match one, but cannot say what may follow.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/platform/status.h"
#include "runtime/text/grammar/grammar.h"

namespace gemcut::grammar {

using CodeSet = std::vector<CodeRange>;

// With no two ranges that overlap or touch.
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
  CodeSet codes = {};  // In order.
  std::vector<Regex> parts = {};
  int32_t least = 0, most = 0;  // The rounds of a repeat's one part.

  // In characters, up to kAnyNumber.
  int64_t Shortest() const;
  int64_t Longest() const;
  bool HasAssertions() const;  // Anchors or lookaheads.
};

// Gives the texts in which a search finds `pattern`. An error's message names what is not supported.
absl::StatusOr<Regex> ParseRegex(std::string_view pattern);

}  // namespace gemcut::grammar
