// Builds the tables that tokenizer.fbs describes.
#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/strings/str_replace.h"
#include "frontend/tokenizer/description.h"
#include "runtime/artifact/bert_normalizer.h"
#include "runtime/platform/unicode.h"

namespace gemcut {
namespace {

using schema::TokenKind;

constexpr size_t kMaxVocabularyBytes = size_t{64} << 20;
constexpr size_t kMaxLiteralBytes = size_t{4} << 20;

// The bytes that a spelling stands for, or nothing if no text is spelled that way.
std::optional<std::string> Unescape(std::string_view spelling, schema::Alphabet alphabet) {
  if (alphabet == schema::Alphabet::WordPieces) {
    if (spelling.empty() || spelling.find(' ') != std::string_view::npos) return std::nullopt;
    return spelling.starts_with("##") ? std::string(spelling.substr(2)) : Cat(" ", spelling);
  }
  if (alphabet == schema::Alphabet::Characters) {
    if (spelling.find(' ') != std::string_view::npos) return std::nullopt;
    return unicode::SpaceMarksToSpaces(spelling);
  }
  return BytesOfSpelling(spelling);
}

struct Literal {
  int32_t token;
  schema::LiteralRule rules;
};
using Literals = std::map<std::string, Literal>;

schema::LiteralRule RulesOf(const TokenDescription& token) {
  using enum schema::LiteralRule;
  const bool eats_space = (token.rules & (EatsSpaceBefore | EatsSpaceAfter)) != NONE;
  return eats_space && token.sees_space_marks ? token.rules | SparesSpaceMarks : token.rules;
}

// Lays the nodes out breadth first, which makes each one's children adjacent.
std::vector<schema::LiteralNode> BuildTrie(const Literals& literals) {
  struct Subtree {
    Literals::const_iterator begin, end;  // The literals that share their first `depth` bytes.
    size_t depth;
  };
  std::vector<Subtree> subtrees = {{literals.begin(), literals.end(), 0}};
  std::vector<schema::LiteralNode> nodes;
  while (nodes.size() < subtrees.size()) {
    auto [begin, end, depth] = subtrees[nodes.size()];
    const auto label = static_cast<uint8_t>(depth == 0 ? 0 : begin->first[depth - 1]);
    const Literal here = begin != end && begin->first.size() == depth ? (begin++)->second : Literal{kNoToken, {}};
    const size_t first_child = subtrees.size();
    for (; begin != end; ++begin) {
      if (subtrees.size() == first_child || subtrees.back().begin->first[depth] != begin->first[depth]) {
        subtrees.push_back({begin, begin, depth + 1});
      }
      ++subtrees.back().end;
    }
    nodes.emplace_back(here.token, first_child, subtrees.size() - first_child, label, here.rules);
  }
  return nodes;
}

// PCRE2's \s also takes U+180E, which Unicode no longer counts as a space.
std::string ToPcre2(std::string_view pattern) {
  return absl::StrReplaceAll(std::string(pattern), {{"\\s", "\\p{White_Space}"}, {"\\S", "\\P{White_Space}"}});
}

schema::BertStep BertSteps(const std::optional<BertNormalizer>& normalizer) {
  schema::BertStep steps{};
  if (!normalizer) return steps;
  if (normalizer->clean) steps |= schema::BertStep::Clean;
  if (normalizer->space_ideographs) steps |= schema::BertStep::SpaceIdeographs;
  if (normalizer->strip_accents.value_or(normalizer->lowercase)) steps |= schema::BertStep::StripAccents;
  if (normalizer->lowercase) steps |= schema::BertStep::Lowercase;
  return steps;
}

std::vector<std::unique_ptr<schema::NamedTextT>> NamedTexts(const std::map<std::string, std::string>& texts) {
  std::vector<std::unique_ptr<schema::NamedTextT>> entries;
  for (const auto& [name, text] : texts) {
    entries.push_back(std::make_unique<schema::NamedTextT>());
    entries.back()->name = name;
    entries.back()->text = text;
  }
  return entries;
}

class Serializer {
 public:
  explicit Serializer(const TokenizerDescription& tokenizer) : in_(tokenizer) {}

