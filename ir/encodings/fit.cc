#include "ir/encodings/fit.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "ir/encodings/blocks.h"

namespace gemcut::blocks {
namespace {

using Quad = float __attribute__((vector_size(16)));

// A group's weights are close to scale * level + offset.
struct Line {
  float scale = 0, offset = 0;
};

class GroupFit {
 public:
  GroupFit(const Encoding& encoding, const float* weights)
      : weights_(weights, encoding.group_size),
        has_offset_(encoding.has_offset),
        lowest_(static_cast<float>(-encoding.zero_point)),
        highest_(static_cast<float>((1 << encoding.bits) - 1 - encoding.zero_point)) {}

  // Tries ranges that are a little narrower and wider than the weights', and refits each to the levels that it gives.
  // An offset is never above 0, as a K-quant's cannot be.
  Line Search() const {
    const auto [least, most] = std::ranges::minmax(weights_);
    const float start = has_offset_ ? std::min(least, 0.0F) : 0;
    const float reach = has_offset_ ? most - start : -least > most ? least : most;
    Line best = {.offset = start};
    float best_error = Error(best);
    for (int quarters = -4; quarters <= 4; ++quarters) {
      const float steps = (has_offset_ ? highest_ : lowest_) + static_cast<float>(quarters) / 4;
      const Line line = Refit({reach / steps, start});
      if (const float error = Error(line); error < best_error) std::tie(best, best_error) = std::pair(line, error);
    }
    return best;
  }

  float Error(const Line& line) const {
    Quad squares = {};
    ForEachQuad(line, [&](Quad weights, Quad levels) {
      const Quad error = levels * line.scale + line.offset - weights;
      squares += error * error;
    });
    return Total(squares);
  }

  void WriteCodes(const Line& line, uint8_t* codes) const {
    ForEachQuad(line, [&](Quad /*weights*/, Quad levels) {
      for (int i = 0; i < 4; ++i) *codes++ = static_cast<uint8_t>(levels[i] - lowest_);
    });
  }

 private:
  static float Total(Quad quad) { return quad[0] + quad[1] + quad[2] + quad[3]; }

  // Gives the weights and their nearest levels.
  template <typename Visit>
  void ForEachQuad(const Line& line, Visit visit) const {
    constexpr float kRounder = 0x1.8p23F;
    const float inverse = line.scale == 0 ? 0 : 1 / line.scale;
    const Quad lowest = Quad{} + lowest_, highest = Quad{} + highest_;
    for (size_t i = 0; i < weights_.size(); i += 4) {
      const auto weights = Load<Quad>(&weights_[i]);
      Quad levels = (weights - line.offset) * inverse;
      levels = levels > lowest ? levels : lowest;
      levels = levels < highest ? levels : highest;
      visit(weights, levels + kRounder - kRounder);
    }
  }

  // Least squares, with the levels held.
  Line Refit(const Line& line) const {
    Quad l = {}, w = {}, ll = {}, lw = {};
    ForEachQuad(line, [&](Quad weights, Quad levels) {
      l += levels;
      w += weights;
      ll += levels * levels;
      lw += levels * weights;
    });
    const auto count = static_cast<float>(weights_.size());
    if (const float spread = count * Total(ll) - Total(l) * Total(l); has_offset_ && spread > 0) {
      const float scale = (count * Total(lw) - Total(l) * Total(w)) / spread;
      if (const float offset = (Total(w) - scale * Total(l)) / count; offset <= 0) return {scale, offset};
    }
    return Total(ll) > 0 ? Line{Total(lw) / Total(ll), 0} : line;
  }

  std::span<const float> weights_;
  bool has_offset_;
  float lowest_, highest_;
};

// The small integers by which each group multiplies one f16 of its block.
struct Multipliers {
  Multipliers(int bits, bool is_signed)
      : low(bits == 0   ? 1
            : is_signed ? -(1 << (bits - 1))
                        : 0),
        high(bits == 0 ? 1 : low + (1 << bits) - 1) {}

  // The f16 of which the farthest multiplier makes `extreme`.
  uint16_t UnitFor(float extreme) const { return FloatToHalf(extreme / static_cast<float>(low < 0 ? low : high)); }

  // The two that lie around `value`.
  std::array<int, 2> Around(float value, float unit) const {
    const float ratio = unit == 0 ? 0 : std::fmin(std::fmax(value / unit, low), high);
    return {std::max(low, static_cast<int>(std::floor(ratio))), std::max(low, static_cast<int>(std::ceil(ratio)))};
  }

  int low, high;
};

}  // namespace

bool CanFit(const Encoding& encoding) {
  return encoding.has_integer_codes() && encoding.table.empty() && encoding.scale_format == FloatFormat::kF16 &&
         !(encoding.has_offset && encoding.zero_point != 0);
}

Block FitBlock(const Encoding& encoding, const float* weights) {
  Block block = {};
  if (!std::all_of(weights, weights + encoding.block_size, [](float weight) { return std::isfinite(weight); })) {
    SetScales(block, FloatToHalf(NAN));
    return block;
  }
  const int groups = encoding.block_size / encoding.group_size;
  const auto fit_of = [&](int64_t group) { return GroupFit(encoding, weights + group * encoding.group_size); };
  std::array<Line, kMaxGroups> lines;
  Line extreme;
  for (int group = 0; group < groups; ++group) {
    lines[group] = fit_of(group).Search();
    if (std::abs(lines[group].scale) > std::abs(extreme.scale)) extreme.scale = lines[group].scale;
    extreme.offset = std::min(extreme.offset, lines[group].offset);
  }

  const Multipliers scales(encoding.group_scale_bits, encoding.group_scale_format == GroupScaleFormat::kSigned);
  const Multipliers offsets(encoding.group_offset_bits, /*is_signed=*/false);
  SetScales(block, scales.UnitFor(extreme.scale), offsets.UnitFor(extreme.offset));
  const Line unit = {HalfToFloat(block.scale), HalfToFloat(block.offset)};
  for (int64_t group = 0; group < groups; ++group) {
    const auto line_of = [&](int scale, int offset) { return Line{unit.scale * scale, unit.offset * offset}; };
    std::tuple<float, int, int> best = {INFINITY, 1, 1};
    for (const int scale : scales.Around(lines[group].scale, unit.scale)) {
      for (const int offset : offsets.Around(lines[group].offset, unit.offset)) {
        best = std::min(best, {fit_of(group).Error(line_of(scale, offset)), scale, offset});
      }
    }
    const auto [error, scale, offset] = best;
    block.group_scales[group] = static_cast<int8_t>(scale);
    block.group_offsets[group] = offset;
    fit_of(group).WriteCodes(line_of(scale, offset), &block.codes[group * encoding.group_size]);
  }
  return block;
}

}  // namespace gemcut::blocks
