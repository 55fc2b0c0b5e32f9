// Puts soft tokens into the text model's steps.
#pragma once

#include "runtime/artifact/batch.h"
#include "runtime/executor/model.h"
#include "runtime/kv/token_prompt.h"
#include "runtime/towers/towers.h"

namespace gemcut {

// Refuses tokens outside the vocabulary, apart from the placeholders of media. The spans must be in order, and inside.
absl::Status CheckPromptIds(const TokenPrompt& prompt, int64_t vocab_size);

// Refuses soft tokens that are not one for each of the medium's placeholders.
absl::Status CheckSoftTokens(const TokenPrompt& prompt, const PromptMedium& medium, const SoftTokens& soft);

// `rows` rows of a whole batch, from `first_row` on, are of this prompt. Those that are the medium's placeholders get
// their soft tokens, and see to the end of their span if it is unsplittable.
void PlaceSoftTokens(const TokenPrompt& prompt, const PromptMedium& medium, const SoftTokens& soft, int64_t first_row,
                     int64_t rows, Batch& batch);

// Model::Extend through `prefill`, for an empty model and the first `length` tokens of a prompt, which include all its
// media.
absl::Status ExtendWithMedia(Model& model, Towers& towers, const TokenPrompt& prompt, int64_t length, int64_t wanted,
                             const LogitsSink& sink);

}  // namespace gemcut
