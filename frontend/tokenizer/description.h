// A tokenizer as its files describe it, and the steps that fill the description in and store it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/checkpoint/errors.h"
#include "runtime/artifact/vocabulary.h"

namespace gemcut {

class GgufFile;
struct Family;

inline constexpr size_t kMaxTokens = size_t{1} << 21;
inline constexpr size_t kMaxMerges = size_t{1} << 22;
inline constexpr size_t kMaxWordCharacters = 1024;
inline constexpr size_t kMaxTokenizerFileBytes = size_t{128} << 20;
inline constexpr size_t kMaxChatTemplateBytes = size_t{16} << 20;

// Whether a token is cut out of the text before merging, and at which step.
enum class Match : uint8_t { kNever, kRaw, kNormalized, kNormalizedWithPrefix };

struct TokenDescription {
  std::string spelling;  // As the file has it: "▁the", "Ġthe", "<0x0A>", "##ing".
  float score = 0;
  schema::TokenKind kind = schema::TokenKind::Unused;
  bool mergeable = false;
  bool is_byte = false;
  Match match = Match::kNever;
  schema::LiteralRule rules{};
  bool sees_space_marks = false;  // The tokenizers library looks for it once spaces have become U+2581.
};

struct MergeDescription {
  std::string left, right;
};

// With the defaults of the tokenizers library.
struct BertNormalizer {
  bool clean = true;
  bool space_ideographs = true;
  std::optional<bool> strip_accents;  // Defaults to `lowercase`.
  bool lowercase = true;
};

struct TokenizerDescription {
  std::filesystem::path path;  // The file that has the vocabulary.
  std::vector<TokenDescription> tokens;
  std::optional<std::vector<MergeDescription>> merges;  // Best first. Without them, the tokens' scores decide.

  // As in tokenizer.fbs.
  schema::Alphabet alphabet = schema::Alphabet::Characters;
  bool nfc = false;
  schema::DummyPrefix dummy_prefix = schema::DummyPrefix::Never;
  bool space_serves_as_prefix = false;
  bool later_space_serves_as_prefix = false;
  std::vector<std::string_view> patterns;  // From patterns.h.
  bool whole_words = false;
  int32_t unknown = kNoToken;
  bool fuse_unknown = true;
  std::optional<BertNormalizer> bert_normalizer;
  size_t max_word_characters = 100;
  bool add_bos = false;
  bool add_eos = false;  // Ends an encoder's text with `closing_spelling`, or else with [SEP] or EOS.
  std::string closing_spelling;
  std::map<std::string, std::string> chat_templates;

  std::map<std::string, std::string> named_tokens;  // "bos_token" is "<s>".
  std::vector<std::string> other_special_tokens;

  // Found by ClassifySpecialTokens.
  int32_t bos = kNoToken;
  int32_t eos = kNoToken;
  int32_t closing = kNoToken;
  std::vector<int32_t> end_of_turn;
};

// A token of one of SentencePiece's types, which GGUF uses too. Empty for an unknown type.
std::optional<TokenDescription> TokenOfType(std::string_view spelling, float score, int64_t type);

// The value of "<0x0A>".
std::optional<uint8_t> ByteOfSpelling(std::string_view spelling);

// Reads "left right".
std::optional<MergeDescription> ParseMerge(std::string_view line);

absl::Status UnsupportedTokenizer(const std::filesystem::path& path, std::string_view feature);
absl::Status CheckTokenizerLimit(const std::filesystem::path& path, std::string_view what, size_t count, size_t limit);

// The text of a file that people may have saved by hand, as UTF-8 with line feeds.
absl::StatusOr<std::string> ReadTokenizerText(const std::filesystem::path& path, size_t limit);

absl::StatusOr<TokenizerDescription> ReadGgufTokenizer(const GgufFile& gguf, const Family* family);
absl::StatusOr<TokenizerDescription> ReadTokenizerJson(const std::filesystem::path& path);
absl::StatusOr<TokenizerDescription> ReadSentencePieceModel(const std::filesystem::path& path);
absl::StatusOr<TokenizerDescription> ReadTekkenJson(const std::filesystem::path& path);
absl::StatusOr<TokenizerDescription> ReadVocabTxt(const std::filesystem::path& path);

// Adds what transformers keeps in other files of the folder: special and added tokens, options and chat templates.
absl::Status ReadTokenizerSettings(const std::filesystem::path& folder, TokenizerDescription& tokenizer);

// The chat template in those files, or empty.
absl::StatusOr<std::string> ReadDefaultChatTemplate(const std::filesystem::path& folder);

// Decides which tokens are control tokens and which end a turn, as files often mislabel both.
void ClassifySpecialTokens(TokenizerDescription& tokenizer);

// Builds the tables, and returns a tokenizer.fbs buffer.
absl::StatusOr<std::string> SerializeTokenizer(const TokenizerDescription& tokenizer);

// Byte-level vocabularies spell any bytes in printable characters, as GPT-2's does: " a" is "Ġa".
std::string SpellBytes(std::string_view bytes);
// The inverse. Returns nothing if no bytes are spelled that way.
std::optional<std::string> BytesOfSpelling(std::string_view spelling);

}  // namespace gemcut
