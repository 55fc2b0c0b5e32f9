#include "models/gemma3n/tensors.h"

#include <algorithm>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/tensor_table.h"
#include "models/gemma3n/config.h"

namespace gemcut::models::gemma3n {
namespace {

// Null unless the checkpoint has a tensor of this name with two axes, each of a size that a model may have.
StoredTensor* FindMatrix(Checkpoint& checkpoint, std::string_view key) {
  const auto found = checkpoint.tensors.find(key);
  if (found == checkpoint.tensors.end() || found->second.shape.size() != 2) return nullptr;
  const auto fits = [](int64_t size) { return size >= 1 && size <= kMaxVocabulary; };
  return std::ranges::all_of(found->second.shape, fits) ? &found->second : nullptr;
}

// GGUF stacks the projections to the inactive streams, and those back from them.
absl::Status Unstack(std::string_view module, Checkpoint& checkpoint) {
  const auto entry = checkpoint.tensors.extract(Cat(module, ".weight"));
  if (entry.empty()) return absl::OkStatus();
  const StoredTensor& stack = entry.mapped();
  if (stack.shape.size() != 3 || stack.shape[0] != kStreams - 1) {
    return Damaged(checkpoint.path, Cat(Quoted(stack.source_name), " is not a stack of ", kStreams - 1, " matrices"));
  }
  if (checkpoint.tensors.contains(Cat(module, ".weight_scale"))) {
    return Unsupported(checkpoint.path, Cat("a scale for ", Quoted(stack.source_name)), "use the model's Q8_0 file");
  }
  for (int64_t i = 0; i < stack.shape[0]; ++i) {
    StoredTensor matrix = Slice(stack, 0, i, 1);
    matrix.shape.erase(matrix.shape.begin());
    RETURN_IF_ERROR(AddTensor(checkpoint.path, Cat(module, ".", i, ".weight"), std::move(matrix), checkpoint));
  }
  return absl::OkStatus();
}

// llama.cpp's converter pads the per-layer table with rows of zeros, and has no key for how many.
int64_t RowsBeforePadding(const StoredTensor& table) {
  int64_t rows = table.shape[0];
  if (table.bytes.empty()) return rows;  // A header alone.
  std::vector<std::byte> buffer;
  std::vector<float> values(table.shape[1]);
  for (; rows > 1; --rows) {
    Decode(*table.encoding, table.Rows(rows - 1, 1, buffer), values);
    if (std::ranges::any_of(values, [](float value) { return value != 0; })) break;
  }
  return rows;
}

// A view of `count` rows, in which row 0 stands for all from `own` on.
StoredTensor PaddedWithFirstRow(const StoredTensor& table, int64_t own, int64_t count) {
  StoredTensor view = {.source_name = table.source_name, .shape = {count, table.shape[1]}, .encoding = table.encoding};
  view.assemble = [table, own](int64_t row, std::byte* stored) {
    std::vector<std::byte> buffer;
    std::ranges::copy(table.Rows(row < own ? row : 0, 1, buffer), stored);
  };
  return view;
}

// The tokens of images and sound come last in the vocabulary, and take token 0's per-layer input.
void CoverVocabulary(Checkpoint& checkpoint) {
  const StoredTensor* tokens = FindMatrix(checkpoint, "embed_tokens.weight");
  if (tokens == nullptr) tokens = FindMatrix(checkpoint, "lm_head.weight");
  const StoredTensor* table = FindMatrix(checkpoint, "embed_tokens_per_layer.weight");
  if (tokens == nullptr || table == nullptr) return;  // Later checks report that.
  const int64_t rows = table->shape[0], own = checkpoint.gguf ? RowsBeforePadding(*table) : rows;
  if (own >= tokens->shape[0]) return;
  for (const char* key : {"embed_tokens_per_layer.weight", "embed_tokens_per_layer.weight_scale"}) {
    StoredTensor* part = FindMatrix(checkpoint, key);
    if (part != nullptr && part->shape[0] == rows) *part = PaddedWithFirstRow(*part, own, tokens->shape[0]);
  }
}

}  // namespace

absl::Status AdjustTensors(Checkpoint& checkpoint) {
  CoverVocabulary(checkpoint);
  if (!checkpoint.gguf) return absl::OkStatus();
  // GGUF has no key for the rank. Without this tensor, the builder reports it.
  const StoredTensor* left = FindMatrix(checkpoint, "layers.0.laurel.linear_left.weight");
  checkpoint.config.laurel_rank = left == nullptr ? 1 : left->shape[0];
  RETURN_IF_ERROR(Unstack("altup_projections", checkpoint));
  return Unstack("altup_unembed_projections", checkpoint);
}

}  // namespace gemcut::models::gemma3n
