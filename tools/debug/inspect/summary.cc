#include "tools/debug/inspect/summary.h"

#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "frontend/checkpoint/family.h"
#include "frontend/tokenizer/read_tokenizer.h"
#include "runtime/artifact/adapter.h"
#include "runtime/devices/gpu/variant_choice.h"
#include "runtime/platform/sizes.h"
#include "runtime/text/chat/chat_template.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "tools/debug/inspect/defaults.h"
#include "tools/terminal/format.h"

namespace gemcut::inspect {
namespace {

template <typename... Parts>
std::string Row(const char* label, const Parts&... value) {
  return absl::StrFormat("%-13s %s\n", Cat(label, ":"), absl::StrReplaceAll(Printable(Cat(value...)), {{"\n", " "}}));
}

class WeightTotals {
 public:
  void Add(std::string_view encoding, uint64_t elements, uint64_t bytes) {
    elements_ += elements;
    bytes_[std::string(encoding)] += bytes;
  }

  std::string Rows() const {
    const auto format = [](std::string* out, const auto& kind) {
      *out += Cat(FormatBytes(kind.second), " of ", kind.first);
    };
    return Row("parameters", elements_) + Row("weights", absl::StrJoin(bytes_, ", ", format));
  }

 private:
  uint64_t elements_ = 0;
  std::map<std::string, uint64_t> bytes_;
};

// Formats the windows as in "7 (1 global, 6 with a window of 8)".
std::string CountByWindow(const std::vector<int64_t>& windows) {
  std::map<int64_t, int> counts;
  for (const int64_t window : windows) ++counts[window];
  const auto format = [](std::string* out, const auto& kind) {
    *out += Cat(kind.second, kind.first == 0 ? " global" : Cat(" with a window of ", kind.first));
  };
  return Cat(windows.size(), " (", absl::StrJoin(counts, ", ", format), ")");
}

std::string EmbeddingRows(int64_t size, bool normalized, std::vector<std::string> prompts,
                          const std::string& default_prompt) {
  std::ranges::replace(prompts, default_prompt, default_prompt + " (the default)");
  return Row("embedding", size, " dimensions, ", normalized ? "" : "not ", "normalised") +
         Row("prompts", prompts.empty() ? "none" : absl::StrJoin(prompts, ", "));
}

template <typename Generation>
std::string GenerationRows(const Generation& generation) {
  const std::map<std::string, std::optional<float>> settings = {{"temperature", generation.temperature},
                                                                {"top-k", generation.top_k},
                                                                {"top-p", generation.top_p},
                                                                {"min-p", generation.min_p},
                                                                {"repeat penalty", generation.repeat_penalty}};
  std::vector<std::string> stated;
  for (const auto& [name, value] : settings) {
    if (value) stated.push_back(Cat(name, " ", *value));
  }
  return Row("sampling", stated.empty() ? "not stated" : absl::StrJoin(stated, ", ")) +
         Row("stop ids", generation.stop_ids.empty() ? "not stated" : absl::StrJoin(generation.stop_ids, ", "));
}

absl::StatusOr<std::string> TokenizerRow(Bytes bytes) {
  if (bytes.empty()) return Row("tokenizer", "none");
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Open(bytes));
  return Row("tokenizer", tokenizer.size(), " tokens, ", tokenizer.chat_template().empty() ? "no" : "with a",
             " chat template");
}

std::string ScoreRow(schema::Score score) {
  return Row("reranks by", score == schema::Score::Sigmoid ? "a score from 0 to 1" : "a logit");
}

// Describes the model's output: an assistant's drafts, an encoder's vectors, or a decoder's sampling settings.
std::string OutputRows(const Checkpoint& checkpoint) {
  if (const std::optional<DraftConfig>& draft = checkpoint.config.draft) {
    return Row("drafts for", checkpoint.family->drafts_for, " of hidden size ", draft->target_hidden_size, ", scoring ",
               checkpoint.config.ScoredTokens(), " tokens a step");
  }
  const std::optional<EmbeddingConfig>& embedding = checkpoint.config.embedding;
  if (!embedding) return GenerationRows(checkpoint.generation);
  if (checkpoint.config.IsReranker()) return ScoreRow(embedding->score);
  std::vector<std::string> prompts;
  for (const auto& [name, text] : embedding->prompts) prompts.push_back(name);
  const char* token = embedding->pooling == Pooling::kFirst ? "first token" : "last token";
  return Row("pooling", embedding->pooling == Pooling::kMean ? "mean" : token) +
         EmbeddingRows(checkpoint.config.EmbeddingSize(), embedding->normalize, prompts, embedding->default_prompt);
}

std::string OutputRows(const schema::Manifest& manifest) {
  const schema::Embedding* embedding = manifest.embedding();
  if (embedding == nullptr)
    return GenerationRows(*std::unique_ptr<schema::GenerationT>(manifest.generation()->UnPack()));
  if (IsReranker(manifest)) return ScoreRow(embedding->score());
  std::vector<std::string> prompts;
  for (const schema::Prompt* prompt : *embedding->prompts()) prompts.push_back(prompt->name()->str());
  return EmbeddingRows(embedding->size(), embedding->normalized(), prompts,
                       flatbuffers::GetString(embedding->default_prompt()));
}

// "cpu avx2 (x86_64 avx2 fma)", "vulkan" or "vulkan, with cpu avx2 (x86_64 avx2 fma)".
std::string NameOf(const schema::Target& target) {
  std::string device = target.device()->str();
  if (target.image()->size() == 0) return device;
  std::vector<std::string> needs = {target.architecture()->str()};
  for (const flatbuffers::String* feature : *target.features()) needs.push_back(feature->str());
  return Cat(device == "cpu" ? "" : device + ", with ", "cpu ", target.name()->str(), " (", absl::StrJoin(needs, " "),
             ")");
}

std::string ShaderRows(const schema::Target& target) {
  if (target.shaders() == nullptr || target.shader_code() == nullptr || IsEmpty(target.entry_points())) return "";
  const auto& dispatches = *target.entry_points()->Get(0)->dispatches();
  const auto on_gpu =
      std::count_if(dispatches.begin(), dispatches.end(), [&](const auto* d) { return RunsOnGpu(*d, target); });
  return Row("shaders", target.shaders()->size(), " in ", FormatBytes(target.shader_code()->size()), ", for ", on_gpu,
             " of the ", dispatches.size(), " dispatches in ", target.entry_points()->Get(0)->name()->str());
}

std::string TargetRows(const schema::Target& target, size_t layers) {
  std::string kernels = Cat(target.kernels()->size());
  if (target.image()->size() != 0) kernels += Cat(" in ", FormatBytes(target.image()->size()));
  for (const schema::EntryPoint* entry : *target.entry_points()) {
    kernels += Cat(", ", entry->dispatches()->size(), " dispatches in ", entry->name()->str());
  }
  WeightTotals weights;
  for (const schema::Weight* weight : *target.weights()) {
    weights.Add(weight->encoding()->str(), weight->elements(), weight->size());
  }
  std::vector<int64_t> windows;
  for (const schema::Cache* cache : *target.caches()) windows.push_back(cache->window());
  // Layers may share a cache: an encoder's do, and so do those that borrow their keys and values.
  const std::string layer_rows = windows.size() == layers
                                     ? Row("layers", CountByWindow(windows))
                                     : Row("layers", layers) + Row("caches", CountByWindow(windows));
  return Row("target", NameOf(target)) + layer_rows + Row("kernels", kernels) + ShaderRows(target) + weights.Rows() +
         (RepacksWeights(target) ? Row("loading", "repacks the CPU's weights") : "");
}

std::string DefaultsRows(const schema::DefaultsT& defaults) {
  const std::string& source = defaults.chat_template;
  const std::string sampling = SamplingFlagsOf(defaults);
  std::string rows;
  if (!defaults.system_prompt.empty()) rows += Row("stored", "the system prompt ", InQuotes(defaults.system_prompt));
  if (ChatTemplate::IsName(source)) {
    rows += Row("stored", "the chat template ", source);
  } else if (!source.empty()) {
    rows += Row("stored", "a chat template of ", FormatBytes(source.size()));
  }
  return sampling.empty() ? rows : rows + Row("stored", sampling);
}

std::string AssistantRow(const schema::Assistant* assistant) {
  if (assistant == nullptr) return "";
  return Row("assistant", assistant->name()->str(), ", ", assistant->layers(), " layers of hidden size ",
             assistant->hidden_size(), ", scoring ", assistant->scored_tokens(), " tokens a step, fingerprint ",
             assistant->fingerprint()->str());
}

std::string TowersRow(const nlohmann::json& model, const std::string& why_not) {
  const std::vector<std::string> names = model["towers"];
  return (names.empty() ? "" : Row("towers", absl::StrJoin(names, ", "))) +
         (why_not.empty() ? "" : Row("no tower", why_not));
}

// `owner` describes a target or a checkpoint. A checkpoint has only an estimate of the total.
std::string MemoryRow(const nlohmann::json& owner) {
  if (!owner.contains("memory")) return "";
  const nlohmann::json& memory = owner["memory"];
  const std::string total = Cat(FormatBytes(memory["total"]), " for a context of ", memory["context"].dump());
  if (!memory.contains("weights")) return Row("memory", "about ", total);
  return Row("memory", total, ": ", FormatBytes(memory["weights"]), " of weights, ", FormatBytes(memory["kv_cache"]),
             " of KV cache, ", FormatBytes(memory["step"]), " for a step");
}

std::string RandomRow(bool is_random) { return is_random ? Row("values", "random weights, generated at load") : ""; }

std::string AdapterRow(const schema::Manifest& manifest) {
  if (manifest.adapter_slots() != nullptr)
    return Row("adapters", "room for LoRA of rank ", manifest.adapter_slots()->rank());
  const bool stores_one = StoresAdapter(manifest.model()->fingerprint()->string_view());
  return stores_one ? Row("adapters", "one LoRA adapter is stored") : "";
}

std::string SectionRows(const nlohmann::json& model) {
  std::string rows;
  for (const nlohmann::json& section : model["sections"]) {
    rows += Row("section", section["name"].get<std::string>(), ", ", FormatBytes(section["bytes"]), ", XXH3 ",
                section["checksum"].get<std::string>());
  }
  return rows;
}

}  // namespace

