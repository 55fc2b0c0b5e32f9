#include "backends/gpu/weight_reader.h"

#include "backends/gpu/bytes.h"

namespace gemcut::gpu {
namespace {

Memory FillTable(Frame& frame, std::span<const int8_t> table) {
  Vals words(4);
  for (int i = 0; i < 4; ++i) {
    int32_t word = 0;
    std::memcpy(&word, &table[4 * i], sizeof word);
    words[i] = I32(word);
  }
  const auto number = [&](Val code) { return Field(Pick(words, code / 4), code % 4 * 8, 8); };
  const Memory pairs = frame.Shared(Cat("table ", table[1]), 256);
  frame.Barrier();  // Another matrix may have been reading it.
  For(frame.thread(), 256, frame.threads(), [&](Val codes) {
    const Val low = number(codes % 16);
    pairs.Store(codes, {low | number(codes / 16) << 8});
  });
  frame.Barrier();
  return pairs;
}

Val Widen(Frame& frame, FloatFormat format, Val bits) {
  switch (format) {
    case FloatFormat::kNone:
      return Float(1);
    case FloatFormat::kF32:
      return AsFloat(bits);
    case FloatFormat::kF16:
      return frame.UnpackHalves(bits)[0];
    case FloatFormat::kBF16:
      return AsFloat(bits << 16);
    case FloatFormat::kE4M3:
      return E4M3BytesAsHalves(frame, bits)[0] * kE4M3OverHalf;
    case FloatFormat::kE8M0:
      return AsFloat(Max(bits << 23, 1 << 22));
  }
  Bug("an unknown float format");
}

}  // namespace

Matrix::Matrix(Frame& frame, mlir::Value argument)
    : frame_(&frame),
      layout_(LayoutOf(mlir::cast<ir::MatrixType>(argument.getType()))),
      words_(frame.Argument(argument)),
      first_row_(frame.Constant(&LaunchConstants::first_unit) *
                 UnitRows(mlir::cast<ir::MatrixType>(argument.getType()))) {
  if (!layout_.encoding->table.empty()) pairs_ = FillTable(frame, layout_.encoding->table);
}

Val Matrix::Exponent(Val row) const {
  const Val start = (row - first_row_) / kPanelRows * layout_.panel_words + layout_.exponents.at;
  return words_.Word(start + row % kPanelRows);
}

Run::Run(const Matrix& matrix, Val row, Val run)
    : matrix_(matrix),
      layout_(matrix.layout_),
      panel_((row - matrix.first_row_) / kPanelRows),
      lane_(row % kPanelRows),
      run_(run) {
  ReadScales();
}

// Of a plane of numbers.
Val Run::Item(const Plane& plane, Val step) const {
  const Val start = panel_ * layout_.panel_words + plane.at;
  const Val item = step * kPanelRows + lane_;
  const int per_word = 32 / plane.bits;
  const Val word = matrix_.words_.Word(start + item / per_word);
  return Field(word, item % per_word * plane.bits, plane.bits);
}

void Run::ReadScales() {
  const Encoding& encoding = *layout_.encoding;
  Frame& frame = *matrix_.frame_;
  const Val block = layout_.scales.bits == 0 ? Val() : Item(layout_.scales, run_ / (encoding.block_size / kRunInputs));
  const Val scale = Widen(frame, encoding.scale_format, block) * encoding.unit;
  const Val offset = encoding.has_offset ? frame.UnpackHalves(block)[1] : Float(0);
  scales_.assign(groups(), scale);
  offsets_.assign(groups(), offset);

  Val fields = I32(0);
  for (const Plane& plane : layout_.fields) fields = fields | Item(plane, run_) << plane.shift;
  const int bits = encoding.group_scale_bits;
  for (int group = 0; group < groups() && bits != 0; ++group) {
    const int shift = group * layout_.field_bits;
    const bool is_signed = encoding.group_scale_format == GroupScaleFormat::kSigned;
    const Val field = is_signed ? SignedField(fields, shift, bits) : Field(fields, shift, bits);
    const bool is_float = encoding.group_scale_format == GroupScaleFormat::kE4M3;
    scales_[group] = scale * (is_float ? Widen(frame, FloatFormat::kE4M3, field) : ToFloat(field));
    if (encoding.group_offset_bits != 0)
      offsets_[group] = offset * ToFloat(Field(fields, shift + bits, encoding.group_offset_bits));
  }
}

// Loads the run's codes, as many words at once as lie together.
auto Run::WholePlanes() const {
  std::map<int64_t, Vals> words;
  for (const Plane& plane : layout_.codes) {
    const int width = std::min(plane.bits, 4);
    const Val start = panel_ * (layout_.panel_words / width);
    const Val item = start + run_ * kPanelRows + lane_;
    for (int part = 0; part < plane.bits / width; ++part) {
      llvm::append_range(words[plane.at],
                         matrix_.words_.Words(width, item + (plane.at + part * layout_.wide_words()) / width));
    }
  }
  return [words](const Plane& plane, int index) { return words.at(plane.at)[index]; };
}

template <typename Index, typename Fetch>
Val Run::QuadBytes(Index quad, const Fetch& word) const {
  Val bytes = I32(0);
  for (const Plane& plane : layout_.codes) {
    const Val whole = word(plane, quad * plane.bits / 8);
    if (plane.bits == 8) return whole;
    bytes = bytes | ((whole >> quad * plane.bits % 8) & ((1 << plane.bits) - 1) * kEachByte) << plane.shift;
  }
  if (layout_.encoding->table.empty()) return bytes;
  const Val pairs = bytes | bytes >> 4;
  const Val low = matrix_.pairs_.Word(pairs & 0xFF);
  return low | matrix_.pairs_.Word(Field(pairs, 16, 8)) << 16;
}

template <typename Index, typename Fetch>
Vals Run::QuadNumbers(Index quad, const Fetch& word) const {
  const Plane& plane = layout_.codes.front();
  Vals numbers;
  for (int i = 0; i < std::max(plane.bits / 8, 1); ++i) {
    const FloatFormat format = layout_.encoding->float_format;
    const Val bits = format == FloatFormat::kNone ? QuadBytes(quad, word) : word(plane, quad * (plane.bits / 8) + i);
    if (format == FloatFormat::kF32) numbers.push_back(AsFloat(bits));
    if (format == FloatFormat::kF16) llvm::append_range(numbers, matrix_.frame_->UnpackHalves(bits));
    if (format == FloatFormat::kBF16) llvm::append_values(numbers, AsFloat(bits << 16), AsFloat(bits & -0x10000));
    if (format == FloatFormat::kE4M3) {
      for (const Val half : E4M3BytesAsHalves(*matrix_.frame_, bits)) numbers.push_back(half * kE4M3OverHalf);
    }
    if (format == FloatFormat::kNone) {
      for (const Val byte : SignedBytes(bits)) numbers.push_back(byte - bias());
    }
  }
  return numbers;
}

int Run::bias() const {
  return layout_.has_signed_codes() || !layout_.encoding->table.empty() ? 0 : layout_.encoding->zero_point;
}

Vals Run::Bytes() const {
  const auto word = WholePlanes();
  Vals bytes(kQuadsPerRun);
  for (int quad = 0; quad < kQuadsPerRun; ++quad) bytes[quad] = QuadBytes(quad, word);
  return bytes;
}

// With 128 added, no byte borrows from the next.
Vals Run::UnbiasedBytes() const {
  Vals bytes = Bytes();
  for (Val& quad : bytes) quad = bias() == 0 ? quad : (quad + (128 - bias()) * kEachByte) ^ 128 * kEachByte;
  return bytes;
}

Val Run::Scaled(Val number, Val scale, Val offset) const {
  if (!layout_.encoding->has_blocks()) return number;
  return has_offset() ? FusedMultiplyAdd(scale, number, offset) : scale * number;
}

Vals Run::Weights() const {
  const auto word = WholePlanes();
  Vals weights;
  for (int quad = 0; quad < kQuadsPerRun; ++quad) {
    const int group = quad * groups() / kQuadsPerRun;
    for (const Val number : QuadNumbers(quad, word)) weights.push_back(Scaled(number, scales_[group], offsets_[group]));
  }
  return weights;
}

// Only a scale of f16 is sure to stay in range, whatever its codes.
Vals Run::WeightsTimes(Val power_of_two) const {
  const auto multiply = [&](Vals values) {
    for (Val& value : values) value = value * power_of_two;
    return values;
  };
  if (layout_.encoding->scale_format != FloatFormat::kF16) return multiply(Weights());
  Run scaled = *this;
  scaled.scales_ = multiply(scales_);
  if (has_offset()) scaled.offsets_ = multiply(offsets_);
  return scaled.Weights();
}

Val Run::Weight(Val index) const {
  const auto word = [&](const Plane& plane, Val i) {
    const Val start = panel_ * layout_.panel_words + plane.at;
    const Val item = start + (run_ * kPanelRows + lane_) * std::min(plane.bits, 4);
    const Val part = item + i / 4 * layout_.wide_words();
    return matrix_.words_.Word(part + i % 4);
  };
  const Vals numbers = QuadNumbers(index / 4, word);
  const Val number = Pick(numbers, index % 4);
  const Val group = index / (kRunInputs / groups());
  const Val scale = Pick(scales_, group);
  return Scaled(number, scale, Pick(offsets_, group));
}

}  // namespace gemcut::gpu
