#include "backends/gpu/formats/weight_reader.h"

#include "absl/strings/str_join.h"
#include "backends/gpu/formats/codebooks.h"
#include "backends/gpu/simt/bytes.h"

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
  const Memory pairs = frame.Shared(Cat("table ", absl::StrJoin(table, " ")), 256);
  frame.Barrier();  // Another matrix may have been reading it.
  For("codes", frame.thread(), 256, frame.threads(), [&](Val codes) {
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
                 UnitRows(mlir::cast<ir::MatrixType>(argument.getType()))) {}

void Matrix::LoadTable() {
  if (!layout_.encoding->table.empty()) pairs_ = FillTable(*frame_, layout_.encoding->table);
}

Val Matrix::LookUpEntries(Val first, Val second) const {
  const auto entry = [&](Val index) {
    const Val pair = frame_->Codebooks().Word(index / 2 + FirstEntryOf(*layout_.encoding->codebook) / 2);
    return pair >> index % 2 * 16;
  };
  const Val low = entry(first) & 0xFFFF;
  return low | entry(second) << 16;
}

Val Matrix::RangeScale(Val row) const {
  const Val start = PanelOf(row) * layout_.panel_words + layout_.exponents.at;
  return AsFloat((words_.Word(start + row % kPanelRows) + kExponentBias) << 23);
}

int Matrix::FetchedWords() const {
  return layout_.subblock_words + static_cast<int>(layout_.fields.size()) + (layout_.scales.bits != 0 ? 1 : 0);
}

// Each load takes as many words as are contiguous.
Vals Matrix::Fetch(Val row, Val subblock) const {
  const Val panel = PanelOf(row);
  const Val lane = row % kPanelRows;
  Vals words;
  for (const Plane& plane : layout_.codes) {
    const int width = std::min(plane.bits, 4);
    const Val start = panel * (layout_.panel_words / width) + lane;
    const Val item = start + subblock * kPanelRows;
    for (int part = 0; part < plane.bits / width; ++part)
      llvm::append_range(words, words_.Words(width, item + (plane.at + part * layout_.wide_words()) / width));
  }
  const auto fetch_number = [&](const Plane& plane, Val step) {
    const int per_word = 32 / plane.bits;
    const Val start = panel * layout_.panel_words + plane.at;
    words.push_back(words_.Word(start + (step * kPanelRows + lane) / per_word));
  };
  for (const Plane& plane : layout_.fields) fetch_number(plane, subblock);
  if (layout_.scales.bits != 0) fetch_number(layout_.scales, BlockOf(subblock));
  return words;
}

Subblock::Subblock(const Matrix& matrix, Val row, Val subblock, llvm::ArrayRef<Val> fetched)
    : matrix_(matrix),
      layout_(matrix.layout_),
      panel_(matrix.PanelOf(row)),
      lane_(row % kPanelRows),
      subblock_(subblock),
      planes_(layout_.codes),
      codes_(fetched.take_front(layout_.subblock_words)) {
  const Val fields = Fields(fetched.drop_front(codes_.size()));
  if (layout_.encoding->codebook == nullptr) {
    ReadScales(fetched.back(), [&](int group) { return std::pair(fields, group * layout_.field_bits); });
    return;
  }
  codes_.push_back(fields);
  const kernel::RecordReader record(*layout_.encoding, codes_);
  ReadScales(fetched.back(), [&](int group) { return std::pair(record.GroupScaleField(group), 0); });
  codes_ = record.Codes([&](Val first, Val second) { return matrix.LookUpEntries(first, second); });
  planes_ = {{.bits = layout_.encoding->bits}};
}

// Extracts this row's item of a plane of scales from the word that holds it.
Val Subblock::Item(const Plane& plane, Val step, Val word) const {
  const int per_word = 32 / plane.bits;
  const Val item = per_word <= kPanelRows ? lane_ : step * kPanelRows + lane_;
  return Field(word, item % per_word * plane.bits, plane.bits);
}

// Joins this row's items of the planes of fields.
Val Subblock::Fields(llvm::ArrayRef<Val> words) const {
  Val fields = I32(0);
  for (const auto [plane, word] : llvm::zip(layout_.fields, words))
    fields = fields | Item(plane, subblock_, word) << plane.shift;
  return fields;
}

// `word` holds the block's scale. `fields_of` gives the number that holds a group's fields, and their position in it.
void Subblock::ReadScales(Val word, llvm::function_ref<std::pair<Val, int>(int group)> fields_of) {
  const Encoding& encoding = *layout_.encoding;
  Frame& frame = *matrix_.frame_;
  const Val block = layout_.scales.bits == 0 ? Val() : Item(layout_.scales, matrix_.BlockOf(subblock_), word);
  const Val scale = Widen(frame, encoding.scale_format, block) * encoding.unit;
  const Val offset = encoding.has_offset ? frame.UnpackHalves(block)[1] : Float(0);
  scales_.assign(groups(), scale);
  offsets_.assign(groups(), offset);

  const int bits = encoding.group_scale_bits;
  for (int group = 0; group < groups() && bits != 0; ++group) {
    const auto [fields, shift] = fields_of(group);
    const bool is_signed = encoding.group_scale_format == GroupScaleFormat::kSigned;
    Val field = is_signed ? SignedField(fields, shift, bits) : Field(fields, shift, bits);
    if (encoding.group_scale_format == GroupScaleFormat::kOdd) field = field + field + 1;
    const bool is_float = encoding.group_scale_format == GroupScaleFormat::kE4M3;
    scales_[group] = scale * (is_float ? Widen(frame, FloatFormat::kE4M3, field) : ToFloat(field));
    if (encoding.group_offset_bits != 0)
      offsets_[group] = offset * ToFloat(Field(fields, shift + bits, encoding.group_offset_bits));
  }
}

// A subblock has a word for each bit of a code, so a plane's words start at its shift.
auto Subblock::FetchedPlanes() const {
  return [this](const Plane& plane, int index) { return codes_[plane.shift + index]; };
}

template <typename Index, typename Fetch>
Val Subblock::QuadBytes(Index quad, const Fetch& word) const {
  Val bytes = I32(0);
  for (const Plane& plane : planes_) {
    const Val packed = word(plane, quad * plane.bits / 8);
    if (plane.bits == 8) return packed;
    bytes = bytes | ((packed >> quad * plane.bits % 8) & ((1 << plane.bits) - 1) * kEachByte) << plane.shift;
  }
  if (layout_.encoding->table.empty()) return bytes;
  const Val pairs = bytes | bytes >> 4;
  const Val low = matrix_.pairs_.Word(pairs & 0xFF);
  return low | matrix_.pairs_.Word(Field(pairs, 16, 8)) << 16;
}

template <typename Index, typename Fetch>
Vals Subblock::QuadCodes(Index quad, const Fetch& word) const {
  const Plane& plane = planes_.front();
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
    const bool is_signed = layout_.has_signed_codes() || !layout_.encoding->table.empty();
    if (format == FloatFormat::kNone) llvm::append_range(numbers, is_signed ? SignedBytes(bits) : UnsignedBytes(bits));
  }
  return numbers;
}

