#include <algorithm>
#include <cstring>

#include "absl/strings/str_join.h"
#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/tensor_table.h"
#include "models/gemma4/config.h"
#include "models/module_names.h"
#include "models/registry.h"

namespace gemcut::models::gemma4_assistant {
namespace {

constexpr std::string_view kOrdering = "masked_embedding.token_ordering";

constexpr ModuleName kProjections[] = {{"pre_projection", "nextn.pre_projection"},
                                       {"post_projection", "nextn.post_projection"},
                                       {"masked_embedding.centroids", "masked_embd_centroids"}};

void ReadWrapperKeys(const Settings& file, ModelSpec& spec) {
  spec.shared_kv_layers = 0;  // Every layer reads the target's caches, and none reads another layer's.
  spec.per_layer_size = 0;
  if (spec.experts.count != 0) file.Refuse("experts in an assistant");
  const int64_t usual_width = file.Text("model_type") == "gemma4_assistant" ? 1536 : 3840;
  DraftConfig& draft = spec.draft.emplace();
  draft.target_hidden_size = file.Integer("backbone_hidden_size", 1, kMaxWidth).value_or(usual_width);
  if (file.Flag("use_ordered_embeddings") != true) return;
  draft.clusters = file.Integer("num_centroids", 1, kMaxClusters).value_or(2048);
  draft.chosen_clusters = file.Integer("centroid_intermediate_top_k", 1, kMaxClusters).value_or(32);
  if (draft.chosen_clusters > draft.clusters) {
    file.Reject(Cat("each token takes ", draft.chosen_clusters, " centroids of only ", draft.clusters));
  }
}

void ReadGgufKeys(const Settings& model, ModelSpec& spec) {
  spec.draft = {.target_hidden_size = model.RequiredInteger("embedding_length_out", 1, kMaxWidth)};
  gemma4::ReadGgufSlidingHeads(model, spec);
}

// Removes a module's weight in order to rearrange it. Scales or a bias beside it would not follow, so they are refused.
absl::StatusOr<StoredTensor> TakeLoneWeight(std::string_view module, Checkpoint& assistant) {
  auto weight = assistant.tensors.extract(Cat(module, ".weight"));
  if (weight.empty()) return Damaged(assistant.path, Cat("it has no tensor for ", module));
  for (const auto& [name, tensor] : assistant.tensors) {
    if (!name.starts_with(Cat(module, "."))) continue;
    return Unsupported(assistant.path, Cat("the tensor ", Quoted(tensor.source_name), " in an assistant"),
                       "use the assistant's BF16 or Q8_0 form");
  }
  return std::move(weight.mapped());
}

// Returns the token ids, cluster by cluster.
absl::StatusOr<std::vector<int32_t>> ReadOrdering(const std::vector<TensorRecord>& records,
                                                  const Checkpoint& assistant) {
  const int64_t vocab_size = assistant.config.vocab_size;
  const auto found = std::ranges::find_if(records, [](const auto& r) { return r.tensor.source_name == kOrdering; });
  if (found == records.end() || (found->type != "I64" && found->type != "I32") ||
      found->tensor.shape != std::vector{vocab_size}) {
    return Damaged(assistant.path, Cat("it has no ", kOrdering, " of ", vocab_size, " integers"));
  }
  const size_t width = found->type == "I64" ? 8 : 4;
  std::vector<int32_t> ordering(vocab_size);
  for (int64_t i = 0; i < vocab_size; ++i) {
    uint64_t id = 0;
    std::memcpy(&id, &found->tensor.bytes[i * width], width);
    if (std::cmp_greater_equal(id, vocab_size)) {
      return Damaged(assistant.path, Cat(kOrdering, " names a token outside the vocabulary"));
    }
    ordering[i] = static_cast<int32_t>(id);
  }
  return ordering;
}

std::string DescribeKeys(const LayerConfig& layer) {
  return Cat(layer.kv_heads, " key-value heads of size ", layer.head_dim,
             layer.window == 0 ? " in a global layer" : Cat(" with a window of ", layer.window));
}

// Each sliding layer reads the target's last sliding cache, and each global layer its last global one.
absl::Status FitToTarget(Checkpoint& assistant, const Checkpoint& target) {
  const auto misfit = [&](const auto&... why) {
    return Invalid(assistant.name, " is not the assistant of ", target.name, ": ", why...,
                   "; give --draft the assistant that was released with the model");
  };
  const ModelConfig& theirs = target.config;
  if (const std::string_view wanted = assistant.family->drafts_for; theirs.family != wanted) {
    return misfit("it drafts for ", wanted, ", and that model is ", theirs.family);
  }
  if (const int64_t width = assistant.config.draft->target_hidden_size; width != theirs.hidden_size) {
    return misfit("it needs a hidden size of ", width, ", and that model has ", theirs.hidden_size);
  }
  if (assistant.config.vocab_size != theirs.vocab_size) {
    return misfit("it has ", assistant.config.vocab_size, " tokens, and that model ", theirs.vocab_size);
  }
  for (LayerConfig& layer : assistant.config.layers) {
    const auto source = std::find_if(theirs.layers.rbegin(), theirs.layers.rend(), [&](const LayerConfig& other) {
      return !other.kv_source && (other.window == 0) == (layer.window == 0);
    });
    const std::string offered = source == theirs.layers.rend() ? "no such layer" : DescribeKeys(*source);
    if (offered != DescribeKeys(layer)) {
      return misfit("it reads ", DescribeKeys(layer), ", and that model has ", offered);
    }
    layer.kv_source = theirs.layers.rend() - source - 1;
  }
  return absl::OkStatus();
}

// pre_projection reads an embedding and a state side by side. This splits it into one linear for each.
absl::Status SplitPreProjection(Checkpoint& assistant) {
  ASSIGN_OR_RETURN(const StoredTensor whole, TakeLoneWeight("pre_projection", assistant));
  const int64_t half = assistant.config.draft->target_hidden_size;
  if (whole.shape != std::vector{assistant.config.hidden_size, 2 * half} || half % whole.encoding->block_size != 0) {
    return Damaged(assistant.path, Cat(Quoted(whole.source_name), " has the shape [", absl::StrJoin(whole.shape, ", "),
                                       "], and not ", assistant.config.hidden_size, " rows that are each two runs of ",
                                       half, " in whole ", whole.encoding->name, " blocks"));
  }
  assistant.tensors["pre_projection.embedding.weight"] = Slice(whole, 1, 0, half);
  assistant.tensors["pre_projection.state.weight"] = Slice(whole, 1, half, half);
  return absl::OkStatus();
}

// Replaces the head with "masked_embedding.clusters", a stack of each cluster's rows, and "masked_embedding.tokens",
// which has those rows' token ids as floats.
absl::Status ClusterHead(const std::vector<TensorRecord>& records, Checkpoint& assistant) {
  const ModelConfig& config = assistant.config;
  const int64_t clusters = config.draft->clusters;
  if (clusters == 0) return absl::OkStatus();
  if (config.vocab_size % clusters != 0) {
    return Damaged(assistant.path,
                   Cat("its ", config.vocab_size, " tokens do not divide among ", clusters, " centroids"));
  }
  const int64_t each = config.vocab_size / clusters;
  ASSIGN_OR_RETURN(std::vector<int32_t> ids, ReadOrdering(records, assistant));
  const auto ordering = std::make_shared<const std::vector<int32_t>>(std::move(ids));
  ASSIGN_OR_RETURN(const StoredTensor head, TakeLoneWeight(config.tied_head ? "embed_tokens" : "lm_head", assistant));
  if (head.shape != std::vector{config.vocab_size, config.hidden_size}) {
    return Damaged(assistant.path, Cat(Quoted(head.source_name), " does not have ", config.vocab_size, " rows of ",
                                       config.hidden_size));
  }

  assistant.tensors["masked_embedding.clusters.weight"] = {.source_name = head.source_name,
                                                           .shape = {clusters, each, config.hidden_size},
                                                           .encoding = head.encoding,
                                                           .assemble = [=](int64_t row, std::byte* stored) {
                                                             std::vector<std::byte> buffer;
                                                             std::ranges::copy(head.Rows((*ordering)[row], 1, buffer),
                                                                               stored);
                                                           }};
  assistant.tensors["masked_embedding.tokens"] = {
      .source_name = std::string(kOrdering),
      .shape = {clusters, each},
      .encoding = FindEncoding("f32"),
      .assemble = [=](int64_t row, std::byte* stored) {
        const std::vector<float> tokens(ordering->begin() + row * each, ordering->begin() + (row + 1) * each);
        std::ranges::copy(std::as_bytes(std::span(tokens)), stored);
      }};
  return absl::OkStatus();
}

}  // namespace

Family Describe() {
  Family family = gemma4::Describe();
  family.name = "gemma4_assistant";
  family.drafts_for = "gemma4";
  family.outer_modules = Join({kDecoderModules, kProjections});
  family.layer_modules = gemma3::Describe().layer_modules;
  family.adjust_tensors = SplitPreProjection;
  family.fit_to_target = FitToTarget;
  family.hf = {.classes = gemma4::ConfigClasses(),
               .wrappers = {{"gemma4_assistant", "gemma4_text"}, {"gemma4_unified_assistant", "gemma4_unified_text"}},
               .reads_per_layer_config = true,
               .read_wrapper_keys = ReadWrapperKeys,
               .use_records = ClusterHead};
  // GGUF has no key for how many clusters to choose, so their tensors are skipped and the whole head is scored.
  family.gguf = {.architectures = {{"gemma4-assistant"}},
                 .defaults = {.query_scalar = 1},
                 .read_own_keys = ReadGgufKeys,
                 .add_space_prefix = false,
                 .skipped_prefixes = {"masked_embd_"}};
  return family;
}

}  // namespace gemcut::models::gemma4_assistant
