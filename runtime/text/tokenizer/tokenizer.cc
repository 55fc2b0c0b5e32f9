#include "runtime/text/tokenizer/tokenizer.h"

#include <algorithm>
#include <utility>

#include "runtime/platform/unicode.h"
#include "runtime/text/tokenizer/text_encoder.h"

namespace gemcut {
namespace {

constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

std::optional<int32_t> IfToken(int32_t id) { return id == kNoToken ? std::nullopt : std::optional(id); }

bool PutsSpaceInFront(const schema::Tokenizer& stored) {
  return stored.dummy_prefix() != schema::DummyPrefix::Never || stored.alphabet() == schema::Alphabet::WordPieces;
}

}  // namespace

struct Tokenizer::State {
  Vocabulary vocabulary;
  std::vector<Pattern> patterns;

  const schema::Tokenizer& stored() const { return vocabulary.stored(); }

  absl::StatusOr<std::vector<int32_t>> Encode(std::string_view text, std::span<const TextRange> trusted,
                                              EncodeOptions options) const {
    if (text.size() > kMaxTextBytes) {
      return Invalid("the text has ", text.size(), " bytes, and the tokenizer takes at most ", kMaxTextBytes,
                     "; split it into parts");
    }
    if (!options.parse_special) trusted = {};
    ASSIGN_OR_RETURN(std::vector<int32_t> ids, EncodeStart(text, trusted, std::min(options.max_tokens, kMaxTextBytes)));
    const bool has_bos = !ids.empty() && ids.front() == stored().bos();
    if (options.add_bos && stored().add_bos() && !has_bos) ids.insert(ids.begin(), stored().bos());
    ids.resize(std::min(ids.size(), options.max_tokens));
    return ids;
  }

