// Chooses an encoding that holds a module's codes and scales, and rearranges each row into its blocks.
//
// A scale times a zero point has too many bits for an f16 offset. So a zero point is subtracted from the codes, which
// makes them a bit wider, unless "u4_128" can keep it.
#include "frontend/quantized/grouped.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <numeric>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/quantized/half_range.h"

namespace gemcut {
namespace {

constexpr int64_t kRun = 32;  // The codes that every encoding of integers stores together.
constexpr int64_t kZeroPointBlock = 128;

template <typename T>
std::byte* Append(std::byte* stored, T value) {
  std::memcpy(stored, &value, sizeof value);
  return stored + sizeof value;
}

// Each of these stores a run of codes.
using CodeWriter = std::byte*(const uint8_t* codes, std::byte* stored);

template <int Bits>
std::byte* WriteInOrder(const uint8_t* codes, std::byte* stored) {
  for (int first = 0; first < kRun; first += 8, stored += Bits) {
    uint64_t packed = 0;
    for (int i = 0; i < 8; ++i) packed |= uint64_t{codes[first + i]} << i * Bits;
    std::memcpy(stored, &packed, Bits);
  }
  return stored;
}

std::byte* WriteSigned(const uint8_t* codes, std::byte* stored) {
  return std::transform(codes, codes + kRun, stored, [](uint8_t code) { return static_cast<std::byte>(code ^ 128); });
}

// As in ggml, byte j holds codes j and j + 16.
std::byte* WriteHalves(const uint8_t* codes, std::byte* stored) {
  return std::transform(codes, codes + kRun / 2, codes + kRun / 2, stored,
                        [](uint8_t low, uint8_t high) { return static_cast<std::byte>((low & 15) | high << 4); });
}

std::byte* WriteFifthBitsAndHalves(const uint8_t* codes, std::byte* stored) {
  uint32_t fifths = 0;
  for (int i = 0; i < kRun; ++i) fifths |= static_cast<uint32_t>(codes[i] >> 4) << i;
  return WriteHalves(codes, Append(stored, fifths));
}

CodeWriter* WriterFor(const Encoding& encoding) {
  if (encoding.name == "q4_1") return WriteHalves;
  if (encoding.name == "q8_0") return WriteSigned;
  if (encoding.bits == 5) return WriteFifthBitsAndHalves;
  if (encoding.bits == 3) return WriteInOrder<3>;
  if (encoding.bits == 4) return WriteInOrder<4>;
  return encoding.bits == 6 ? WriteInOrder<6> : WriteInOrder<8>;
}

// The columns, sorted by group.
struct ColumnOrder {
  std::vector<int32_t> columns;  // Empty if the file has them so.
  std::vector<int32_t> group_of_run;
  int64_t run = 0;  // As GroupedEncoding takes it.
};

ColumnOrder SortColumns(const GroupedWeights& weights) {
  const int64_t count = weights.shape.back();
  std::vector<int32_t> groups = weights.group_of_column;
  ColumnOrder order = {.run = count};
  if (groups.empty()) {
    for (int64_t column = 0; column < count; ++column) groups.push_back(column / (count / weights.groups));
  } else if (!std::ranges::is_sorted(groups)) {
    order.columns.resize(count);
    std::iota(order.columns.begin(), order.columns.end(), 0);
    std::ranges::sort(order.columns, {}, [&](int32_t column) { return std::pair(groups[column], column); });
    std::ranges::sort(groups);
  }
  for (int64_t column = 0; column < count; ++column) {
    if (column > 0 && groups[column] != groups[column - 1]) order.run = std::gcd(order.run, column);
    if (column % kRun == 0) order.group_of_run.push_back(groups[column]);
  }
  return order;
}

Centring CentringOf(const GroupedWeights& weights) {
  if (weights.biases) return Centring::kBiases;
  const int64_t rows = weights.scales.size() / weights.groups;
  for (int64_t group = 0; weights.zero_point && group < weights.groups; ++group) {
    for (int64_t row = 0; row < rows; ++row) {
      if (weights.zero_point(row, group) != 1 << (weights.bits - 1)) return Centring::kZeroPoints;
    }
  }
  return Centring::kSymmetric;
}

class RowAssembler {
 public:
  // The stored scales and offsets are the file's, divided by `factor`.
  RowAssembler(GroupedWeights weights, ColumnOrder order, const Encoding& encoding, float factor)
      : weights_(std::move(weights)),
        order_(std::move(order)),
        encoding_(encoding),
        write_codes_(WriterFor(encoding)),
        rows_(weights_.scales.size() / weights_.groups),
        inverse_factor_(1 / factor) {}

