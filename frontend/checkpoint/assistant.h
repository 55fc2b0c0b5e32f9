// Gemma 4's assistant: a small model that guesses tokens from its target's state, embeddings, keys and values.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "frontend/checkpoint/tensor_table.h"

namespace gemcut {

// In its target's tensors, an assistant's are under this module.
inline constexpr std::string_view kAssistantModule = "assistant";

// Cuts "pre_projection", which reads an embedding and a state side by side, into "pre_projection.embedding" and
// "pre_projection.state".
absl::Status SplitPreProjection(Checkpoint& assistant);

// Replaces the head with "masked_embedding.clusters", which is a stack of each cluster's rows, and
// "masked_embedding.tokens", which has their ids as floats. `records` are the folder's.
absl::Status ClusterHead(const std::vector<TensorRecord>& records, Checkpoint& assistant);

// Opens the assistant at `path`, checks that it fits `target`, and makes it part of that.
absl::Status AttachAssistant(const std::filesystem::path& path, Checkpoint& target);

// The error for an assistant that was given as a model.
absl::Status AssistantAlone(std::string_view name);

}  // namespace gemcut
