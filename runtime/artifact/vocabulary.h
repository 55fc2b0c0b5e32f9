// Look-ups in the tables of tokenizer.fbs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/artifact/tokenizer_generated.h"
#include "runtime/platform/file.h"

namespace gemcut {

inline constexpr int32_t kNoToken = -1;

// Opening reads no large table, so each look-up checks the numbers that it finds.
class Vocabulary {
 public:
  // The stored format fixes these.
  static constexpr uint32_t kMaxTokenBytes = 1024;
  static constexpr size_t kMaxProbes = 1024;
  static constexpr size_t kBytePairs = 256 * 256;
  static uint64_t Hash(std::string_view text);
  static size_t BytePair(char a, char b) { return static_cast<uint8_t>(a) * 256 + static_cast<uint8_t>(b); }

  struct Literal {
    int32_t token = kNoToken;
    size_t bytes = 0;
    schema::LiteralRule rules{};

    bool Has(schema::LiteralRule rule) const { return (rules & rule) == rule; }
  };
  using Trie = std::span<const schema::LiteralNode>;

  static absl::StatusOr<Vocabulary> Open(Bytes bytes);

  const schema::Tokenizer& stored() const { return *stored_; }
  int32_t size() const { return static_cast<int32_t>(kinds_.size()); }
  bool Contains(int32_t id) const { return id >= 0 && id < size(); }
  schema::TokenKind Kind(int32_t id) const { return Contains(id) ? kinds_[id] : schema::TokenKind::Unused; }
  std::string_view Text(int32_t id) const;

  // The token with this text that merging may give, or kNoToken.
  int32_t Find(std::string_view text) const;
  // The rank of the merge that makes token `id`, which Find gave, from its first `left_bytes` and the rest.
  std::optional<uint32_t> MergeRank(int32_t id, size_t left_bytes) const;
  // False if no merge can join what ends with `a` to what starts with `b`.
  bool MayJoin(char a, char b) const { return (adjacent_bytes_[BytePair(a, b) / 8] >> BytePair(a, b) % 8 & 1) != 0; }
  int32_t ByteToken(char byte) const { return byte_tokens_[static_cast<uint8_t>(byte)]; }

  Trie raw_literals() const { return raw_literals_; }
  Trie normalized_literals() const { return normalized_literals_; }
  // The longest literal that `text` starts with. A marker or control token must lie in the first `trusted_bytes`.
  Literal LongestLiteral(Trie trie, std::string_view text, size_t trusted_bytes) const;

 private:
  explicit Vocabulary(const schema::Tokenizer& stored);
  bool IsConsistent() const;

  const schema::Tokenizer* stored_;
  std::span<const schema::TokenKind> kinds_;
  std::span<const uint32_t> text_starts_;
  std::string_view text_;
  std::span<const int32_t> slots_;
  std::span<const uint32_t> merge_starts_;
  std::span<const uint32_t> merges_;
  std::span<const uint8_t> adjacent_bytes_;
  std::span<const int32_t> byte_tokens_;
  Trie raw_literals_;
  Trie normalized_literals_;
};

}  // namespace gemcut
