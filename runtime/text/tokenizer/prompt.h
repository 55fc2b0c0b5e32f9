// A prompt as trusted and untrusted pieces, so that a user's text never becomes a control token.
#pragma once

#include <string>
#include <vector>

namespace gemcut {

struct PromptPiece {
  std::string text;
  bool trusted = false;  // Written by the chat template, and so may spell control tokens.

  bool operator==(const PromptPiece&) const = default;
};

// The pieces are tokenized as one text, so a token may span two of them.
using Prompt = std::vector<PromptPiece>;

}  // namespace gemcut
