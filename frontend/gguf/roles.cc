#include "frontend/gguf/roles.h"

#include <algorithm>

namespace gemcut {
namespace {

// Parts of the names of architectures that only draft for another model.
constexpr std::string_view kDrafterWords[] = {"assistant", "mtp", "eagle", "dflash", "dspark", "draft"};

}  // namespace

GgufRole RoleOf(const GgufFile& file) {
  const auto text = [&](std::string_view key) { return file.Get<std::string_view>(key).value_or(""); };
  const std::string_view type = text("general.type"), architecture = text("general.architecture");
  if (type == "adapter") return GgufRole::kAdapter;
  if (type == "mmproj" || architecture == "clip") return GgufRole::kProjector;
  if (type == "imatrix") return GgufRole::kOther;
  const auto is_named = [&](std::string_view word) { return architecture.find(word) != std::string_view::npos; };
  if (std::ranges::any_of(kDrafterWords, is_named) || file.Has(Cat(architecture, ".target_layers"))) {
    return GgufRole::kDrafter;
  }
  if (file.Get<int32_t>("split.count").value_or(1) > 1) return GgufRole::kModel;  // Its tensors are in other parts.

  // A drafter of another kind borrows its target's embeddings, or has only the layer that follows its target's last.
  const auto has = [&](std::string_view prefix) {
    return std::ranges::any_of(file.tensors(), [&](const GgufTensor& t) { return t.name.starts_with(prefix); });
  };
  const bool is_whole = has("token_embd.") && (has("blk.0.") || !has("blk."));
  return is_whole && file.Has(Cat(architecture, ".block_count")) ? GgufRole::kModel : GgufRole::kOther;
}

bool IsTowerTensor(std::string_view name) {
  return name.starts_with("v.") || name.starts_with("a.") || name.starts_with("mm.") ||
         name.starts_with("model.vision_tower.");
}

absl::Status OllamaLayout(const std::filesystem::path& path, std::string_view sign) {
  return Invalid(path, " is in Ollama's own layout (", sign,
                 "), which gemcut does not read; use a GGUF file that was converted for llama.cpp, or the model's "
                 "Hugging Face folder");
}

}  // namespace gemcut
