// Text that remembers who wrote it, so that a user's words never become control tokens.
#pragma once

#include <string>
#include <vector>

namespace gemcut {

struct PromptPiece {
  std::string text;
  bool trusted = false;  // Written by the chat template, and so may spell control tokens.

  bool operator==(const PromptPiece&) const = default;
};

// The pieces are one text: where they meet is no boundary for the tokenizer.
using Prompt = std::vector<PromptPiece>;

}  // namespace gemcut
