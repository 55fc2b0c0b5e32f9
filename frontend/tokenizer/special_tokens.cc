// Finds control tokens and ends of turn by their text. Gemma's files type <start_of_turn> as user-defined or normal,
// and some of OpenChat's name the wrong EOS.
#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "frontend/tokenizer/description.h"

namespace gemcut {
namespace {

using schema::TokenKind;

// These are control tokens, as is any with a bar, such as <|im_end|>. <s> and </s> are left out, because Gemma has them
// as HTML tags.
constexpr auto kControlTokens = std::to_array<std::string_view>(
    {"<bos>", "<eos>", "<start_of_turn>", "<end_of_turn>", "<start_of_image>", "<end_of_image>", "<image_soft_token>",
     "[INST]", "[/INST]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]",
     "[TOOL_CALLS]", "[TOOL_RESULTS]", "[/TOOL_RESULTS]"});

// Each of these ends a turn if it is a control token. After <|tool_response>, it is a tool's turn.
constexpr auto kEndsOfTurn = std::to_array<std::string_view>(
    {"</s>", "<eos>", "<|endoftext|>", "<|end_of_text|>", "<end_of_turn>", "<|end_of_turn|>", "<|im_end|>",
     "<|eot_id|>", "<|eom_id|>", "<|end|>", "<turn|>", "<|tool_response>"});

constexpr auto kBertTokens = std::to_array<std::pair<std::string_view, std::string_view>>({{"cls_token", "[CLS]"},
                                                                                           {"sep_token", "[SEP]"},
                                                                                           {"unk_token", "[UNK]"},
                                                                                           {"pad_token", "[PAD]"},
                                                                                           {"mask_token", "[MASK]"}});

// The HTML tags that Gemma has tokens for.
constexpr auto kHtmlTags = std::to_array<std::string_view>(
    {"a",   "b",   "bbox",  "blockquote", "body", "caption", "code",   "div",   "em", "footer", "h1",   "h2",
     "h3",  "h4",  "h5",    "h6",         "html", "i",       "iframe", "img",   "li", "s",      "span", "strong",
     "sub", "sup", "table", "tbody",      "td",   "tfoot",   "th",     "thead", "tr", "u",      "ul"});

bool IsBracketed(std::string_view text) {
  return text.size() >= 3 &&
         ((text.front() == '<' && text.back() == '>') || (text.front() == '[' && text.back() == ']'));
}

bool IsKnownControl(std::string_view text) {
  if (!IsBracketed(text)) return false;
  // Operators such as <|> are too short to count.
  const bool has_bar = text.size() >= 5 && (text.starts_with("<|") || text.ends_with("|>") || text.starts_with("<｜"));
  return has_bar || std::ranges::count(kControlTokens, text) > 0;
}

bool IsHtmlTag(std::string_view bracketed) {
  std::string_view name = bracketed.substr(1, bracketed.size() - 2);
  if (name.starts_with('/')) name.remove_prefix(1);
  return std::ranges::count(kHtmlTags, name) > 0;
}

class SpecialTokens {
 public:
  explicit SpecialTokens(TokenizerDescription& tokenizer) : tokenizer_(tokenizer), ids_(tokenizer.tokens.size()) {
    for (int32_t id = 0; id < std::ssize(tokenizer.tokens); ++id) {
      const TokenDescription& token = tokenizer.tokens[id];
      if (token.spelling.empty()) continue;
      // Of two with one spelling, the added or control token is the one meant.
      const auto [entry, is_new] = ids_.emplace(token.spelling, id);
      if (!is_new && !token.mergeable && token.kind != TokenKind::Unused) entry->second = id;
    }
  }