absl::StatusOr<std::string> Summarise(const Checkpoint& checkpoint, const nlohmann::json& model) {
  ASSIGN_OR_RETURN(const std::string tokenizer, ReadTokenizer(checkpoint));
  ASSIGN_OR_RETURN(const std::string tokenizer_row, TokenizerRow(AsBytes(tokenizer)));
  const ModelConfig& config = checkpoint.config;
  const LayerConfig& layer = config.layers.front();
  std::vector<int64_t> windows(config.layers.size());
  std::ranges::transform(config.layers, windows.begin(), &LayerConfig::window);
  WeightTotals weights;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    const int64_t elements = std::accumulate(tensor.shape.begin(), tensor.shape.end(), int64_t{1}, std::multiplies());
    weights.Add(tensor.encoding->name, elements, tensor.RowCount() * tensor.RowBytes());
  }
  return Row("name", checkpoint.name) + Row("format", checkpoint.gguf ? "GGUF" : "Hugging Face folder") +
         RandomRow(checkpoint.random_weights) + Row("family", config.family) + Row("layers", CountByWindow(windows)) +
         Row("hidden size", config.hidden_size) +
         Row("heads", layer.query_heads, " query, ", layer.kv_heads, " key-value, of size ", layer.head_dim) +
         Row("feed-forward", layer.feed_forward_size) + Row("vocabulary", config.vocab_size) +
         Row("context", config.context_length) + weights.Rows() + MemoryRow(model) + tokenizer_row +
         OutputRows(checkpoint) + TowersRow(model, checkpoint.why_no_towers) +
         Row("fingerprint", checkpoint.fingerprint);
}

