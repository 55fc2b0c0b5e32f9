#include "runtime/artifact/vocabulary.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>

namespace gemcut {
namespace {

constexpr uint32_t kReaderVersion = 3;

static_assert(std::endian::native == std::endian::little, "the tables are read in place");

template <typename T, typename Stored>
std::span<const T> View(const flatbuffers::Vector<Stored>* vector) {
  return {reinterpret_cast<const T*>(vector->Data()), vector->size()};
}

absl::Status Damaged() { return Invalid("the artifact's tokenizer is damaged; compile the model again"); }

}  // namespace

uint64_t Vocabulary::Hash(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

absl::StatusOr<Vocabulary> Vocabulary::Open(Bytes bytes) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  const bool aligned = reinterpret_cast<uintptr_t>(data) % alignof(uint32_t) == 0;
  if (!aligned || bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return Damaged();
  flatbuffers::Verifier verifier(data, bytes.size());
  if (!schema::VerifyTokenizerBuffer(verifier)) return Damaged();

  const schema::Tokenizer& stored = *schema::GetTokenizer(data);
  if (stored.reader_version() > kReaderVersion) {
    return Invalid("the artifact's tokenizer is of version ", stored.reader_version(), ", and this gemcut reads up to ",
                   kReaderVersion, "; upgrade gemcut, or compile the model again");
  }
  const Vocabulary vocabulary(stored);
  if (!vocabulary.IsConsistent()) return Damaged();
  return vocabulary;
}

Vocabulary::Vocabulary(const schema::Tokenizer& stored)
    : stored_(&stored),
      kinds_(View<schema::TokenKind>(stored.kinds())),
      text_starts_(View<uint32_t>(stored.text_starts())),
      text_(AsText(View<std::byte>(stored.text()))),
      slots_(View<int32_t>(stored.slots())),
      merge_starts_(View<uint32_t>(stored.merge_starts())),
      merges_(View<uint32_t>(stored.merges())),
      adjacent_bytes_(View<uint8_t>(stored.adjacent_bytes())),
      byte_tokens_(View<int32_t>(stored.byte_tokens())),
      raw_literals_(View<schema::LiteralNode>(stored.raw_literals())),
      normalized_literals_(View<schema::LiteralNode>(stored.normalized_literals())) {}

bool Vocabulary::IsConsistent() const {
  const auto is_token = [&](int32_t id) { return Contains(id); };
  const auto is_token_or_none = [&](int32_t id) { return id == kNoToken || Contains(id); };
  const auto is_trie = [&](Trie trie) {
    return !trie.empty() && std::ranges::all_of(trie, [&](const schema::LiteralNode& node) {
      return is_token_or_none(node.token()) && size_t{node.first_child()} + node.children() <= trie.size();
    });
  };
  const bool sizes_agree = text_starts_.size() == kinds_.size() + 1 && merge_starts_.size() == kinds_.size() + 1 &&
                           std::has_single_bit(slots_.size()) && adjacent_bytes_.size() == kBytePairs / 8 &&
                           byte_tokens_.size() == 256;
  const bool options_are_known =
      stored_->alphabet() <= schema::Alphabet::MAX && stored_->dummy_prefix() <= schema::DummyPrefix::MAX;
  const bool ids_exist = std::ranges::all_of(byte_tokens_, is_token_or_none) &&
                         std::ranges::all_of(View<int32_t>(stored_->end_of_turn()), is_token) &&
                         is_token_or_none(stored_->unknown()) && is_token_or_none(stored_->eos()) &&
                         is_token_or_none(stored_->closing()) &&
                         (stored_->add_bos() ? is_token(stored_->bos()) : is_token_or_none(stored_->bos()));
  return sizes_agree && options_are_known && ids_exist && is_trie(raw_literals_) && is_trie(normalized_literals_);
}

std::string_view Vocabulary::Text(int32_t id) const {
  if (!Contains(id)) return {};
  const uint32_t begin = text_starts_[id];
  const uint32_t end = text_starts_[id + 1];
  return begin <= end && end <= text_.size() ? text_.substr(begin, end - begin) : std::string_view();
}

int32_t Vocabulary::Find(std::string_view text) const {
  if (text.empty() || text.size() > kMaxTokenBytes) return kNoToken;
  const uint64_t hash = Hash(text);
  for (size_t probe = 0; probe < kMaxProbes; ++probe) {
    const int32_t id = slots_[(hash + probe) & (slots_.size() - 1)];
    if (id == kNoToken || Text(id) == text) return id;
  }
  return kNoToken;
}

std::optional<uint32_t> Vocabulary::MergeRank(int32_t id, size_t left_bytes) const {
  const size_t end = std::min<size_t>(merge_starts_[id + 1], merges_.size());
  for (size_t i = merge_starts_[id]; i < end; ++i) {
    const uint32_t split = merges_[i] % kMaxTokenBytes;
    if (split == 0 || split == left_bytes) return merges_[i] / kMaxTokenBytes;
  }
  return std::nullopt;
}

Vocabulary::Literal Vocabulary::LongestLiteral(Trie trie, std::string_view text, size_t trusted_bytes) const {
  Literal longest;
  const schema::LiteralNode* node = &trie.front();
  for (size_t bytes = 1; bytes <= std::min<size_t>(text.size(), kMaxTokenBytes); ++bytes) {
    const auto label = static_cast<uint8_t>(text[bytes - 1]);
    const Trie children = trie.subspan(node->first_child(), node->children());
    const auto child = std::ranges::lower_bound(children, label, {}, &schema::LiteralNode::label);
    if (child == children.end() || child->label() != label) break;
    node = &*child;
    if (node->token() != kNoToken && (bytes <= trusted_bytes || Kind(node->token()) == schema::TokenKind::Text)) {
      longest = {node->token(), bytes, node->rules()};
    }
  }
  return longest;
}

}  // namespace gemcut
