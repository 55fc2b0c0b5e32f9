// Writes and reads one head of a KV page, in any of a cache's element types.
//
// The 8-bit types have a scale for each 32 elements of a token's head, taken from those elements alone, so they need no
// calibration. Trained keys have a few outlier channels, which would leave the others few of int8's levels. So int8
// keys are first rotated by a Hadamard matrix, as in QuaRot (Ashkboos et al., 2024), which spreads the outliers over
// their block. Queries are rotated to match. fp8 has the same relative precision at any magnitude, and needs no
// rotation.
#pragma once

#include "backends/cpu/simd/frame.h"

namespace gemcut::cpu {

// `head` is always the address of a head's part of a page, and `slot` a token's place in that page.
class CacheFormat {
 public:
  CacheFormat(const Target& target, ir::CacheType type);

  const PageLayout& layout() const { return layout_; }

  // `key` and `value` are the addresses of one head of f32.
  void Write(Val head, Val slot, Val key, Val value) const;

  // LoadKeys gives element `i` of `lanes` keys from slot `first_slot + ahead`. LoadValues gives `lanes` elements of one
  // value, which must not cross a multiple of 32.
  Val LoadKeys(Val head, Val first_slot, int ahead, Val i, int lanes) const;
  Val LoadValues(Val head, Val slot, Val first, int lanes) const;

  // Copies consecutive query heads to `to`, rotated as the keys are.
  void PrepareQueries(Val queries, int64_t heads, Val to) const;

 private:
  enum class Element : uint8_t { kFloat, kInt8, kFp8 };

  Val Encode(Val x, Val scale_address) const;
  Val Decode(Val address, int lanes, Val scale_address, int scale_lanes) const;
  Val ScaleAt(Val scales, Val slot, Val i) const;

  const Target& target_;
  PageLayout layout_;
  int64_t head_dim_;
  Element element_;
  FloatFormat float_format_;
};

}  // namespace gemcut::cpu
