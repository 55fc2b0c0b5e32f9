#include "tools/outputs/output_check.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "frontend/checkpoint/checkpoint.h"
#include "frontend/open/resolve.h"
#include "runtime/artifact/artifact.h"
#include "runtime/platform/file.h"
#include "runtime/platform/input_log.h"
#include "runtime/platform/paths.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

// What the readers of checkpoints and tokenizers look for, and so would take for the model's.
constexpr std::array kSoughtNames = {"*config.json",
                                     "config_sentence_transformers.json",
                                     "modules.json",
                                     "tokenizer.json",
                                     "tokenizer.model",
                                     "tekken.json",
                                     "vocab.txt",
                                     "vocab.json",
                                     "special_tokens_map.json",
                                     "added_tokens.json",
                                     "chat_template.json",
                                     "additional_chat_templates",
                                     "*.jinja",
                                     "*.safetensors",
                                     "*.safetensors.index.json",
                                     "*.gguf"};

// No checkpoint has such files, so they are what an earlier command left beside it.
bool IsResult(const fs::path& file) {
  constexpr std::array kExtensions = {".gemcut", ".npy", ".mlir", ".html"};
  return std::ranges::count(kExtensions, file.extension().string()) > 0;
}

// A model's files are at most one folder down, and in Hugging Face's cache they are links.
bool IsFileOfFolder(const fs::path& file, const fs::path& folder) {
  const auto is_it = [&](const fs::path& entry) { return !IsResult(entry) && AreOneFile(entry, file); };
  return std::ranges::any_of(Glob(folder, "*"), [&](const fs::path& entry) {
    return is_it(entry) || std::ranges::any_of(Glob(entry, "*"), is_it);
  });
}

bool BelongsTo(const fs::path& model, const fs::path& file) {
  const std::optional<fs::path> folder = HfFolderOf(ResolveCheckpoint(model).value_or(model));
  return AreOneFile(model, file) || (folder && IsFileOfFolder(file, *folder));
}

bool HoldsWeights(const fs::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  const auto file = MappedFile::Open(path);
  return file.ok() &&
         (extension == ".gguf" || extension == ".safetensors" || AsText((*file)->bytes()).starts_with("GGUF"));
}

bool IsHfModel(const fs::path& folder) {
  const auto has = [&](const char* pattern) { return !Glob(folder, pattern).empty(); };
  return (IsListed(folder / "config.json") || IsListed(folder / "params.json") ||
          IsListed(folder / "adapter_config.json")) &&
         (has("*.safetensors") || has("pytorch_model*.bin"));
}

bool IsInHfModel(const fs::path& file) {
  const fs::path folder = file.parent_path(), above = folder.parent_path();
  const bool is_blob = folder.filename() == "blobs" && above.filename().string().starts_with("models--");
  return is_blob || IsHfModel(folder) || IsHfModel(above);
}

bool WouldBeRead(const fs::path& file) {
  const std::string name = absl::AsciiStrToLower(file.filename().string());
  const auto matches = [&](const char* pattern) { return MatchesPattern(pattern, name); };
  const bool is_adapter = std::ranges::any_of(kAdapterFiles, matches);
  if (IsInHfModel(file)) return is_adapter || std::ranges::any_of(kSoughtNames, matches);
  return (is_adapter || matches("*.gguf") || matches("model*.safetensors")) &&
         !Glob(file.parent_path(), "*.gguf").empty();
}

}  // namespace

absl::Status CheckOutputSparesInputs(const fs::path& output, OutputKind kind, const std::vector<fs::path>& models,
                                     const std::vector<fs::path>& inputs) {
  if (output.empty()) return absl::OkStatus();
  std::error_code error;
  const fs::path entry = fs::weakly_canonical(fs::absolute(output, error).parent_path(), error) / output.filename();
  const fs::path target = Canonical(output, error);
  if (error) {
    if (!WouldBeRead(entry)) return absl::OkStatus();
    return Invalid("the output ", output, " would be read as part of the model in its folder; choose another name");
  }
  const auto refuse = [&](const char* why) {
    return Invalid("the output would replace ", output, ", which ", why, "; choose another name");
  };
  const auto owns = [&](const fs::path& model) { return !model.empty() && BelongsTo(model, target); };
  if (std::ranges::any_of(models, owns)) return refuse("belongs to the model");
  if (std::ranges::any_of(inputs, std::bind_front(AreOneFile, target))) return refuse("this command reads");
  if (!IsRegularFile(target, error)) return absl::OkStatus();
  if (HoldsWeights(output) || HoldsWeights(target)) return refuse("holds a model's weights");
  if (kind != OutputKind::kArtifact && Artifact::Resembles(target)) return refuse("is a compiled model");
  const auto is_anothers = [](const fs::path& file) { return !IsResult(file) && IsInHfModel(file); };
  return is_anothers(entry) || is_anothers(target) ? refuse("belongs to another model") : absl::OkStatus();
}

}  // namespace gemcut