  // Encodes growing prefixes of the text, until one yields the wanted ids plus a margin for those that the cut affects.
  absl::StatusOr<std::vector<int32_t>> EncodeStart(std::string_view text, std::span<const TextRange> trusted,
                                                   size_t wanted) const {
    constexpr size_t kMargin = 2 * Vocabulary::kMaxTokenBytes, kUsualTokenBytes = 5;
    const size_t enough = wanted + kMargin;
    for (size_t bytes = enough * kUsualTokenBytes;;) {
      ASSIGN_OR_RETURN(std::vector<int32_t> ids, EncodeText(vocabulary, patterns, text.substr(0, bytes), trusted));
      if (bytes >= text.size() || ids.size() >= enough) return ids;
      bytes = bytes * enough / std::max(ids.size(), enough / 8) * 9 / 8;
    }
  }
};

absl::StatusOr<Tokenizer> Tokenizer::Open(Bytes bytes) {
  ASSIGN_OR_RETURN(const Vocabulary vocabulary, Vocabulary::Open(bytes));
  std::vector<Pattern> patterns;
  for (const flatbuffers::String* source : *vocabulary.stored().patterns()) {
    ASSIGN_OR_RETURN(Pattern pattern, Pattern::Compile(source->string_view()));
    patterns.push_back(std::move(pattern));
  }
  Tokenizer tokenizer;
  tokenizer.state_ = std::make_shared<const State>(State{vocabulary, std::move(patterns)});
  return tokenizer;
}

absl::StatusOr<std::vector<int32_t>> Tokenizer::Encode(std::string_view text, EncodeOptions options) const {
  const TextRange all{0, text.size()};
  return state_->Encode(text, {&all, 1}, options);
}

absl::StatusOr<std::vector<int32_t>> Tokenizer::Encode(const Prompt& prompt, EncodeOptions options) const {
  std::string text;
  std::vector<TextRange> trusted;
  for (const PromptPiece& piece : prompt) {
    const size_t begin = text.size();
    text += piece.text;
    if (!piece.trusted) continue;
    if (trusted.empty() || trusted.back().end != begin) trusted.push_back({begin, begin});
    trusted.back().end = text.size();
  }
  return state_->Encode(text, trusted, options);
}

absl::StatusOr<EnclosedText> Tokenizer::EncodeEnclosed(std::string_view text, size_t max_tokens,
                                                       EncodeOptions options) const {
  const std::optional<int32_t> closing = IfToken(state_->stored().closing());
  const size_t enclosing = size_t{options.add_bos && adds_bos()} + size_t{closing.has_value()};
  if (max_tokens <= enclosing) {
    return Invalid("a limit of ", max_tokens, " tokens leaves no room for text; raise it to at least ", enclosing + 1);
  }
  options.max_tokens = std::min(max_tokens, SIZE_MAX - kCountedExcess) + kCountedExcess;
  ASSIGN_OR_RETURN(std::vector<int32_t> ids, Encode(text, options));
  const size_t kept = std::min(ids.size(), closing ? max_tokens - 1 : max_tokens);
  const size_t dropped = ids.size() - kept;
  ids.resize(kept);
  if (closing) ids.push_back(*closing);
  return EnclosedText{std::move(ids), dropped, kept + dropped == options.max_tokens};
}

std::string Tokenizer::Decode(std::span<const int32_t> ids) const {
  StreamDecoder decoder(*this);
  std::string text;
  for (const int32_t id : ids) text += decoder.Push(id);
  text += decoder.Flush();
  return text;
}

int32_t Tokenizer::size() const { return state_->vocabulary.size(); }
std::string_view Tokenizer::TokenText(int32_t id) const { return state_->vocabulary.Text(id); }
bool Tokenizer::IsControl(int32_t id) const { return state_->vocabulary.Kind(id) == schema::TokenKind::Control; }
std::optional<int32_t> Tokenizer::bos_id() const { return IfToken(state_->stored().bos()); }
std::optional<int32_t> Tokenizer::eos_id() const { return IfToken(state_->stored().eos()); }
bool Tokenizer::adds_bos() const { return state_->stored().add_bos(); }

std::vector<int32_t> Tokenizer::end_of_turn_ids() const {
  const auto& ids = *state_->stored().end_of_turn();
  return {ids.data(), ids.data() + ids.size()};
}

std::string_view Tokenizer::chat_template(std::string_view name) const { return chat_templates()[name]; }

std::map<std::string_view, std::string_view> Tokenizer::chat_templates() const {
  std::map<std::string_view, std::string_view> templates;
  for (const schema::NamedText* entry : *state_->stored().chat_templates()) {
    templates.emplace(entry->name()->string_view(), entry->text()->string_view());
  }
  return templates;
}

std::map<std::string, std::string> Tokenizer::template_variables() const {
  std::map<std::string, std::string> variables;
  for (const schema::NamedText* entry : *state_->stored().template_variables()) {
    variables.emplace(entry->name()->str(), entry->text()->str());
  }
  return variables;
}

StreamDecoder::StreamDecoder(Tokenizer tokenizer, Position position)
    : tokenizer_(std::move(tokenizer)),
      drop_space_(position == Position::kStart && PutsSpaceInFront(tokenizer_.state_->stored())) {}

std::string StreamDecoder::Push(int32_t id) {
  std::string_view bytes = tokenizer_.TokenText(id);
  if (bytes.empty() || tokenizer_.IsControl(id)) return {};
  if (std::exchange(drop_space_, false) && bytes.front() == ' ') bytes.remove_prefix(1);
  unfinished_ += bytes;

  std::string chunk;
  std::string_view rest = unfinished_;
  while (!rest.empty()) {
    const unicode::Character character = unicode::First(rest);
    if (character.state == unicode::Character::kUnfinished) break;
    chunk += character.state == unicode::Character::kValid ? rest.substr(0, character.bytes) : kReplacementCharacter;
    rest.remove_prefix(character.bytes);
  }
  unfinished_.erase(0, unfinished_.size() - rest.size());
  return chunk;
}

std::string StreamDecoder::Flush() {
  return std::exchange(unfinished_, {}).empty() ? std::string() : std::string(kReplacementCharacter);
}

}  // namespace gemcut