  void Assemble(int64_t row, std::byte* stored) const {
    std::vector<uint8_t> codes = SortedCodes(row);
    Header header;
    for (size_t first = 0; first < codes.size(); first += encoding_.block_size) {
      if (const int32_t group = order_.group_of_run[first / kRun]; group != header.group) header = HeaderOf(row, group);
      stored = std::copy_n(header.bytes.begin(), header.size, stored);
      for (size_t run = first; run < first + encoding_.block_size; run += kRun) {
        for (uint8_t& code : std::span(codes).subspan(run, kRun)) code += header.added;
        stored = write_codes_(&codes[run], stored);
      }
    }
  }

 private:
  // What each block of a group has before its codes.
  struct Header {
    int32_t group = -1;
    std::array<std::byte, 8> bytes = {};
    int64_t size = 0;
    uint8_t added = 0;  // To each code, modulo 256.
  };

  std::vector<uint8_t> SortedCodes(int64_t row) const {
    std::vector<uint8_t> codes(weights_.shape.back());
    weights_.read_codes(row, codes);
    if (order_.columns.empty()) return codes;
    std::vector<uint8_t> sorted(codes.size());
    std::ranges::transform(order_.columns, sorted.begin(), [&](int32_t column) { return codes[column]; });
    return sorted;
  }

  Header HeaderOf(int64_t row, int32_t group) const {
    const int64_t index = weights_.scales_by_group ? group * rows_ + row : row * weights_.groups + group;
    const float scale = weights_.scales[index] * inverse_factor_;
    const int zero_point = weights_.zero_point ? weights_.zero_point(row, group) : 1 << (weights_.bits - 1);
    Header header = {.group = group};
    std::byte* end = header.bytes.data();
    if (encoding_.scale_format == FloatFormat::kF16) {
      end = Append(end, FloatToHalf(scale));
    } else {
      const int width = weights_.scales.tensor.encoding->block_bytes;
      end = std::copy_n(&weights_.scales.tensor.bytes[index * width], width, end);
    }
    if (encoding_.group_offset_bits != 0) {
      end = Append(end, FloatToHalf(-scale));
      end = std::fill_n(end, encoding_.block_size / kRun, static_cast<std::byte>(1 | zero_point << 4));
    } else if (encoding_.has_offset) {
      const float bias = weights_.biases ? (*weights_.biases)[index] * inverse_factor_ : -scale * zero_point;
      end = Append(end, FloatToHalf(bias + scale * encoding_.zero_point));
    } else {
      header.added = encoding_.zero_point - zero_point;
    }
    header.size = end - header.bytes.data();
    return header;
  }

