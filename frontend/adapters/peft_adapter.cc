// Reads the folder that PEFT's save_pretrained() writes.
#include <cmath>

#include "absl/strings/str_replace.h"
#include "frontend/adapters/adapter_file.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/settings.h"
#include "frontend/huggingface/safetensors.h"
#include "frontend/quantized/name_patterns.h"
#include "frontend/tokenizer/description.h"
#include "runtime/platform/input_log.h"

namespace gemcut {
namespace {

constexpr double kMostAlpha = 1e9;

absl::Status CheckIsPlainLora(const Settings& config) {
  const auto refuse = [&](std::string_view what) { return UnsupportedInAdapter(config.path(), what); };
  if (config.Has("lora_parameters")) return refuse("MLX's format of adapter");
  if (const std::string type = config.Text("peft_type").value_or("LORA"); type != "LORA")
    return refuse(Cat("the peft_type ", Quoted(type)));
  if (config.Text("bias").value_or("none") != "none") return refuse("trained biases (bias)");
  // Each variant of LoRA has a key of one of these forms.
  for (const std::string& key : config.Keys()) {
    if (!config.Has(key) || key == "use_rslora") continue;
    const bool is_switch = key.starts_with("use_") || key == "lora_bias";
    if (is_switch && (config.IsObject(key) || config.Flag(key) == true)) return refuse(key);
    const bool only_affects_training = key == "eva_config" || key == "megatron_config" || key == "runtime_config";
    if (key.ends_with("_config") && !only_affects_training) return refuse(key);
  }
  for (const char* key : {"layer_replication", "alora_invocation_tokens", "trainable_token_indices"}) {
    if (config.Has(key)) return refuse(key);
  }
  if (!config.Texts("target_parameters").empty()) return refuse("target_parameters");
  // These take a part out of the base's weights. PEFT can save such an adapter as a plain one.
  const std::string start = config.IsString("init_lora_weights") ? config.Text("init_lora_weights").value_or("") : "";
  for (const char* method : {"pissa", "olora", "corda", "astra", "loftq", "lora_ga"}) {
    if (start.starts_with(method)) return refuse(Cat("init_lora_weights ", Quoted(start), " (which alters the base)"));
  }
  return config.status();
}

absl::Status AddMatrix(const TensorRecord& record, AdapterFile& file) {
  const std::string& source = record.tensor.source_name;
  std::string name = absl::StrReplaceAll(source, {{".default.weight", ".weight"}});
  if (constexpr std::string_view kWrapper = "base_model.model."; name.starts_with(kWrapper))
    name.erase(0, kWrapper.size());
  constexpr std::string_view kA = ".lora_A.weight", kB = ".lora_B.weight";
  if (!name.ends_with(kA) && !name.ends_with(kB)) {
    const bool is_table = name.find(".lora_embedding_") != std::string::npos;
    return UnsupportedInAdapter(
        file.path,
        Cat(is_table ? "LoRA on the embeddings, in " : "a whole tensor, as from modules_to_save: ", Quoted(source)));
  }
  if (record.tensor.encoding == nullptr || record.tensor.encoding->quantized())
    return Unsupported(file.path, Cat("the type ", Quoted(record.type)), "save the adapter in BF16, F16 or F32");
  LowRankPair& pair = file.pairs[name.substr(0, name.size() - kA.size()) + ".weight"];
  (name.ends_with(kA) ? pair.a : pair.b) = record.tensor;
  return absl::OkStatus();
}

// The first key of alpha_pattern that matches a module's last names gives its alpha.
absl::Status SetScales(const Settings& config, AdapterFile& file) {
  const Settings overrides = config.Under("alpha_pattern");
  const std::vector<std::string> keys = overrides.KeysInOrder();
  std::vector<std::string> patterns;
  patterns.reserve(keys.size());
  for (const std::string& key : keys) patterns.push_back(Cat(R"(^(.*\.)?()", key, ")$"));
  ASSIGN_OR_RETURN(NamePatterns matcher, NamePatterns::Compile(config, "alpha_pattern", patterns));
  const double usual = config.Number("lora_alpha", -kMostAlpha, kMostAlpha).value_or(8);
  const bool is_stabilized = config.Flag("use_rslora").value_or(false);
  for (auto& [name, pair] : file.pairs) {
    ASSIGN_OR_RETURN(const std::optional<size_t> match, matcher.Find(name.substr(0, name.rfind('.'))));
    const double alpha = match ? overrides.RequiredNumber(keys[*match], -kMostAlpha, kMostAlpha) : usual;
    const auto rank = static_cast<double>(pair.rank());
    pair.scale = alpha / (is_stabilized ? std::sqrt(rank) : rank);
  }
  return config.status();
}

}  // namespace

absl::StatusOr<AdapterFile> ReadPeftAdapter(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const Settings config, Settings::FromJsonFile(folder / kPeftConfig));
  RETURN_IF_ERROR(CheckIsPlainLora(config));
  if (!IsListed(folder / kPeftWeights)) {
    if (!IsListed(folder / "adapter_model.bin")) return Missing(folder / kPeftWeights);
    return Invalid(folder,
                   " has its matrices only in adapter_model.bin, a pickle, which gemcut does not read; load it ",
                   "with PEFT, and save it again");
  }
  Checkpoint holder;
  ASSIGN_OR_RETURN(const std::vector<TensorRecord> records, OpenSafetensors(folder / kPeftWeights, holder));
  AdapterFile file = {.path = folder, .files = std::move(holder.files)};
  for (const TensorRecord& record : records) RETURN_IF_ERROR(AddMatrix(record, file));
  RETURN_IF_ERROR(CheckPairs(file));
  RETURN_IF_ERROR(SetScales(config, file));
  ASSIGN_OR_RETURN(file.chat_template, ReadDefaultChatTemplate(folder));
  return file;
}

absl::StatusOr<std::string> BaseOfAdapter(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const Settings config, Settings::FromJsonFile(folder / kPeftConfig));
  RETURN_IF_ERROR(CheckIsPlainLora(config));
  const std::string base = config.Text("base_model_name_or_path").value_or("");
  const std::string revision = config.Text("revision").value_or("");
  RETURN_IF_ERROR(config.status());
  if (base.empty()) return Invalid(config.path(), " names no base model; name the base, and give this to --lora");
  std::error_code ignored;
  return revision.empty() || std::filesystem::exists(base, ignored) ? base : Cat(base, "@", revision);
}

}  // namespace gemcut
