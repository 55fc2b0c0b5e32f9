// An index of the vocabulary, which finds the tokens that a grammar allows.
#pragma once

#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/text/grammar/automaton.h"

namespace gemcut::grammar {

using TokenSet = std::vector<uint64_t>;  // A bit for each id.

inline void Insert(TokenSet& set, int32_t id) { set[id / 64] |= uint64_t{1} << id % 64; }
inline void Erase(TokenSet& set, int32_t id) { set[id / 64] &= ~(uint64_t{1} << id % 64); }
inline bool Contains(const TokenSet& set, int32_t id) { return (set[id / 64] >> id % 64 & 1) != 0; }

// Safe to use from several threads.
class TokenIndex {
 public:
  // `texts` has each token's bytes, and must outlive the index. An empty token is allowed only where a grammar names
  // it.
  explicit TokenIndex(std::vector<std::string_view> texts);

  int32_t size() const { return static_cast<int32_t>(texts_.size()); }
  std::string_view text(int32_t id) const { return texts_[id]; }

  TokenSet Allowed(Automaton& automaton, Automaton::State state) const;

  // The tokens that have a double quote, and those that have that or any other of JSON's punctuation.
  std::span<const int32_t> with_quote() const { return with_quote_; }
  std::span<const int32_t> with_punctuation() const { return with_punctuation_; }

  // Visits the tokens' prefixes in preorder, with the last byte of each and its index, and the token that it spells or
  // -1. It goes on to longer ones only where `visit` returns true.
  void Descend(absl::FunctionRef<bool(size_t index, uint8_t byte, int32_t token)> visit) const;

 private:
  // A node of a trie, stored in preorder.
  struct Branch {
    uint8_t byte;
    uint16_t depth;  // The length of its prefix.
    int32_t token;   // -1 if none ends here.
    int32_t end;     // The index after its subtree.
  };
  std::vector<Branch> TrieOf(std::vector<int32_t> ids) const;
  void Walk(std::span<const Branch> trie, Automaton& automaton, Automaton::State state, TokenSet& allowed) const;

  std::vector<std::string_view> texts_;
  size_t longest_ = 0;
  std::vector<Branch> plain_, others_;
  std::vector<int32_t> with_quote_, with_punctuation_;
  std::vector<TokenSet> plain_up_to_;  // Element n has the plain tokens of at most n characters.
};

}  // namespace gemcut::grammar