  absl::StatusOr<std::string> Run() && {
    RETURN_IF_ERROR(CheckSizes());
    out_.text_starts = {0};
    out_.slots.assign(std::bit_ceil(in_.tokens.size() * 3 / 2 + 1), kNoToken);
    out_.adjacent_bytes.resize(Vocabulary::kBytePairs / 8);
    out_.byte_tokens.assign(256, kNoToken);
    for (const TokenDescription& token : in_.tokens) RETURN_IF_ERROR(AddToken(token));
    StoreMerges(in_.merges ? ListedMerges() : ScoredMerges());
    out_.raw_literals = BuildTrie(raw_literals_);
    out_.normalized_literals = BuildTrie(normalized_literals_);
    StoreOptions();

    flatbuffers::FlatBufferBuilder builder;
    schema::FinishTokenizerBuffer(builder, schema::Tokenizer::Pack(builder, &out_));
    return std::string(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  }

 private:
  struct Merge {
    int32_t token;
    uint32_t rank, left_bytes;
  };

  absl::Status CheckSizes() const {
    if (in_.tokens.empty()) return Damaged(in_.path, "it has no tokens");
    size_t text_bytes = 0, literal_bytes = 0, template_bytes = 0;
    for (const TokenDescription& token : in_.tokens) {
      text_bytes += token.spelling.size();
      if (token.match != Match::kNever) literal_bytes += token.spelling.size();
    }
    for (const auto& [name, source] : in_.chat_templates) template_bytes += name.size() + source.size();
    RETURN_IF_ERROR(CheckTokenizerLimit(in_.path, "bytes of tokens", text_bytes, kMaxVocabularyBytes));
    RETURN_IF_ERROR(CheckTokenizerLimit(in_.path, "bytes of added tokens", literal_bytes, kMaxLiteralBytes));
    return CheckTokenizerLimit(in_.path, "bytes of chat templates", template_bytes, kMaxChatTemplateBytes);
  }

  absl::Status AddToken(const TokenDescription& token) {
    const auto id = static_cast<int32_t>(out_.kinds.size());
    if (std::isnan(token.score)) return Damaged(in_.path, Cat("the score of token ", id, " is not a number"));
    const std::optional<std::string> merged =
        token.mergeable && !token.is_byte ? Unescape(token.spelling, in_.alphabet) : std::nullopt;
    ASSIGN_OR_RETURN(const std::string text, merged ? *merged : TextOfUnmerged(token));
    RETURN_IF_ERROR(CheckTokenizerLimit(in_.path, "bytes in one token", text.size(), Vocabulary::kMaxTokenBytes));
    out_.kinds.push_back(token.kind);
    out_.text.insert(out_.text.end(), text.begin(), text.end());
    out_.text_starts.push_back(out_.text.size());
    if (text.empty()) return absl::OkStatus();

    const bool is_byte = token.is_byte || (merged && text.size() == 1 && in_.alphabet == schema::Alphabet::Bytes);
    if (is_byte) out_.byte_tokens[static_cast<uint8_t>(text[0])] = id;
    if (token.match != Match::kNever) {
      Literals& literals = token.match == Match::kRaw ? raw_literals_ : normalized_literals_;
      literals.insert_or_assign(LiteralText(token), Literal{id, RulesOf(token)});
      if (RulesOf(token) >= schema::LiteralRule::SparesSpaceMarks) NeedReader(3);  // That rule, or a later one.
    }
    return merged ? MakeFindable(id, text) : absl::OkStatus();
  }

  absl::StatusOr<std::string> TextOfUnmerged(const TokenDescription& token) const {
    if (token.is_byte) {
      if (const std::optional<uint8_t> byte = ByteOfSpelling(token.spelling)) return std::string(1, *byte);
      return Damaged(in_.path, Cat("the byte token ", Quoted(token.spelling), " names no byte"));
    }
    if (token.kind == TokenKind::Unused) return std::string();
    if (token.kind == TokenKind::Control || in_.alphabet == schema::Alphabet::Bytes) return token.spelling;
    if (in_.alphabet == schema::Alphabet::WordPieces) return Cat(" ", token.spelling);
    return unicode::SpaceMarksToSpaces(LiteralText(token));
  }

  // What the text must hold at the step that looks for the token.
  std::string LiteralText(const TokenDescription& token) const {
    if (token.match == Match::kRaw) return token.spelling;
    if (in_.bert_normalizer) return NormalizeForBert(token.spelling, BertSteps(in_.bert_normalizer));
    std::string text = in_.nfc ? unicode::ToNfc(token.spelling) : token.spelling;
    if (in_.alphabet == schema::Alphabet::Characters) text = unicode::SpaceMarksToSpaces(text);
    return token.match == Match::kNormalizedWithPrefix ? " " + text : text;
  }

  std::string_view TextOf(int32_t id) const {
    const size_t begin = out_.text_starts[id];
    return AsText(std::as_bytes(std::span(out_.text).subspan(begin, out_.text_starts[id + 1] - begin)));
  }

  // The slot that holds `text`, or else the free one where it belongs. Null if there is neither.
  int32_t* SlotFor(std::string_view text) {
    const uint64_t hash = Vocabulary::Hash(text);
    for (size_t probe = 0; probe < Vocabulary::kMaxProbes; ++probe) {
      int32_t& slot = out_.slots[(hash + probe) & (out_.slots.size() - 1)];
      if (slot == kNoToken || TextOf(slot) == text) return &slot;
    }
    return nullptr;
  }

  absl::Status MakeFindable(int32_t id, std::string_view text) {
    int32_t* const slot = SlotFor(text);
    if (slot == nullptr) return Damaged(in_.path, "too many of its tokens have the same hash");
    if (*slot == kNoToken) *slot = id;
    for (size_t i = 1; i < text.size(); ++i) {
      const size_t pair = Vocabulary::BytePair(text[i - 1], text[i]);
      out_.adjacent_bytes[pair / 8] |= 1 << pair % 8;
    }
    return absl::OkStatus();
  }

  // Leaves out merges that would give a control token, because it has no slot.
  std::vector<Merge> ListedMerges() {
    std::vector<Merge> merges;
    for (uint32_t rank = 0; rank < in_.merges->size(); ++rank) {
      const std::string left = Unescape((*in_.merges)[rank].left, in_.alphabet).value_or("");
      const std::string right = Unescape((*in_.merges)[rank].right, in_.alphabet).value_or("");
      const int32_t* const slot = left.empty() || right.empty() ? nullptr : SlotFor(left + right);
      if (slot != nullptr && *slot != kNoToken) merges.push_back({*slot, rank, static_cast<uint32_t>(left.size())});
    }
    return merges;
  }

  // Equal scores get equal ranks, so that the leftmost pair wins.
  std::vector<Merge> ScoredMerges() const {
    std::vector<float> scores;
    scores.reserve(in_.tokens.size());
    for (const TokenDescription& token : in_.tokens) scores.push_back(token.score);
    std::sort(scores.begin(), scores.end(), std::greater());
    std::vector<Merge> merges;
    for (int32_t id = 0; id < std::ssize(in_.tokens); ++id) {
      if (!in_.tokens[id].mergeable) continue;
      const auto first = std::lower_bound(scores.begin(), scores.end(), in_.tokens[id].score, std::greater());
      merges.push_back({id, static_cast<uint32_t>(first - scores.begin()), 0});
    }
    return merges;
  }

  void StoreMerges(std::vector<Merge> merges) {
    // Of a pair that is listed twice, the tokenizers library keeps the later.
    const auto pair = [](const Merge& merge) { return std::pair(merge.token, merge.left_bytes); };
    std::sort(merges.begin(), merges.end(),
              [&](const Merge& a, const Merge& b) { return pair(a) != pair(b) ? pair(a) < pair(b) : a.rank > b.rank; });
    out_.merge_starts.resize(in_.tokens.size() + 1);
    for (size_t i = 0; i < merges.size(); ++i) {
      if (i > 0 && pair(merges[i]) == pair(merges[i - 1])) continue;
      out_.merges.push_back(merges[i].rank * Vocabulary::kMaxTokenBytes + merges[i].left_bytes);
      ++out_.merge_starts[merges[i].token + 1];
    }
    std::partial_sum(out_.merge_starts.begin(), out_.merge_starts.end(), out_.merge_starts.begin());
  }

  void NeedReader(uint32_t version) { out_.reader_version = std::max(out_.reader_version, version); }

  void StoreOptions() {
    out_.nfc = in_.nfc;
    out_.dummy_prefix = in_.dummy_prefix;
    out_.space_serves_as_prefix = in_.space_serves_as_prefix;
    out_.later_space_serves_as_prefix =
        in_.later_space_serves_as_prefix && in_.dummy_prefix == schema::DummyPrefix::EachStretch;
    const auto is_built_in = [](const auto& named) { return named.second.starts_with("mistral-v"); };
    if (out_.later_space_serves_as_prefix || std::ranges::any_of(in_.chat_templates, is_built_in)) NeedReader(3);
    for (const std::string_view pattern : in_.patterns) out_.patterns.push_back(ToPcre2(pattern));
    out_.alphabet = in_.alphabet;
    out_.whole_words = in_.whole_words;
    out_.unknown = in_.unknown;
    out_.fuse_unknown = in_.fuse_unknown;
    out_.bos = in_.bos;
    out_.eos = in_.eos;
    out_.add_bos = in_.add_bos;
    out_.end_of_turn = in_.end_of_turn;
    out_.chat_templates = NamedTexts(in_.chat_templates);
    out_.template_variables = NamedTexts(in_.named_tokens);
    out_.closing = in_.closing;
    if (in_.alphabet != schema::Alphabet::WordPieces) return;
    NeedReader(2);
    out_.bert_steps = BertSteps(in_.bert_normalizer);
    out_.max_word_characters = in_.max_word_characters;
  }

  const TokenizerDescription& in_;
  schema::TokenizerT out_;
  Literals raw_literals_;
  Literals normalized_literals_;
};

}  // namespace

absl::StatusOr<std::string> SerializeTokenizer(const TokenizerDescription& tokenizer) {
  return Serializer(tokenizer).Run();
}

}  // namespace gemcut
