// Turns the ids of a reply into text as they arrive, keeping a reasoning model's thought apart from its answer.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut {

// Returns the single token whose text is `text`, if the vocabulary has one.
std::optional<int32_t> TokenSpelled(const Tokenizer& tokenizer, std::string_view text);

// Both fields are valid UTF-8 without markers, and at most one is non-empty.
struct ReplyChunk {
  std::string thought;
  std::string answer;
};

class ReplyDecoder {
 public:
  // The reply starts as a thought if `prompt` leaves one open. Without `split`, markers are tokens like any other.
  ReplyDecoder(const Tokenizer& tokenizer, std::span<const int32_t> prompt, StreamDecoder::Position position,
               bool split = true);

  ReplyChunk Push(int32_t id);
  // Ends the reply, and returns what was held back.
  ReplyChunk Flush();

  bool thinking() const { return thinking_; }

  struct Markers {
    int32_t opener, closer;
  };
  std::optional<Markers> markers() const { return style_ ? std::optional(Markers{opener_, closer_}) : std::nullopt; }

  // If the prompt ends with a thought, open or closed, returns where it begins, and otherwise the prompt's length.
  // Templates omit that thought when they render the turn again.
  size_t prompt_before_thought() const { return prompt_before_thought_; }

 private:
  struct Style;

  void FindMarkers(const Tokenizer& tokenizer);
  void ReadPrompt(const Tokenizer& tokenizer, std::span<const int32_t> prompt);
  std::string WithoutPreamble(std::string text);
  ReplyChunk Chunk(std::string text) const;

  StreamDecoder decoder_;
  const Style* style_ = nullptr;  // Null if the vocabulary has no markers.
  int32_t opener_ = 0;
  int32_t closer_ = 0;
  size_t prompt_before_thought_;

  bool thinking_ = false;
  bool after_marker_ = false;  // No text has followed the last marker.
  bool label_may_come_ = false;
  std::string held_;  // Held back because it may be a prefix of the label.
};

}  // namespace gemcut