int Subblock::bias() const {
  return layout_.has_signed_codes() || !layout_.encoding->table.empty() ? 0 : layout_.encoding->zero_point;
}

Vals Subblock::Bytes() const {
  const auto word = FetchedPlanes();
  Vals bytes(kQuadsPerSubblock);
  for (int quad = 0; quad < kQuadsPerSubblock; ++quad) bytes[quad] = QuadBytes(quad, word);
  return bytes;
}

// With 128 added, no byte borrows from the next.
Vals Subblock::UnbiasedBytes() const {
  Vals bytes = Bytes();
  for (Val& quad : bytes) quad = bias() == 0 ? quad : (quad + (128 - bias()) * kEachByte) ^ 128 * kEachByte;
  return bytes;
}

Val Subblock::Scaled(Val code, Val scale, Val offset) const {
  if (!layout_.encoding->has_blocks()) return code;
  if (has_offset()) return FusedMultiplyAdd(scale, bias() == 0 ? code : code - bias(), offset);
  if (bias() == 0) return scale * code;
  if (layout_.encoding->scale_format == FloatFormat::kF32) return scale * (code - bias());
  // A shorter scale makes both products exact, so this saves the subtraction even where a driver does not fuse it.
  return FusedMultiplyAdd(scale, code, scale * -bias());
}

Vals Subblock::Weights() const {
  const auto word = FetchedPlanes();
  Vals weights;
  for (int quad = 0; quad < kQuadsPerSubblock; ++quad) {
    const int group = quad * groups() / kQuadsPerSubblock;
    for (const Val number : QuadCodes(quad, word)) weights.push_back(Scaled(number, scales_[group], offsets_[group]));
  }
  return weights;
}

// Only a scale of f16 is sure to stay in range, whatever its codes.
Vals Subblock::WeightsTimes(Val power_of_two) const {
  const auto multiply = [&](Vals values) {
    for (Val& value : values) value = value * power_of_two;
    return values;
  };
  if (layout_.encoding->scale_format != FloatFormat::kF16) return multiply(Weights());
  Subblock scaled = *this;
  scaled.scales_ = multiply(scales_);
  if (has_offset()) scaled.offsets_ = multiply(offsets_);
  return scaled.Weights();
}

Val Subblock::Weight(Val index) const {
  const auto word = [&](const Plane& plane, Val i) {
    if (layout_.encoding->codebook != nullptr) return Pick(codes_, i);
    const Val start = panel_ * layout_.panel_words + plane.at;
    const Val item = start + (subblock_ * kPanelRows + lane_) * std::min(plane.bits, 4);
    const Val part = item + i / 4 * layout_.wide_words();
    return matrix_.words_.Word(part + i % 4);
  };
  const Vals numbers = QuadCodes(index / 4, word);
  const Val number = Pick(numbers, index % 4);
  const Val group = index / (kSubblockInputs / groups());
  const Val scale = Pick(scales_, group);
  return Scaled(number, scale, Pick(offsets_, group));
}

}  // namespace gemcut::gpu