absl::StatusOr<std::string> Summarise(const Artifact& artifact, const nlohmann::json& described) {
  const schema::Manifest& manifest = artifact.manifest();
  const schema::Model& model = *manifest.model();
  ASSIGN_OR_RETURN(const std::string tokenizer_row,
                   TokenizerRow(manifest.tokenizer() == nullptr ? Bytes() : artifact.Read(*manifest.tokenizer())));
  std::string targets;
  for (uint32_t i = 0; i < manifest.targets()->size(); ++i) {
    targets += TargetRows(*manifest.targets()->Get(i), model.layers()) + MemoryRow(described["targets"][i]);
  }
  return Row("name", model.name()->str()) +
         Row("format", "gemcut artifact, version ", artifact.format_version(), ", ", FormatBytes(artifact.size())) +
         RandomRow(manifest.random_weights()) + Row("family", model.family()->str()) +
         (manifest.edited_graph() == nullptr ? "" : Row("graph", "edited, so it may not be the checkpoint's model")) +
         Row("hidden size", model.hidden_size()) + Row("vocabulary", model.vocab_size()) +
         Row("context", model.context_length()) + targets + tokenizer_row + OutputRows(manifest) +
         DefaultsRows(DefaultsOf(manifest)) + AssistantRow(manifest.assistant()) + AdapterRow(manifest) +
         TowersRow(described, flatbuffers::GetString(manifest.why_no_towers())) +
         Row("fingerprint", model.fingerprint()->str()) + Row("compiler", manifest.compiler()->str()) +
         Row("profile", manifest.profile()->str()) + SectionRows(described);
}

std::string ChecksumsRow() { return Row("checksums", "all correct"); }

}  // namespace gemcut::inspect
