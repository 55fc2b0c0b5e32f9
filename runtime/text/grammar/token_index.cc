#include "runtime/text/grammar/token_index.h"

#include <algorithm>

#include "runtime/platform/unicode.h"

namespace gemcut::grammar {
namespace {

constexpr int32_t kLongestPlain = 32;

// Returns the length in characters, or 0 unless all of them are complete and plain.
int32_t PlainLength(std::string_view text) {
  int32_t length = 0;
  for (; !text.empty(); ++length) {
    const unicode::Character character = unicode::First(text);
    if (!IsPlain(character.code)) return 0;
    text.remove_prefix(character.bytes);
  }
  return length <= kLongestPlain ? length : 0;
}

}  // namespace

TokenIndex::TokenIndex(std::vector<std::string_view> texts)
    : texts_(std::move(texts)), plain_up_to_(kLongestPlain + 1, TokenSet((texts_.size() + 63) / 64)) {
  std::vector<int32_t> plain, others;
  for (int32_t id = 0; id < size(); ++id) {
    if (texts_[id].empty() || texts_[id].size() > UINT16_MAX) continue;
    longest_ = std::max(longest_, texts_[id].size());
    const int32_t length = PlainLength(texts_[id]);
    (length == 0 ? others : plain).push_back(id);
    if (length != 0) Insert(plain_up_to_[length], id);
    if (texts_[id].find('"') != std::string_view::npos) with_quote_.push_back(id);
    if (texts_[id].find_first_of("\",:[]{}") != std::string_view::npos) with_punctuation_.push_back(id);
  }
  for (size_t length = 1; length < plain_up_to_.size(); ++length) {
    TokenSet& set = plain_up_to_[length];
    std::ranges::transform(set, plain_up_to_[length - 1], set.begin(), std::bit_or());
  }
  plain_ = TrieOf(std::move(plain));
  others_ = TrieOf(std::move(others));
}

std::vector<TokenIndex::Branch> TokenIndex::TrieOf(std::vector<int32_t> ids) const {
  std::ranges::sort(ids, {}, [&](int32_t id) { return texts_[id]; });
  std::vector<Branch> trie;
  std::vector<size_t> path;
  const auto leave_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) trie[path.back()].end = static_cast<int32_t>(trie.size());
  };
  std::string_view last;
  for (const int32_t id : ids) {
    const std::string_view text = texts_[id];
    const size_t shared = std::ranges::mismatch(text, last).in1 - text.begin();
    leave_to(std::min(shared, text.size() - 1));  // Tokens with equal text get separate leaves.
    while (path.size() < text.size()) {
      trie.push_back({static_cast<uint8_t>(text[path.size()]), static_cast<uint16_t>(path.size()), -1, 0});
      path.push_back(trie.size() - 1);
    }
    trie.back().token = id;
    last = text;
  }
  leave_to(0);
  return trie;
}

void TokenIndex::Walk(std::span<const Branch> trie, Automaton& automaton, Automaton::State state,
                      TokenSet& allowed) const {
  std::vector<Automaton::State> path(longest_ + 1, state);
  for (size_t at = 0; at < trie.size();) {
    const Branch& branch = trie[at];
    const Automaton::State next = path[branch.depth + 1] = automaton.AfterByte(path[branch.depth], branch.byte);
    at = next == Automaton::kDead ? branch.end : at + 1;
    if (next != Automaton::kDead && branch.token >= 0) Insert(allowed, branch.token);
  }
}

void TokenIndex::Descend(absl::FunctionRef<bool(size_t, uint8_t, int32_t)> visit) const {
  for (const std::span<const Branch> trie : {std::span(plain_), std::span(others_)}) {
    for (size_t at = 0; at < trie.size();)
      at = visit(trie[at].depth, trie[at].byte, trie[at].token) ? at + 1 : trie[at].end;
  }
}

TokenSet TokenIndex::Allowed(Automaton& automaton, Automaton::State state) const {
  const int32_t room = std::min(automaton.PlainRoom(state), kLongestPlain);
  TokenSet allowed = plain_up_to_[room];
  if (room < kLongestPlain) Walk(plain_, automaton, automaton.WithoutPlainRepeats(state), allowed);
  Walk(others_, automaton, state, allowed);
  for (const int32_t id : automaton.TokensAfter(state)) {
    if (id < size()) Insert(allowed, id);
  }
  return allowed;
}

}  // namespace gemcut::grammar