  void Classify() {
    const bool is_bert = tokenizer_.alphabet == schema::Alphabet::WordPieces;
    if (is_bert) NameBertTokens();
    for (TokenDescription& token : tokenizer_.tokens) {
      if (token.kind == TokenKind::Control || IsKnownControl(token.spelling)) Guard(token, TokenKind::Control);
    }
    for (const auto& [name, spelling] : tokenizer_.named_tokens) GuardSpecial(spelling);
    for (const std::string& spelling : tokenizer_.other_special_tokens) GuardSpecial(spelling);
    for (const auto& [name, source] : tokenizer_.chat_templates) GuardMarkers(source);

    tokenizer_.bos = NamedOrFirstOf("bos_token", {"<bos>", "<s>"});
    tokenizer_.eos = NamedOrFirstOf("eos_token", {"<eos>", "</s>", "<|endoftext|>"});
    // Gemma 4 writes nonsense without BOS, and some of its files add none.
    const bool is_gemma4 = FindControl("<bos>") != kNoToken && FindControl("<|turn>") != kNoToken;
    tokenizer_.add_bos = (tokenizer_.add_bos || is_gemma4) && tokenizer_.bos != kNoToken;
    if (tokenizer_.add_eos) {
      const int32_t usual = is_bert ? Named("sep_token") : tokenizer_.eos;
      tokenizer_.closing = tokenizer_.closing_spelling.empty() ? usual : Find(tokenizer_.closing_spelling);
    }

    std::set<int32_t> ends = {tokenizer_.eos, Named("eot_token"), Named("eom_token")};
    for (const std::string_view spelling : kEndsOfTurn) ends.insert(FindControl(spelling));
    ends.erase(kNoToken);
    tokenizer_.end_of_turn.assign(ends.begin(), ends.end());
  }

 private:
  void NameBertTokens() {
    for (const auto& [name, usual] : kBertTokens) {
      if (Find(usual) != kNoToken) tokenizer_.named_tokens.emplace(name, usual);
    }
    if (Named("cls_token") != kNoToken)
      tokenizer_.named_tokens.emplace("bos_token", tokenizer_.named_tokens["cls_token"]);
    if (tokenizer_.unknown == kNoToken) tokenizer_.unknown = Named("unk_token");
  }

  // Makes the token reachable only by its spelling in trusted text.
  static void Guard(TokenDescription& token, TokenKind kind) {
    if (token.match == Match::kNormalizedWithPrefix) token.rules |= schema::LiteralRule::HoldsPrefix;
    token.kind = kind;
    token.match = Match::kRaw;
    token.mergeable = token.is_byte = false;
  }

  // An ordinary token stays one, although a file may name "!" as its padding.
  void GuardSpecial(std::string_view spelling) {
    const int32_t id = Find(spelling);
    if (id == kNoToken) return;
    TokenDescription& token = tokenizer_.tokens[id];
    if (!token.is_byte && (token.match != Match::kNever || IsBracketed(spelling))) Guard(token, TokenKind::Control);
  }

  // An added token that the template writes, such as </think>, gives a chat its structure, whatever it is called.
  void GuardMarkers(std::string_view source) {
    size_t open = std::string_view::npos;
    for (size_t at = 0; at < source.size(); ++at) {
      if (source[at] == '<' || source[at] == '[') open = at;
      if (open == std::string_view::npos || (source[at] != '>' && source[at] != ']')) continue;
      const std::string_view spelling = source.substr(open, at + 1 - open);
      open = std::string_view::npos;
      const int32_t id = Find(spelling);
      if (id == kNoToken || !IsBracketed(spelling) || IsHtmlTag(spelling)) continue;
      TokenDescription& token = tokenizer_.tokens[id];
      if (token.kind == TokenKind::Text && token.match != Match::kNever) Guard(token, TokenKind::Marker);
    }
  }

  int32_t Find(std::string_view spelling) const {
    const auto found = ids_.find(spelling);
    return found == ids_.end() ? kNoToken : found->second;
  }

  int32_t FindControl(std::string_view spelling) const {
    const int32_t id = Find(spelling);
    return id != kNoToken && tokenizer_.tokens[id].kind == TokenKind::Control ? id : kNoToken;
  }

  int32_t Named(const std::string& name) const {
    const auto found = tokenizer_.named_tokens.find(name);
    return found == tokenizer_.named_tokens.end() ? kNoToken : Find(found->second);
  }

  int32_t NamedOrFirstOf(const std::string& name, std::initializer_list<std::string_view> usual) {
    for (const std::string_view spelling : usual) {
      if (Named(name) == kNoToken && FindControl(spelling) != kNoToken) tokenizer_.named_tokens[name] = spelling;
    }
    return Named(name);
  }

  TokenizerDescription& tokenizer_;
  std::unordered_map<std::string_view, int32_t> ids_;
};

}  // namespace

void ClassifySpecialTokens(TokenizerDescription& tokenizer) { SpecialTokens(tokenizer).Classify(); }

}  // namespace gemcut