  GroupedWeights weights_;
  ColumnOrder order_;
  const Encoding& encoding_;
  CodeWriter* write_codes_;
  int64_t rows_;
  float inverse_factor_;
};

StoredTensor OrderTensor(const ColumnOrder& order, int64_t count) {
  auto indices = std::make_shared<std::vector<float>>(order.columns.begin(), order.columns.end());
  for (int64_t column = std::ssize(*indices); column < count; ++column) indices->push_back(column);
  return {.shape = {count}, .encoding = FindEncoding("f32"), .assemble = [indices](int64_t, std::byte* stored) {
            std::ranges::copy(std::as_bytes(std::span(*indices)), stored);
          }};
}

}  // namespace

std::string GroupedEncoding(int bits, Centring centring, int64_t run, const Encoding& scale_type) {
  if (bits < 2 || bits == 7 || bits > 8) return "";
  if (centring == Centring::kBiases) return bits == 4 || bits == 5 ? Cat("q", bits, "_1") : Cat("u", std::max(bits, 3));
  const bool has_zero_points = centring == Centring::kZeroPoints;
  if (has_zero_points && bits == 4 && run % kZeroPointBlock == 0) return "u4_128";
  const int signed_bits = bits + int{has_zero_points};
  if (signed_bits <= 4) return Cat("i4_", scale_type.name);
  return signed_bits == 5 ? "q5_0" : signed_bits <= 8 ? "q8_0" : "u8";
}

absl::Status TakeGroupIndices(PackedModule& module, std::string_view parameter, GroupedWeights& weights) {
  if (!module.Has(parameter)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const StoredTensor indices, module.Take(parameter, "I32"));
  const int64_t columns = weights.shape.back();
  if (indices.shape != std::vector{columns}) return module.Misshapen(indices, Cat("[", columns, "]"));
  weights.group_of_column.resize(columns);
  std::memcpy(weights.group_of_column.data(), indices.bytes.data(), indices.bytes.size());
  const auto [least, most] = std::ranges::minmax(weights.group_of_column);
  if (least >= 0 && most < weights.groups) return absl::OkStatus();
  return module.Reject(parameter,
                       Cat("names group ", least < 0 ? least : most, ", but the scales have ", weights.groups));
}

absl::Status PutGrouped(PackedModule& module, GroupedWeights weights) {
  const std::vector<int64_t> shape = weights.shape;
  const int64_t columns = shape.back();
  if (columns > kMaxWidth) return module.Refuse(Cat("packed rows of ", columns, " weights (over ", kMaxWidth, ")"));
  if (columns % kRun != 0)
    return module.Refuse(Cat("packed rows of ", columns, " weights (not a multiple of ", kRun, ")"));
  if (weights.group_of_column.empty() && columns % weights.groups != 0)
    return module.Misshapen(weights.scales.tensor, Cat("one for each equal group in rows of ", columns));
  ColumnOrder order = SortColumns(weights);
  if (order.run % kRun != 0)
    return module.Refuse(Cat("groups of ", order.run, " weights (not a multiple of ", kRun, ")"));
  const Encoding& scale_type = *weights.scales.tensor.encoding;
  const Encoding* encoding = FindEncoding(GroupedEncoding(weights.bits, CentringOf(weights), order.run, scale_type));
  if (encoding == nullptr) return module.Refuse(Cat(weights.bits, "-bit integer weights"));

  const bool has_halves = encoding->scale_format == FloatFormat::kF16;
  const float factor = has_halves ? FactorForHalves(weights.scales, weights.biases, weights.bits) : 1;
  // A layer's experts become one stack, so they must all have the same parameters.
  const bool is_one_expert = module.IsExperts() && shape.size() == 2;
  const bool has_factor = factor != 1 || (is_one_expert && encoding->scale_format != scale_type.float_format);
  if (!order.columns.empty() || (is_one_expert && weights.may_have_activation_order)) {
    if (module.IsTable()) return module.Refuse("a table in activation order");
    module.Put("input_order", OrderTensor(order, columns));
  }
  const auto assembler = std::make_shared<RowAssembler>(std::move(weights), std::move(order), *encoding, factor);
  RETURN_IF_ERROR(module.PutWeight(
      encoding->name,
      {.shape = shape, .assemble = [assembler](int64_t row, std::byte* stored) { assembler->Assemble(row, stored); }}));
  if (has_factor) module.PutScale(factor);
  return absl::OkStatus();
}

}  // namespace gemcut
