// How every device stores a subblock of an encoding with a codebook. Its record is one stream of bits, with no padding:
// its signs, its group scales, and then its indices. A layout keeps the whole words where codes would be, and cuts the
// rest, the tail, into planes.
//
// A kernel turns a record into a word of 4-bit codes for each octet. As in any plane of 4 bits, byte i of that word has
// weights i and i + 4. Where each weight has a sign, the record has it in that same nibble, at its octet's number.
#pragma once

#include "ir/encodings/codebook.h"

namespace gemcut {

// The nibble of an octet's word that holds this weight's code.
constexpr int NibbleOf(int weight) { return weight % 4 * 2 + weight / 4; }

class RecordLayout {
 public:
  using Words = std::array<uint32_t, 4>;

  explicit RecordLayout(const Encoding& encoding);

  // Where the fields start. Groups and entries count from the start of the subblock.
  int GroupScaleBit(int group) const { return sign_bits_ + group * group_scale_bits_; }
  int IndexBit(int entry) const { return GroupScaleBit(groups_) + entry * index_bits_; }

  int whole_words() const { return IndexBit(entries_) / 32; }
  int tail_bits() const { return IndexBit(entries_) % 32; }

  Words Pack(const Block& block, int subblock) const;

 private:
  uint32_t PackSigns(uint32_t stored) const;

  const Codebook* codebook_;
  int groups_, entries_;  // In a subblock.
  int sign_bits_, group_scale_bits_, index_bits_;
};

// The whole words that a subblock's codes, or its record, take.
int WordsPerSubblock(const Encoding& encoding);

}  // namespace gemcut
