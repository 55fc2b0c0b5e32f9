// The tokenizer.* keys of a GGUF file.
#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "frontend/checkpoint/family.h"
#include "frontend/gguf/gguf.h"
#include "frontend/tokenizer/description.h"
#include "frontend/tokenizer/patterns.h"
#include "runtime/platform/unicode.h"

namespace gemcut {
namespace {

enum class Algorithm { kSentencePiece, kCharacterBpe, kByteLevelBpe, kWordPiece };

// GGUF names each algorithm after the first model that used it, whichever family the file holds.
absl::StatusOr<Algorithm> ReadAlgorithm(const GgufFile& gguf) {
  ASSIGN_OR_RETURN(const std::string_view name, gguf.Get<std::string_view>("tokenizer.ggml.model"));
  if (name == "gpt2") return Algorithm::kByteLevelBpe;
  if (name == "bert") return Algorithm::kWordPiece;
  if (name == "gemma4") return Algorithm::kCharacterBpe;
  if (name != "llama") return UnsupportedTokenizer(gguf.path(), Cat("the tokenizer ", Quoted(name)));
  // Ollama writes "llama" for character BPE too, and marks it with a pre-tokenizer and merges.
  const bool is_marked = gguf.Get<std::string_view>("tokenizer.ggml.pre").value_or("") == "gemma4";
  return is_marked && gguf.Has("tokenizer.ggml.merges") ? Algorithm::kCharacterBpe : Algorithm::kSentencePiece;
}

// GGUF names a byte-level pre-tokenizer, and leaves what the name means to the reader.
absl::Status ReadPreTokenizer(const GgufFile& gguf, TokenizerDescription& tokenizer) {
  if (!gguf.Has("tokenizer.ggml.pre")) {
    return Invalid(gguf.path(), " does not name its pre-tokenizer in tokenizer.ggml.pre; use a newer conversion");
  }
  ASSIGN_OR_RETURN(std::string_view name, gguf.Get<std::string_view>("tokenizer.ggml.pre"));
  if (name == "default" && gguf.Has("mistral3.vision.block_count")) name = "tekken";  // As Ollama writes it.
  if (name == "gpt-2") {
    tokenizer.patterns = {patterns::kGpt2};
  } else if (name == "smollm") {
    tokenizer.patterns = {patterns::kEachDigit, patterns::kGpt2};
  } else if (name == "qwen2" || name == "deepseek-r1-qwen") {
    tokenizer.patterns = {patterns::kQwen2};
    tokenizer.nfc = true;
  } else if (name == "llama-bpe" || name == "llama3" || name == "llama-v3") {
    tokenizer.patterns = {patterns::kLlama3};
    tokenizer.whole_words = tokenizer.add_bos = true;
  } else if (name == "tekken" || name == "pixtral") {
    tokenizer.patterns = {patterns::kTekken};
    tokenizer.whole_words = tokenizer.add_bos = true;
  } else {
    return UnsupportedTokenizer(gguf.path(), Cat("the pre-tokenizer ", Quoted(name)));
  }
  return absl::OkStatus();
}

// An array with an element for each token.
template <typename T>
absl::StatusOr<std::vector<T>> ReadColumn(const GgufFile& gguf, std::string_view key, size_t tokens, T if_missing) {
  if (!gguf.Has(key)) return std::vector<T>(tokens, if_missing);
  ASSIGN_OR_RETURN(std::vector<T> column, gguf.GetArray<T>(key));
  if (column.size() == tokens) return column;
  return Damaged(gguf.path(), Cat(key, " has ", column.size(), " entries for ", tokens, " tokens"));
}

absl::Status ReadTokens(const GgufFile& gguf, TokenizerDescription& tokenizer) {
  constexpr int32_t kNormal = 1;
  constexpr int32_t kUnknown = 2;
  ASSIGN_OR_RETURN(const auto spellings, gguf.GetArray<std::string_view>("tokenizer.ggml.tokens"));
  RETURN_IF_ERROR(CheckTokenizerLimit(gguf.path(), "tokens", spellings.size(), kMaxTokens));
  ASSIGN_OR_RETURN(const auto scores, ReadColumn(gguf, "tokenizer.ggml.scores", spellings.size(), 0.0f));
  ASSIGN_OR_RETURN(const auto types, ReadColumn(gguf, "tokenizer.ggml.token_type", spellings.size(), kNormal));
  const bool has_byte_fallback = tokenizer.alphabet == schema::Alphabet::Characters;
  tokenizer.tokens.reserve(spellings.size());
  for (int32_t id = 0; id < std::ssize(spellings); ++id) {
    std::optional<TokenDescription> token = TokenOfType(spellings[id], scores[id], types[id]);
    if (!token) return Damaged(gguf.path(), Cat("token ", id, " has the unknown type ", types[id]));
    // Some converters give byte tokens the normal type.
    if (has_byte_fallback && ByteOfSpelling(token->spelling)) token->is_byte = true;
    if (has_byte_fallback && types[id] == kUnknown && tokenizer.unknown == kNoToken) tokenizer.unknown = id;
    tokenizer.tokens.push_back(*std::move(token));
  }
  return absl::OkStatus();
}

absl::Status ReadMerges(const GgufFile& gguf, TokenizerDescription& tokenizer) {
  ASSIGN_OR_RETURN(const auto lines, gguf.GetArray<std::string_view>("tokenizer.ggml.merges"));
  RETURN_IF_ERROR(CheckTokenizerLimit(gguf.path(), "merges", lines.size(), kMaxMerges));
  tokenizer.merges.emplace().reserve(lines.size());
  for (const std::string_view line : lines) {
    std::optional<MergeDescription> merge = ParseMerge(line);
    if (!merge) return Damaged(gguf.path(), Cat("the merge ", Quoted(line), " is not a pair"));
    tokenizer.merges->push_back(*std::move(merge));
  }
  return absl::OkStatus();
}

// GGUF marks the pieces that start a word, where BERT's own files mark those that continue one.
absl::Status ReadWordPieces(const GgufFile& gguf, TokenizerDescription& tokenizer) {
  bool has_capitals = false;
  for (TokenDescription& token : tokenizer.tokens) {
    if (token.spelling.starts_with(unicode::kSpaceMark)) {
      token.spelling.erase(0, unicode::kSpaceMark.size());
    } else if (token.mergeable && !(token.spelling.starts_with('[') && token.spelling.ends_with(']'))) {
      token.spelling.insert(0, "##");
    }
    has_capitals = has_capitals || token.spelling == "A";
  }
  tokenizer.merges.emplace();
  tokenizer.add_bos = tokenizer.add_eos = true;
  BertNormalizer& normalizer = tokenizer.bert_normalizer.emplace();
  ASSIGN_OR_RETURN(normalizer.lowercase, gguf.Get<bool>("tokenizer.ggml.normalizer.lowercase", !has_capitals));
  ASSIGN_OR_RETURN(normalizer.strip_accents,
                   gguf.Get<bool>("tokenizer.ggml.normalizer.strip_accents", normalizer.lowercase));
  return absl::OkStatus();
}

absl::Status ReadNamedTokens(const GgufFile& gguf, TokenizerDescription& tokenizer) {
  constexpr int64_t kNone = 0xFFFFFFFF;
  // The format misspells "separator".
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kNames = {{
      {"bos", "bos_token"},
      {"eos", "eos_token"},
      {"eot", "eot_token"},
      {"eom", "eom_token"},
      {"unknown", "unk_token"},
      {"padding", "pad_token"},
      {"seperator", "sep_token"},
      {"mask", "mask_token"},
      {"cls", "cls_token"},
  }};
  for (const auto& [stem, variable] : kNames) {
    const std::string key = Cat("tokenizer.ggml.", stem, "_token_id");
    ASSIGN_OR_RETURN(const int64_t id, gguf.Get<int64_t>(key, kNone));
    if (id == kNone || id == kNoToken) continue;
    if (id < 0 || id >= std::ssize(tokenizer.tokens)) {
      return Damaged(gguf.path(), Cat(key, " is ", id, ", of ", tokenizer.tokens.size(), " tokens"));
    }
    tokenizer.named_tokens.emplace(variable, tokenizer.tokens[id].spelling);
  }
  return absl::OkStatus();
}

absl::Status ReadChatTemplates(const GgufFile& gguf, TokenizerDescription& tokenizer) {
  std::map<std::string_view, std::string> keys = {{"default", "tokenizer.chat_template"},
                                                  {"tool_use", "tokenizer.chat_template.tool_use"}};
  if (gguf.Has("tokenizer.chat_templates")) {
    ASSIGN_OR_RETURN(const auto names, gguf.GetArray<std::string_view>("tokenizer.chat_templates"));
    for (const std::string_view name : names) keys.emplace(name, Cat("tokenizer.chat_template.", name));
  }
  for (const auto& [name, key] : keys) {
    ASSIGN_OR_RETURN(const std::string_view source, gguf.Get<std::string_view>(key, ""));
    if (!source.empty()) tokenizer.chat_templates.emplace(name, source);
  }
  return absl::OkStatus();
}

// Many files of Mistral Small 3.1 have no template. Each version of Mistral's chats added a control token.
absl::Status NameMistralTemplate(const GgufFile& gguf, TokenizerDescription& tokenizer) {
  if (!tokenizer.chat_templates.empty() || std::ranges::count(tokenizer.patterns, patterns::kTekken) == 0) {
    return absl::OkStatus();
  }
  for (const char* key : {"general.name", "general.finetune"}) {
    ASSIGN_OR_RETURN(const std::string_view name, gguf.Get<std::string_view>(key, ""));
    if (absl::StrContains(absl::AsciiStrToLower(std::string(name)), "base")) return absl::OkStatus();
  }
  const auto has = [&](std::string_view text) {
    return std::ranges::count(tokenizer.tokens, text, &TokenDescription::spelling) != 0;
  };
  if (!has("[INST]") || has("[MODEL_SETTINGS]")) return absl::OkStatus();
  const int version = has("[CALL_ID]") && !has("[THINK]") ? 11 : has("[ARGS]") ? 13 : has("[SYSTEM_PROMPT]") ? 7 : 3;
  tokenizer.chat_templates["default"] = Cat("mistral-v", version, "-tekken");
  return absl::OkStatus();
}

// Ollama keeps its templates outside the model's file, and in a language of its own.
void SupplyGemma3Template(const GgufFile& gguf, TokenizerDescription& tokenizer) {
  if (!tokenizer.chat_templates.empty() || !gguf.Has("gemma3.vision.block_count")) return;
  tokenizer.chat_templates["default"] = R"(
{%- macro parts(content) %}
  {%- for part in ([{'type': 'text', 'text': content}] if content is string else content) %}
    {{- '<start_of_image>' if part.type == 'image' else part.text | trim }}
  {%- endfor %}
{%- endmacro %}
{%- set system = messages[0].content if messages[0].role == 'system' else none %}
{{- bos_token }}
{%- for message in messages[0 if system is none else 1:] %}
  {%- if (message.role == 'user') != (loop.index is odd) %}{{ raise_exception('roles must alternate') }}{% endif %}
  {{- '<start_of_turn>' + ('model' if message.role == 'assistant' else message.role) + '\n' }}
  {{- (system if system is string else system[0].text) + '\n\n' if loop.first and system is not none }}
  {{- parts(message.content) + '<end_of_turn>\n' }}
{%- endfor %}
{{- '<start_of_turn>model\n' if add_generation_prompt }})";
}

// Early files lack the key. Gemma's vocabulary never has a prefix, even in a file whose family is not known.
absl::Status ReadSpacePrefix(const GgufFile& gguf, bool usual, TokenizerDescription& tokenizer) {
  const std::vector<TokenDescription>& tokens = tokenizer.tokens;
  const bool has_gemmas_tokens = tokens.size() > 2 && tokens[1].spelling == "<eos>" && tokens[2].spelling == "<bos>";
  ASSIGN_OR_RETURN(const bool prefix, gguf.Get<bool>("tokenizer.ggml.add_space_prefix", usual && !has_gemmas_tokens));
  if (prefix) tokenizer.dummy_prefix = schema::DummyPrefix::EachStretch;
  tokenizer.later_space_serves_as_prefix = true;  // Templates write the space after a control token themselves.
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TokenizerDescription> ReadGgufTokenizer(const GgufFile& gguf, const Family* family) {
  ASSIGN_OR_RETURN(const Algorithm algorithm, ReadAlgorithm(gguf));
  TokenizerDescription tokenizer{.path = gguf.path()};
  if (algorithm == Algorithm::kByteLevelBpe) {
    tokenizer.alphabet = schema::Alphabet::Bytes;
    RETURN_IF_ERROR(ReadPreTokenizer(gguf, tokenizer));
  } else if (algorithm == Algorithm::kWordPiece) {
    tokenizer.alphabet = schema::Alphabet::WordPieces;
  } else {
    tokenizer.add_bos = true;
  }
  ASSIGN_OR_RETURN(tokenizer.add_bos, gguf.Get<bool>("tokenizer.ggml.add_bos_token", tokenizer.add_bos));
  ASSIGN_OR_RETURN(tokenizer.add_eos, gguf.Get<bool>("tokenizer.ggml.add_eos_token", false));
  RETURN_IF_ERROR(ReadTokens(gguf, tokenizer));
  if (tokenizer.alphabet == schema::Alphabet::Characters) {
    const bool usual = algorithm == Algorithm::kSentencePiece && (family == nullptr || family->gguf.add_space_prefix);
    RETURN_IF_ERROR(ReadSpacePrefix(gguf, usual, tokenizer));
  }
  if (algorithm == Algorithm::kWordPiece) {
    RETURN_IF_ERROR(ReadWordPieces(gguf, tokenizer));
  } else if (algorithm != Algorithm::kSentencePiece) {
    RETURN_IF_ERROR(ReadMerges(gguf, tokenizer));
  }
  RETURN_IF_ERROR(ReadNamedTokens(gguf, tokenizer));
  RETURN_IF_ERROR(ReadChatTemplates(gguf, tokenizer));
  RETURN_IF_ERROR(NameMistralTemplate(gguf, tokenizer));
  SupplyGemma3Template(gguf, tokenizer);
  return tokenizer;
}

}  // namespace gemcut
