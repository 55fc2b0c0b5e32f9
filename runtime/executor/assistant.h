// Runs an artifact's `draft` entry point, which drafts tokens from the state and the cache that the model left.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "runtime/executor/executor.h"

namespace gemcut {

// Follows one sequence of an executor, which must outlive it.
class Assistant {
 public:
  Assistant(Executor& executor, const schema::EntryPoint& entry, const schema::Manifest& manifest, int32_t sequence);

  // After a step of the model that ends at `length`: keeps the states of its last `wanted` rows, which follow
  // `others` wanted rows of other sequences.
  void Follow(const schema::EntryPoint& entry, int64_t wanted, int64_t length, int64_t others = 0);

  void Rewind(int64_t length);

  // The position after the last token whose state it has.
  int64_t length() const { return model_states_.empty() ? 0 : model_states_.rbegin()->first + 1; }

  // As Model::Draft, for a model that has read `length` tokens.
  absl::StatusOr<std::span<float>> Draft(int64_t length, std::span<const int32_t> ahead);

 private:
  absl::Status Step(int32_t position, int32_t token);

  Executor& executor_;
  const schema::EntryPoint& entry_;
  int32_t sequence_;
  int64_t state_size_;
  int64_t scored_tokens_;
  std::map<int64_t, std::vector<float>> model_states_;  // By position, as far back as a short rewind reaches.
  std::vector<int32_t> ahead_;                          // The tokens that state_ and logits_ follow.
  std::vector<float> state_;
  std::vector<float> logits_;
};

}  // namespace gemcut
