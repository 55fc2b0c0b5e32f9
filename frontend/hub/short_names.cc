#include "frontend/hub/short_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace gemcut::hub {
namespace {

struct ShortName {
  std::string_view name, size, repository;
};

// A name with no size means its first row.
constexpr ShortName kShortNames[] = {
    {"gemma4", "e4b", "ggml-org/gemma-4-E4B-it-GGUF"},
    {"gemma4", "e2b", "ggml-org/gemma-4-E2B-it-GGUF"},
    {"gemma4", "12b", "ggml-org/gemma-4-12B-it-GGUF"},
    {"gemma4", "26b", "ggml-org/gemma-4-26B-A4B-it-GGUF"},
    {"gemma4", "31b", "ggml-org/gemma-4-31B-it-GGUF"},
    {"gemma3", "4b", "ggml-org/gemma-3-4b-it-GGUF"},
    {"gemma3", "270m", "ggml-org/gemma-3-270m-it-GGUF"},
    {"gemma3", "1b", "ggml-org/gemma-3-1b-it-GGUF"},
    {"gemma3", "12b", "ggml-org/gemma-3-12b-it-GGUF"},
    {"gemma3", "27b", "ggml-org/gemma-3-27b-it-GGUF"},
    {"gemma3n", "e4b", "ggml-org/gemma-3n-E4B-it-GGUF"},
    {"gemma3n", "e2b", "ggml-org/gemma-3n-E2B-it-GGUF"},
    {"embeddinggemma", "300m", "ggml-org/embeddinggemma-300M-GGUF"},
    {"mistral", "7b", "bartowski/Mistral-7B-Instruct-v0.3-GGUF"},
    {"mistral-nemo", "12b", "bartowski/Mistral-Nemo-Instruct-2407-GGUF"},
    {"mistral-small", "24b", "unsloth/Mistral-Small-3.2-24B-Instruct-2506-GGUF"},
    {"ministral-3", "8b", "mistralai/Ministral-3-8B-Instruct-2512-GGUF"},
    {"ministral-3", "3b", "mistralai/Ministral-3-3B-Instruct-2512-GGUF"},
    {"ministral-3", "14b", "mistralai/Ministral-3-14B-Instruct-2512-GGUF"},
    {"smollm2", "360m", "HuggingFaceTB/SmolLM2-360M-Instruct"},
    {"smollm2", "135m", "HuggingFaceTB/SmolLM2-135M-Instruct"},
    {"smolvlm", "256m", "HuggingFaceTB/SmolVLM-256M-Instruct"},
    {"all-minilm", "22m", "sentence-transformers/all-MiniLM-L6-v2"},
};

}  // namespace

absl::StatusOr<std::optional<ModelName>> ExpandShortName(std::string_view text) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(absl::AsciiStrToLower(Cat(text)), absl::MaxSplits(':', 1));
  const std::pair<std::string, std::string> tag =
      absl::StrSplit(parts.second, absl::MaxSplits(absl::ByAnyChar("-:"), 1));
  std::vector<std::string> choices;
  for (const ShortName& row : kShortNames) {
    if (row.name != parts.first) continue;
    if (tag.first.empty() || tag.first == "latest" || tag.first == row.size)
      return ModelName{.repository = Cat(row.repository), .quant = tag.second};
    choices.push_back(Cat(row.name, ":", row.size));
  }
  if (choices.empty()) return std::nullopt;
  return absl::NotFoundError(
      Cat("there is no model at ", text, "; write ", absl::StrJoin(choices, " or "), ", with any quant after a dash"));
}

std::vector<std::string> ShortNamesOf(const ModelName& name) {
  const ShortName* row = std::ranges::find(kShortNames, name.repository, &ShortName::repository);
  if (row == std::end(kShortNames) || name.revision != kMainBranch || name.quant.ends_with(".gguf")) return {};
  const std::string sized = Cat(row->name, ":", row->size);
  std::vector<std::string> names;
  if (name.quant.empty() || name.quant == "Q4_K_M") {  // The default quant.
    names.push_back(sized);
    if (row == std::ranges::find(kShortNames, row->name, &ShortName::name)) names.emplace_back(row->name);
  }
  if (!name.quant.empty()) names.push_back(Cat(sized, "-", absl::AsciiStrToLower(name.quant)));
  return names;
}

}  // namespace gemcut::hub
