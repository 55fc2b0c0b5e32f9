#include "runtime/text/reply/reply_decoder.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

namespace gemcut {

std::optional<int32_t> TokenSpelled(const Tokenizer& tokenizer, std::string_view text) {
  const auto ids = tokenizer.Encode(text, {.add_bos = false, .parse_special = true});
  if (!ids.ok() || ids->size() != 1 || tokenizer.TokenText(ids->front()) != text) return std::nullopt;
  return ids->front();
}

struct ReplyDecoder::Style {
  std::string_view opener, closer;
  std::string_view label;    // Follows the opener, and is dropped.
  std::string_view padding;  // These characters are dropped after either marker.
};

ReplyDecoder::ReplyDecoder(const Tokenizer& tokenizer, std::span<const int32_t> prompt,
                           StreamDecoder::Position position, bool split)
    : decoder_(tokenizer, position), prompt_before_thought_(prompt.size()) {
  if (split) FindMarkers(tokenizer);
  if (style_ != nullptr) ReadPrompt(tokenizer, prompt);
}

void ReplyDecoder::FindMarkers(const Tokenizer& tokenizer) {
  static constexpr auto kStyles = std::to_array<Style>({
      {.opener = "<|channel>", .closer = "<channel|>", .label = "thought\n", .padding = "\n"},  // Gemma 4.
      {.opener = "<think>", .closer = "</think>", .padding = "\n"},                             // Qwen3.
      {.opener = "[THINK]", .closer = "[/THINK]"},                                              // Mistral.
  });
  for (const Style& style : kStyles) {
    const std::optional<int32_t> opener = TokenSpelled(tokenizer, style.opener);
    const std::optional<int32_t> closer = TokenSpelled(tokenizer, style.closer);
    if (!opener || !closer) continue;
    style_ = &style;
    opener_ = *opener;
    closer_ = *closer;
    return;
  }
}

// Only the turn in progress counts, so the search ends at any other control token.
void ReplyDecoder::ReadPrompt(const Tokenizer& tokenizer, std::span<const int32_t> prompt) {
  const auto found = std::find_if(prompt.rbegin(), prompt.rend(), [&](int32_t id) {
    return id == opener_ || (id != closer_ && tokenizer.IsControl(id));
  });
  if (found == prompt.rend() || *found != opener_) return;
  prompt_before_thought_ = prompt.rend() - found - 1;
  for (const int32_t id : prompt.subspan(prompt_before_thought_)) Push(id);
}

ReplyChunk ReplyDecoder::Push(int32_t id) {
  if (style_ == nullptr || (id != opener_ && id != closer_)) return Chunk(WithoutPreamble(decoder_.Push(id)));
  if (held_ + '\n' == style_->label) held_.clear();
  ReplyChunk rest = Flush();
  thinking_ = label_may_come_ = id == opener_;
  after_marker_ = true;
  return rest;
}

ReplyChunk ReplyDecoder::Flush() {
  std::string text = std::exchange(held_, {});
  return Chunk(text + decoder_.Flush());
}

std::string ReplyDecoder::WithoutPreamble(std::string text) {
  if (label_may_come_) {
    held_ += text;
    if (held_.size() < style_->label.size() && style_->label.starts_with(held_)) return {};
    label_may_come_ = false;
    text = std::exchange(held_, {});
    if (text.starts_with(style_->label)) text.erase(0, style_->label.size());
  }
  if (after_marker_) {
    text.erase(0, text.find_first_not_of(style_->padding));
    after_marker_ = text.empty();
  }
  return text;
}

ReplyChunk ReplyDecoder::Chunk(std::string text) const {
  return thinking_ ? ReplyChunk{.thought = std::move(text)} : ReplyChunk{.answer = std::move(text)};
}

}  // namespace gemcut
