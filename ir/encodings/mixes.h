// What --quantize can ask for: a number of bits for each weight, or one of llama.cpp's named mixes of encodings.
#pragma once

#include <optional>
#include <string>

#include "ir/encodings/encoding.h"

namespace gemcut {

inline constexpr double kLeastBits = 2.5, kMostBits = 8;

// Nothing unless the text is a number, which may be out of range.
std::optional<double> ParseBits(const std::string& text);

// Empty for a mix or for bits in range. Otherwise the cause and the remedy.
std::string FaultInQuantize(const std::string& text);

// Where a matrix stands in its model.
struct MatrixPlace {
  std::string_view name;  // Of the checkpoint's tensor.
  bool faces_vocabulary;  // A token table or the head.
  int64_t layer, layers;
  int64_t columns;
};

struct Mix {
  std::string_view name;
  std::string_view body;
  std::string_view sensitive;  // For the value and down projections of about half the layers.
  std::string_view vocabulary;

  // Null if no encoding has blocks that fill the matrix's rows.
  const Encoding* EncodingFor(const MatrixPlace& place) const;
};

// From the fewest bits to the most.
std::span<const Mix> AllMixes();
const Mix* FindMix(std::string_view name);  // Null for an unknown name.

// The encoding with blocks of 32 that stands in for a K-quant where rows are no multiple of 256.
const Encoding& WithShortBlocks(std::string_view encoding);

}  // namespace gemcut
