// The files that transformers keeps beside a vocabulary.
#include <utility>

#include "absl/strings/numbers.h"
#include "frontend/checkpoint/json_file.h"
#include "frontend/tokenizer/json_fields.h"
#include "runtime/platform/input_log.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;
using json_fields::Field;
using json_fields::Flag;
using json_fields::Json;
using json_fields::Text;

absl::StatusOr<Json> ReadOptionalJson(const fs::path& path) {
  if (!IsListed(path)) return Json(Json::object());
  return ReadJsonFile(path);
}

// A token is named by "<s>" or by {"content": "<s>", ...}.
std::string_view Content(const Json& token) { return Text(token.is_object() ? Field(token, "content") : token); }

void ReadNamedTokens(const Json& settings, TokenizerDescription& tokenizer) {
  for (const auto& [key, value] : settings.get_ref<const Json::object_t&>()) {
    if (key.ends_with("_token") && !Content(value).empty()) {
      tokenizer.named_tokens[key] = Content(value);
    } else if (key.ends_with("_special_tokens") && value.is_object()) {
      ReadNamedTokens(value, tokenizer);
    } else if (key.ends_with("_special_tokens")) {
      for (const Json& token : value) tokenizer.other_special_tokens.emplace_back(Content(token));
    }
  }
}

absl::Status AddToken(const Json& id, const Json& entry, const fs::path& path, TokenizerDescription& tokenizer) {
  if (!Field(entry, "content").is_string()) return Damaged(path, "an added token has no content");
  ASSIGN_OR_RETURN(TokenDescription* const token, json_fields::TokenAt(id, path, tokenizer));
  const bool is_same = token->spelling == Content(entry);
  // A tokenizer.json lists its own added tokens, whereas these files are the only way to rename a piece of a model.
  if (!is_same && !token->spelling.empty() && tokenizer.merges) return absl::OkStatus();
  json_fields::DescribeAddedToken(entry, is_same && token->match != Match::kNever ? token->match : Match::kRaw, *token);
  return absl::OkStatus();
}

absl::Status ReadAddedTokens(const fs::path& folder, const Json& config, TokenizerDescription& tokenizer) {
  if (const Json& listed = Field(config, "added_tokens_decoder"); listed.is_object()) {
    for (const auto& [key, entry] : listed.get_ref<const Json::object_t&>()) {
      uint64_t id = 0;
      const bool is_number = absl::SimpleAtoi(key, &id);
      RETURN_IF_ERROR(AddToken(is_number ? Json(id) : Json(), entry, folder / "tokenizer_config.json", tokenizer));
    }
  }
  const fs::path path = folder / "added_tokens.json";
  ASSIGN_OR_RETURN(const Json added, ReadOptionalJson(path));
  for (const auto& [content, id] : added.get_ref<const Json::object_t&>()) {
    Json entry;
    entry["content"] = content;
    RETURN_IF_ERROR(AddToken(id, entry, path, tokenizer));
  }
  return absl::OkStatus();
}

// As in transformers, these override a tokenizer.json too.
void ReadBertOptions(const Json& config, BertNormalizer& normalizer) {
  normalizer.lowercase = Flag(config, "do_lower_case", normalizer.lowercase);
  normalizer.space_ideographs = Flag(config, "tokenize_chinese_chars", normalizer.space_ideographs);
  if (Field(config, "strip_accents").is_boolean()) normalizer.strip_accents = Flag(config, "strip_accents");
}

// A tokenizer.json states its own rules, and older configs only add BOS and EOS to them.
void ReadOptions(const Json& config, TokenizerDescription& tokenizer) {
  if (tokenizer.bert_normalizer) ReadBertOptions(config, *tokenizer.bert_normalizer);
  tokenizer.add_eos = tokenizer.add_eos || Flag(config, "add_eos_token");
  if (tokenizer.merges) {
    tokenizer.add_bos = tokenizer.add_bos || Flag(config, "add_bos_token");
    return;
  }
  tokenizer.add_bos = Flag(config, "add_bos_token", tokenizer.add_bos);
  if (tokenizer.dummy_prefix == schema::DummyPrefix::Never) return;
  if (!Flag(config, "legacy", true)) tokenizer.dummy_prefix = schema::DummyPrefix::AtStart;
  if (!Flag(config, "add_prefix_space", true)) tokenizer.dummy_prefix = schema::DummyPrefix::Never;
}

// Either one template or a list of {"name": ..., "template": ...}.
void ReadListedTemplates(const Json& settings, TokenizerDescription& tokenizer) {
  const Json& listed = Field(settings, "chat_template");
  if (!Text(listed).empty()) tokenizer.chat_templates = {{"default", std::string(Text(listed))}};
  if (!listed.is_array()) return;
  for (const Json& entry : listed) {
    tokenizer.chat_templates[std::string(Text(Field(entry, "name")))] = Text(Field(entry, "template"));
  }
}

// Each source overrides those before it. A new default also ends their other templates, which were written to match.
absl::Status ReadChatTemplates(const fs::path& folder, const Json& config, TokenizerDescription& tokenizer) {
  ASSIGN_OR_RETURN(const Json processor, ReadOptionalJson(folder / "chat_template.json"));
  ReadListedTemplates(processor, tokenizer);
  ReadListedTemplates(config, tokenizer);
  if (const fs::path path = folder / "chat_template.jinja"; IsListed(path)) {
    tokenizer.chat_templates.clear();
    ASSIGN_OR_RETURN(tokenizer.chat_templates["default"], ReadTokenizerText(path, kMaxChatTemplateBytes));
  }
  for (const fs::path& file : Glob(folder / "additional_chat_templates", "*.jinja")) {
    ASSIGN_OR_RETURN(tokenizer.chat_templates[file.stem().string()], ReadTokenizerText(file, kMaxChatTemplateBytes));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ReadDefaultChatTemplate(const fs::path& folder) {
  ASSIGN_OR_RETURN(const Json config, ReadOptionalJson(folder / "tokenizer_config.json"));
  TokenizerDescription tokenizer;
  RETURN_IF_ERROR(ReadChatTemplates(folder, config, tokenizer));
  return std::move(tokenizer.chat_templates["default"]);
}

absl::Status ReadTokenizerSettings(const fs::path& folder, TokenizerDescription& tokenizer) {
  ASSIGN_OR_RETURN(const Json config, ReadOptionalJson(folder / "tokenizer_config.json"));
  ASSIGN_OR_RETURN(const Json names, ReadOptionalJson(folder / "special_tokens_map.json"));
  // As in transformers, the map overrides only a config from before added_tokens_decoder.
  const bool config_wins = config.contains("added_tokens_decoder");
  ReadNamedTokens(config_wins ? names : config, tokenizer);
  ReadNamedTokens(config_wins ? config : names, tokenizer);
  ReadOptions(config, tokenizer);
  RETURN_IF_ERROR(ReadAddedTokens(folder, config, tokenizer));
  return ReadChatTemplates(folder, config, tokenizer);
}

}  // namespace gemcut
