#include "ir/encodings/record.h"

#include "runtime/platform/status.h"

namespace gemcut {
namespace {

// Moves each sign of an octet to the lowest bit of its nibble.
constexpr auto kSignsInNibbles = [] {
  std::array<uint32_t, 256> words = {};
  for (uint32_t signs = 0; signs < words.size(); ++signs) {
    for (int weight = 0; weight < 8; ++weight) words[signs] |= (signs >> weight & 1) << 4 * NibbleOf(weight);
  }
  return words;
}();

}  // namespace

RecordLayout::RecordLayout(const Encoding& encoding)
    : codebook_(encoding.codebook),
      groups_(32 / encoding.group_size),
      entries_(32 / codebook_->width),
      sign_bits_(codebook_->sign_bits()),
      group_scale_bits_(encoding.group_scale_bits),
      index_bits_(codebook_->index_bits()) {
  // A tail's narrowest plane has two bits.
  GEMCUT_CHECK(whole_words() < std::ssize(Words()) && tail_bits() % 2 == 0 && !encoding.has_offset);
}

// The signs that parity gives would be the last four, and are left out.
uint32_t RecordLayout::PackSigns(uint32_t stored) const {
  if (sign_bits_ <= kOctetsPerSubblock) return stored;
  uint32_t signs = 0;
  for (int octet = 0; octet < kOctetsPerSubblock; ++octet) {
    signs |= kSignsInNibbles[codebook_->SignsOf(stored, octet)] << octet;
  }
  return signs & UINT32_MAX >> (32 - sign_bits_);
}

RecordLayout::Words RecordLayout::Pack(const Block& block, int subblock) const {
  Words words = {PackSigns(block.signs[subblock])};
  const auto put = [&](int bit, uint64_t field) {
    words[bit / 32] |= field << bit % 32;
    if (const uint32_t rest = field << bit % 32 >> 32) words[bit / 32 + 1] |= rest;
  };
  for (int group = 0; group < groups_; ++group) {
    put(GroupScaleBit(group), block.group_scales[subblock * groups_ + group] & ((1 << group_scale_bits_) - 1));
  }
  for (int entry = 0; entry < entries_; ++entry) put(IndexBit(entry), block.indices[subblock * entries_ + entry]);
  return words;
}

int WordsPerSubblock(const Encoding& encoding) {
  return encoding.codebook == nullptr ? encoding.bits : RecordLayout(encoding).whole_words();
}

}  // namespace gemcut
