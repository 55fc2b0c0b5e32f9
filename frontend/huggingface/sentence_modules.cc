#include "frontend/huggingface/sentence_modules.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_join.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/settings.h"
#include "frontend/huggingface/safetensors.h"
#include "frontend/huggingface/weight_files.h"
#include "runtime/platform/input_log.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr std::pair<std::string_view, std::string_view> kOldPoolingFlags[] = {
    {"pooling_mode_cls_token", "cls"},
    {"pooling_mode_max_tokens", "max"},
    {"pooling_mode_mean_tokens", "mean"},
    {"pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
    {"pooling_mode_weightedmean_tokens", "weightedmean"},
    {"pooling_mode_lasttoken", "lasttoken"},
};

// Classes have moved between Python packages, and kept their names.
std::string ClassName(const std::string& path) { return path.substr(path.rfind('.') + 1); }

Pooling ReadPoolingMode(const Settings& file) {
  std::vector<std::string> modes = file.Texts("pooling_mode");
  for (const auto& [flag, mode] : kOldPoolingFlags) {
    if (!file.Has("pooling_mode") && file.Flag(flag) == true) modes.emplace_back(mode);
  }
  const std::string mode = absl::StrJoin(modes, "+");
  if (mode == "cls") return Pooling::kFirst;
  if (mode == "lasttoken") return Pooling::kLast;
  if (!modes.empty() && mode != "mean") file.Refuse(Cat("the pooling mode ", Quoted(mode)));
  return Pooling::kMean;
}

void RefuseOtherFeatures(const Settings& file) {
  for (const std::string_view key : {"module_input_name", "module_output_name"}) {
    const std::string feature = file.Text(key).value_or("sentence_embedding");
    if (feature != "sentence_embedding") file.Refuse(Cat("a module that works on ", Quoted(feature)));
  }
}

class ModuleReader {
 public:
  explicit ModuleReader(Checkpoint& checkpoint) : checkpoint_(checkpoint), embedding_(*checkpoint.config.embedding) {}

  absl::Status Read() {
    if (checkpoint_.config.IsReranker()) return ReadCrossEncoder();
    const absl::StatusOr<std::vector<Settings>> modules = Settings::FromJsonListFile(Consult("modules.json"));
    if (absl::IsNotFound(modules.status())) return absl::OkStatus();
    RETURN_IF_ERROR(modules.status());
    if (modules->size() > kMaxModules) return OverLimit(files_[0], "modules", modules->size(), kMaxModules);
    embedding_.normalize = embedding_.lacks_dense = false;
    RETURN_IF_ERROR(ReadPrompts());
    for (size_t i = 0; i < modules->size(); ++i) RETURN_IF_ERROR(ReadModule((*modules)[i], i));
    return modules->size() < 2 ? Unsupported(files_[0], "a model without pooling") : absl::OkStatus();
  }

  const std::vector<fs::path>& files() const { return files_; }

 private:
  fs::path Consult(const fs::path& name) { return files_.emplace_back(checkpoint_.path / name); }

  absl::StatusOr<Settings> Required(const fs::path& name) {
    absl::StatusOr<Settings> file = Settings::FromJsonFile(Consult(name));
    if (absl::IsNotFound(file.status())) return Missing(files_.back());
    return file;
  }

  absl::StatusOr<Settings> Optional(const fs::path& name) { return Settings::FromOptionalJsonFile(Consult(name)); }

  // Each version of sentence-transformers has stored the activation in another place. The newest counts.
  absl::Status ReadCrossEncoder() {
    ASSIGN_OR_RETURN(const Settings config, Optional("config.json"));
    ASSIGN_OR_RETURN(const Settings file, Optional("config_sentence_transformers.json"));
    const std::optional<std::string> older = config.Under("sentence_transformers").Text("activation_fn");
    const std::optional<std::string> oldest = config.Text("sbert_ce_default_activation_function");
    const std::string activation =
        ClassName(file.Text("activation_fn").value_or(older.value_or(oldest.value_or("Sigmoid"))));
    if (activation == "Identity") embedding_.score = schema::Score::Logit;
    if (activation != "Identity" && activation != "Sigmoid")
      config.Refuse(Cat("the activation ", Quoted(activation), " on a score"));
    if (file.Has("default_prompt_name")) file.Refuse("a reranker with a default prompt");
    RETURN_IF_ERROR(config.status());
    RETURN_IF_ERROR(file.status());
    return ReadTransformer("sequence-classification");
  }

  // The order is Transformer, Pooling, any number of Dense, and perhaps Normalize.
  absl::Status ReadModule(const Settings& module, size_t index) {
    module.Require("type");
    const std::string type = ClassName(module.Text("type").value_or(""));
    const std::string folder = module.Text("path").value_or("");
    if (!folder.empty() && !IsPlainFileName(folder)) module.Reject(Cat(Quoted(folder), " is not a folder beside it"));
    RETURN_IF_ERROR(module.status());
    if (index == 0 && type == "Transformer" && folder.empty()) return ReadTransformer("feature-extraction");
    if (index == 1 && type == "Pooling") return ReadPooling(folder);
    if (index > 1 && type == "Dense" && !embedding_.normalize) return ReadDense(folder);
    if (index > 1 && type == "Normalize") return ReadNormalize(folder);
    return Unsupported(module.path(), Cat("the module ", Quoted(type), " in ", Quoted(folder), " at step ", index));
  }

