// Emits the unpacking of a subblock's record, for every device. The layout is in ir/encodings/record.h.
#pragma once

#include "backends/kernel/expression.h"
#include "ir/encodings/record.h"

namespace gemcut::kernel {

// A codebook's entries as kernels look them up, with the digits in the order that is quickest to spread over a word.
std::vector<uint16_t> LookupTableOf(const Codebook& codebook);

// Every value is an i32, or a vector of them with a lane for each row.
class RecordReader {
 public:
  // Gives that table's entries at two indices, the first in the low 16 bits.
  using LookUpPair = llvm::function_ref<Val(Val first, Val second)>;

  // `words` are the record's whole words, and then any tail.
  RecordReader(const Encoding& encoding, Vals words);

  Val GroupScaleField(int group) const;

  // A word of 4-bit codes for each octet.
  Vals Codes(LookUpPair look_up) const;

 private:
  Val Field(int bit, int bits) const;
  Vals Digits(LookUpPair look_up) const;
  Vals Signs() const;

  const Encoding& encoding_;
  const Codebook& codebook_;
  RecordLayout layout_;
  Vals words_;
};

}  // namespace gemcut::kernel
