// Resize follows PyTorch's kernel for 8-bit images to the bit: its weights, their fixed point, and its rounding.
#include "runtime/media/image.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <span>

#include "runtime/platform/status.h"

namespace gemcut {
namespace {

double FilterRadius(schema::Filter filter) {
  if (filter == schema::Filter::Lanczos) return 3;
  return filter == schema::Filter::Bicubic ? 2 : 1;
}

double Sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

double FilterAt(schema::Filter filter, double x) {
  constexpr double kA = -0.5;  // Of Keys' cubic.
  x = std::abs(x);
  if (x >= FilterRadius(filter)) return 0;
  if (filter == schema::Filter::Lanczos) return Sinc(x) * Sinc(x / 3);
  if (filter != schema::Filter::Bicubic) return 1 - x;
  return x < 1 ? ((kA + 2) * x - (kA + 3)) * x * x + 1 : ((kA * x - 5 * kA) * x + 8 * kA) * x - 4 * kA;
}

// How each output along one axis weighs the inputs.
class ResizeTaps {
 public:
  ResizeTaps(int64_t inputs, int64_t outputs, schema::Filter filter) {
    const double scale = static_cast<double>(inputs) / outputs, stretch = std::max(scale, 1.0);
    const double support = FilterRadius(filter) * stretch;
    std::vector<double> weights;
    for (int64_t i = 0; i < outputs; ++i) {
      const double centre = scale * (i + 0.5);
      const int64_t first = std::max<int64_t>(std::floor(centre - support + 0.5), 0);
      const int64_t end = std::min<int64_t>(std::floor(centre + support + 0.5), inputs);
      runs_.push_back({first, end - first, weights.size()});
      for (int64_t j = first; j < end; ++j) weights.push_back(FilterAt(filter, (j - centre + 0.5) * (1 / stretch)));
      const std::span<double> own = std::span(weights).last(end - first);
      const double sum = std::accumulate(own.begin(), own.end(), 0.0);
      for (double& weight : own) weight /= sum;
    }
    const double greatest = std::ranges::max(weights);
    while (fraction_bits_ < 22 && std::lround(std::ldexp(greatest, fraction_bits_ + 1)) <= INT16_MAX) ++fraction_bits_;
    for (const double weight : weights) weights_.push_back(std::lround(std::ldexp(weight, fraction_bits_)));
  }

  // The inputs are lines of `length` values, one after another. This writes output line `index`.
  void Blend(const uint8_t* lines, int64_t length, int64_t index, uint8_t* out) const {
    const Run& run = runs_[index];
    const std::span<const int16_t> weights(&weights_[run.weights], run.count);
    const uint8_t* first = lines + run.first * length;
    int64_t at = 0;
    for (; at + 16 <= length; at += 16) BlendLanes<16>(first + at, length, weights, out + at);
    for (; at < length; ++at) BlendLanes<1>(first + at, length, weights, out + at);
  }

 private:
  struct Run {
    int64_t first, count;  // Of the inputs.
    size_t weights;        // Where its own start.
  };

  template <int kLanes>
  void BlendLanes(const uint8_t* in, int64_t stride, std::span<const int16_t> weights, uint8_t* out) const {
    using Bytes [[gnu::vector_size(kLanes)]] = uint8_t;
    using Sums [[gnu::vector_size(4 * kLanes)]] = int32_t;
    Sums sums = Sums{} + (1 << (fraction_bits_ - 1));
    Bytes bytes;
    for (size_t j = 0; j < weights.size(); ++j) {
      std::memcpy(&bytes, in + j * stride, kLanes);
      sums += __builtin_convertvector(bytes, Sums) * int32_t{weights[j]};
    }
    sums = __builtin_elementwise_min(__builtin_elementwise_max(sums >> fraction_bits_, Sums{}), Sums{} + 255);
    bytes = __builtin_convertvector(sums, Bytes);
    std::memcpy(out, &bytes, kLanes);
  }

  std::vector<Run> runs_;
  std::vector<int16_t> weights_;
  int fraction_bits_ = 0;
};

Image ResizeHeight(const Image& image, int64_t height, schema::Filter filter) {
  const ResizeTaps taps(image.size.height, height, filter);
  const int64_t length = 3 * image.size.width;
  Image resized = {{image.size.width, height}, std::vector<uint8_t>(height * length)};
  for (int64_t y = 0; y < height; ++y) taps.Blend(image.rgb.data(), length, y, &resized.rgb[y * length]);
  return resized;
}

// It transposes a strip of rows at a time, so that columns are lines, which blend in whole vectors.
Image ResizeWidth(const Image& image, int64_t width, schema::Filter filter) {
  constexpr int64_t kStripRows = 16, kLength = 3 * kStripRows;
  const ResizeTaps taps(image.size.width, width, filter);
  const auto [old_width, height] = image.size;
  Image resized = {{width, height}, std::vector<uint8_t>(3 * width * height)};
  std::vector<uint8_t> columns(old_width * kLength), blended(width * kLength);
  for (int64_t top = 0; top < height; top += kStripRows) {
    const int64_t rows = std::min(kStripRows, height - top);
    for (int64_t y = 0; y < rows; ++y) {
      const uint8_t* from = &image.rgb[3 * (top + y) * old_width];
      uint8_t* to = &columns[3 * y];
      for (int64_t x = 0; x < old_width; ++x) std::memcpy(to + x * kLength, from + 3 * x, 3);
    }
    for (int64_t x = 0; x < width; ++x) taps.Blend(columns.data(), kLength, x, &blended[x * kLength]);
    for (int64_t y = 0; y < rows; ++y) {
      const uint8_t* from = &blended[3 * y];
      uint8_t* to = &resized.rgb[3 * (top + y) * width];
      for (int64_t x = 0; x < width; ++x) std::memcpy(to + 3 * x, from + x * kLength, 3);
    }
  }
  return resized;
}

}  // namespace

Image Resize(const Image& image, ImageSize size, schema::Filter filter) {
  GEMCUT_CHECK(size.width > 0 && size.height > 0 && !image.rgb.empty());
  if (size == image.size) return image;
  if (size.width == image.size.width) return ResizeHeight(image, size.height, filter);
  Image resized = ResizeWidth(image, size.width, filter);
  if (size.height == image.size.height) return resized;
  return ResizeHeight(resized, size.height, filter);
}

}  // namespace gemcut
