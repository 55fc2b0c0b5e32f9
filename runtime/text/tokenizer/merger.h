// Byte-pair encoding of one word, in linear time and bounded memory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/artifact/vocabulary.h"

namespace gemcut {

// Reuses its buffers from word to word.
class Merger {
 public:
  explicit Merger(const Vocabulary& vocabulary);

  void Encode(std::string_view word, std::vector<int32_t>& ids);

 private:
  static constexpr int32_t kNone = -1;

  // Bytes of the word, in a linked list. One that has been merged into its left neighbour has no `next`.
  struct Symbol {
    uint32_t begin, end;
    int32_t previous, next;
    int32_t token;  // kNoToken until it has been merged.
  };

  // A merge of `left` with its neighbour. It is stale unless that neighbour still ends at `end`.
  struct Candidate {
    uint32_t rank;
    int32_t left;
    uint32_t end;
    int32_t token;

    bool operator>(const Candidate& other) const { return rank != other.rank ? rank > other.rank : left > other.left; }
  };

  std::string_view WithoutMissingBytes(std::string_view word);
  size_t TakeSymbols(size_t begin);
  void Propose(int32_t left);
  void MergeAll();
  void Emit(const Symbol& symbol, std::vector<int32_t>& ids);

  const Vocabulary& vocabulary_;
  const bool starts_from_bytes_;
  std::string_view word_;
  std::string kept_bytes_;
  bool after_unknown_ = false;
  std::vector<Symbol> symbols_;
  std::vector<Candidate> heap_;
};

}  // namespace gemcut