  absl::Status ReadPrompts() {
    ASSIGN_OR_RETURN(const Settings file, Optional("config_sentence_transformers.json"));
    const std::string type = file.Text("model_type").value_or("SentenceTransformer");
    if (type == "CrossEncoder") file.Refuse("the head of a reranker or classifier");
    if (type != "SentenceTransformer") file.Refuse(Cat("the model type ", Quoted(type)));
    if (file.Has("truncate_dim")) file.Refuse("truncate_dim");
    const Settings prompts = file.Under("prompts");
    for (const std::string& name : prompts.Keys()) embedding_.prompts[name] = prompts.Text(name).value_or("");
    embedding_.default_prompt = file.Text("default_prompt_name").value_or("");
    if (!embedding_.default_prompt.empty() && !embedding_.prompts.contains(embedding_.default_prompt)) {
      file.Reject(Cat("default_prompt_name is ", Quoted(embedding_.default_prompt), ", which is none of its prompts"));
    }
    return file.status();
  }

  absl::Status ReadTransformer(const std::string& usual_task) {
    ASSIGN_OR_RETURN(const Settings file, Optional("sentence_bert_config.json"));
    ASSIGN_OR_RETURN(const Settings tokenizer, Optional("tokenizer_config.json"));
    const std::string task = file.Text("transformer_task").value_or(usual_task);
    if (task != usual_task) file.Refuse(Cat("the task ", Quoted(task)));
    if (file.Flag("do_lower_case") == true && tokenizer.Flag("do_lower_case") == false) {
      file.Refuse("do_lower_case with a tokenizer that keeps case");
    }
    // Newer versions leave the length to the tokenizer, which writes 1e30 for no limit.
    constexpr double kAny = std::numeric_limits<double>::max();
    const std::optional<double> length = file.Has("max_seq_length") ? file.Number("max_seq_length", 1, kAny)
                                                                    : tokenizer.Number("model_max_length", 1, kAny);
    int64_t& context_length = checkpoint_.config.context_length;
    if (length && *length < context_length) context_length = static_cast<int64_t>(*length);
    RETURN_IF_ERROR(tokenizer.status());
    return file.status();
  }

  absl::Status ReadPooling(const fs::path& folder) {
    ASSIGN_OR_RETURN(const Settings file, Required(folder / "config.json"));
    embedding_.pooling = ReadPoolingMode(file);
    const bool prompted = std::ranges::any_of(embedding_.prompts, [](const auto& p) { return !p.second.empty(); });
    if (prompted && file.Flag("include_prompt") == false) file.Refuse("pooling that leaves out the prompt");
    return file.status();
  }

  absl::Status ReadDense(const fs::path& folder) {
    ASSIGN_OR_RETURN(const Settings file, Required(folder / "config.json"));
    const std::string activation = ClassName(file.Text("activation_function").value_or("Tanh"));
    if (activation != "Identity") file.Refuse(Cat("the activation ", Quoted(activation), " in a Dense module"));
    if (file.Flag("use_residual") == true) file.Refuse("a Dense module with a residual");
    RefuseOtherFeatures(file);
    const std::string module = Cat("dense.", embedding_.dense_sizes.size());
    embedding_.dense_sizes.push_back(file.RequiredInteger("out_features", 1, kMaxWidth));
    const bool biased = file.Flag("bias").value_or(true);
    RETURN_IF_ERROR(file.status());
    if (checkpoint_.random_weights) return absl::OkStatus();  // Random weights need only its size.
    return AddLinear(checkpoint_.path / folder, module, biased);
  }

  absl::Status AddLinear(const fs::path& folder, const std::string& module, bool biased) {
    const fs::path path = folder / kSingleFile;
    if (!IsListed(path) && IsListed(folder / "pytorch_model.bin")) {
      return Invalid(folder, " ", kOnlyPickled, "; ", kPickleRemedy);
    }
    ASSIGN_OR_RETURN(const std::vector<TensorRecord> records, OpenSafetensors(path, checkpoint_));
    for (const std::string_view parameter : {"weight", "bias"}) {
      if (parameter == "bias" && !biased) continue;
      const std::string name = Cat("linear.", parameter);
      const auto found = std::ranges::find(records, name, [](const auto& r) { return r.tensor.source_name; });
      if (found == records.end() || found->tensor.encoding == nullptr) {
        return Damaged(path, Cat("it has no ", name, " in BF16, F16 or F32"));
      }
      RETURN_IF_ERROR(AddTensor(path, Cat(module, ".", parameter), found->tensor, checkpoint_));
    }
    return absl::OkStatus();
  }

  // Old versions save nothing for this module, so its folder is often absent.
  absl::Status ReadNormalize(const fs::path& folder) {
    embedding_.normalize = true;
    ASSIGN_OR_RETURN(const Settings file, Optional(folder / "config.json"));
    RefuseOtherFeatures(file);
    return file.status();
  }

  Checkpoint& checkpoint_;
  EmbeddingConfig& embedding_;
  std::vector<fs::path> files_;
};

}  // namespace

absl::StatusOr<std::vector<fs::path>> ReadSentenceModules(Checkpoint& checkpoint) {
  if (!checkpoint.family->encoder) return std::vector<fs::path>();
  ModuleReader reader(checkpoint);
  RETURN_IF_ERROR(reader.Read());
  return reader.files();
}

}  // namespace gemcut
