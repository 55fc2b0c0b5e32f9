#include "frontend/tokenizer/read_tokenizer.h"

#include <array>
#include <optional>
#include <utility>

#include "frontend/checkpoint/file_names.h"
#include "frontend/gguf/gguf.h"
#include "frontend/tokenizer/description.h"
#include "runtime/platform/input_log.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

using MaybeTokenizer = absl::StatusOr<std::optional<TokenizerDescription>>;

// A folder's tokenizer is the first of these that it has. Fine-tuning adds its tokens only to tokenizer.json.
constexpr std::array kFormats = {
    std::pair{"tokenizer.json", &ReadTokenizerJson},
    std::pair{"tokenizer.model", &ReadSentencePieceModel},
    std::pair{"tekken.json", &ReadTekkenJson},
    std::pair{"vocab.txt", &ReadVocabTxt},
};

MaybeTokenizer FromGguf(const GgufFile& gguf, const Family* family) {
  ASSIGN_OR_RETURN(const std::string_view model, gguf.Get<std::string_view>("tokenizer.ggml.model", "none"));
  if (model == "none" || model == "no_vocab") return std::nullopt;
  return ReadGgufTokenizer(gguf, family);
}

MaybeTokenizer FromFolder(const fs::path& folder) {
  for (const auto& [name, read] : kFormats) {
    if (!IsListed(folder / name)) continue;
    ASSIGN_OR_RETURN(TokenizerDescription tokenizer, read(folder / name));
    RETURN_IF_ERROR(ReadTokenizerSettings(folder, tokenizer));
    return tokenizer;
  }
  for (const auto& [name, chat_template] : kMistralTokenizers) {
    if (!IsListed(folder / name)) continue;
    ASSIGN_OR_RETURN(TokenizerDescription tokenizer, ReadSentencePieceModel(folder / name));
    if (chat_template != nullptr) tokenizer.chat_templates["default"] = chat_template;
    RETURN_IF_ERROR(ReadTokenizerSettings(folder, tokenizer));
    return tokenizer;
  }
  if (IsListed(folder / "vocab.json")) {
    return Invalid("the tokenizer in ", folder,
                   " is a vocab.json, which gemcut does not read; put the model's tokenizer.json beside it");
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::string> ReadTokenizer(const Checkpoint& checkpoint) {
  ASSIGN_OR_RETURN(std::optional<TokenizerDescription> tokenizer,
                   checkpoint.gguf ? FromGguf(*checkpoint.gguf, checkpoint.family) : FromFolder(checkpoint.path));
  if (!tokenizer) return std::string();
  ClassifySpecialTokens(*tokenizer);
  return SerializeTokenizer(*tokenizer);
}

}  // namespace gemcut
