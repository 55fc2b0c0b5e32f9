// Tokenizes prompts that have images or sounds in them.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/kv/token_prompt.h"
#include "runtime/media/medium.h"
#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut {

// It opens no tower, and needs no more of a medium than its size. Safe to use from several threads.
class MediaPrompts {
 public:
  MediaPrompts(const schema::Manifest& manifest, Tokenizer tokenizer);
  // For a model with these towers, whose artifacts do not matter here.
  explicit MediaPrompts(Tokenizer tokenizer, std::vector<schema::TowerT> towers = {})
      : tokenizer_(std::move(tokenizer)), towers_(std::move(towers)) {}

  // Says why the model takes no such medium, if it does not.
  absl::Status CheckTakes(Modality modality) const;

  // What a chat template writes for one medium. Empty if the model takes none.
  std::string Marker(Modality modality) const;

  // Expands each marker in the prompt's trusted pieces to the next medium of its modality. There must be as many of one
  // as of the other. Without media, this is Tokenizer::Encode, and with any it always parses control tokens.
  // A result that reaches `options.max_tokens` has been cut, and is fit only to be refused.
  absl::StatusOr<TokenPrompt> Encode(const Prompt& prompt, std::span<const std::shared_ptr<const Medium>> media,
                                     EncodeOptions options = {.parse_special = true}) const;

 private:
  const schema::TowerT* Find(Modality modality) const;

  Tokenizer tokenizer_;
  std::vector<schema::TowerT> towers_;
  std::string why_no_towers_;
};

// Refuses more than kMostMedia.
absl::Status CheckMediaCount(int64_t count);

}  // namespace gemcut
