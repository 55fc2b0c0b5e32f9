#include "backends/kernel/record_reader.h"

namespace gemcut::kernel {
namespace {

constexpr int64_t kEachSign = int64_t{0x11111111} * kSignInCode;

// Where a weight's digit lies in an entry of the lookup table. RecordReader::Digits undoes this.
int DigitBit(int width, int weight) {
  if (width == 4) return weight % 2 * 8 + weight / 2 * 4;
  return NibbleOf(weight) % 4 * 4 + NibbleOf(weight) / 4 * 2;
}

}  // namespace

std::vector<uint16_t> LookupTableOf(const Codebook& codebook) {
  std::vector<uint16_t> table(codebook.entries.size());
  for (int index = 0; index < std::ssize(table); ++index) {
    for (int weight = 0; weight < codebook.width; ++weight) {
      table[index] |= codebook.Digit(index, weight) << DigitBit(codebook.width, weight);
    }
  }
  return table;
}

RecordReader::RecordReader(const Encoding& encoding, Vals words)
    : encoding_(encoding), codebook_(*encoding.codebook), layout_(encoding), words_(std::move(words)) {}

Val RecordReader::Field(int bit, int bits) const {
  const int low = bit % 32;
  Val field = words_[bit / 32] >> low;
  if (low + bits > 32) field = field | words_[bit / 32 + 1] << (32 - low);
  return low + bits == 32 ? field : field & ((1 << bits) - 1);
}

Val RecordReader::GroupScaleField(int group) const {
  return Field(layout_.GroupScaleBit(group), encoding_.group_scale_bits);
}

// Two entries of four digits make one octet, once their odd and even nibbles are exchanged. An entry of eight makes one
// by itself, once the upper half of each nibble has moved up.
Vals RecordReader::Digits(LookUpPair look_up) const {
  const auto index = [&](int entry) { return Field(layout_.IndexBit(entry), codebook_.index_bits()); };
  Vals octets;
  for (int entry = 0; entry < 32 / codebook_.width; entry += 2) {
    const Val first = index(entry);
    const Val pair = look_up(first, index(entry + 1));
    if (codebook_.width == 4) {
      const Val difference = (pair ^ pair >> 12) & 0xF0F0;
      octets.push_back(pair ^ difference ^ difference << 12);
      continue;
    }
    for (const Val digits : {pair & 0xFFFF, pair >> 16}) octets.push_back((digits | digits << 14) & 0x33333333);
  }
  return octets;
}

// For each octet, the signs in their places in its word of codes.
Vals RecordReader::Signs() const {
  const int bits = codebook_.sign_bits();
  Val signs = words_.front();
  if (codebook_.signs == SignFormat::kEvenParity) {
    signs = Field(0, bits);
    Val parity = signs;
    for (const int distance : {16, 8, 4}) parity = parity ^ parity >> distance;
    signs = signs | parity << bits;
  }
  Vals octets;
  for (int octet = 0; octet < kOctetsPerSubblock; ++octet) {
    const Val own = bits > kOctetsPerSubblock ? signs << (3 - octet)
                                              : ShiftRightSigned(signs << (31 - octet * bits / kOctetsPerSubblock), 31);
    octets.push_back(own & kEachSign);
  }
  return octets;
}

Vals RecordReader::Codes(LookUpPair look_up) const {
  Vals codes = Digits(look_up);
  const Vals signs = Signs();
  for (int octet = 0; octet < kOctetsPerSubblock; ++octet) codes[octet] = codes[octet] | signs[octet];
  return codes;
}

}  // namespace gemcut::kernel
