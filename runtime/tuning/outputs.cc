#include "runtime/tuning/outputs.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/artifact/quantized_row.h"
#include "runtime/platform/file.h"

namespace gemcut {
namespace {

// The errors allowed, relative to a row's norm and to its largest element. Factors of f16 cost 0.05%, but that can move
// an int8 code by 0.8% of the largest, and outputs are read after as many as two such roundings.
constexpr double kMostRowError = 0.03;
constexpr double kMostElementError = 0.05;

bool RowsAgree(std::span<const float> a, std::span<const float> b) {
  double errors = 0, squares = 0, largest_error = 0, largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double error = std::abs(double{a[i]} - b[i]), size = std::max(std::abs(a[i]), std::abs(b[i]));
    errors += error * error;
    squares += size * size;
    largest_error = std::max(largest_error, error);
    largest = std::max(largest, size);
  }
  return errors <= kMostRowError * kMostRowError * squares && largest_error <= kMostElementError * largest;
}

bool OutputsAgree(const Output& a, const Output& b) {
  if (a.is_exact) return a.values == b.values;
  for (size_t at = 0; at < a.values.size(); at += a.width) {
    if (!RowsAgree(std::span(a.values).subspan(at, a.width), std::span(b.values).subspan(at, a.width))) return false;
  }
  return true;
}

bool IsFinite(const Output& output) {
  return std::ranges::all_of(output.values, [](float value) { return std::isfinite(value); });
}

}  // namespace

// A row of "tensor<?x8x64xf32, #gemcut.wanted>" has 8 heads of 64 elements.
Output ReadOutput(std::string_view type, const std::byte* buffer, int64_t rows) {
  const std::vector<std::string> words = absl::StrSplit(Cat(type), absl::ByAnyChar("x,>"));
  Output output;
  int64_t head_size = 1;
  size_t next = 1;
  for (int64_t axis = 0; next < words.size() && absl::SimpleAtoi(words[next], &axis); ++next) {
    output.width *= head_size = axis;
  }
  const std::string& element = words.at(next);
  output.is_exact = element == "i32";
  output.values.resize(rows * output.width);
  if (element == "f32") {
    std::memcpy(output.values.data(), buffer, output.values.size() * sizeof(float));
  } else if (output.is_exact) {
    for (int64_t i = 0; i < std::ssize(output.values); ++i)
      output.values[i] = static_cast<float>(ReadUnaligned<int32_t>(buffer + 4 * i));
  } else {
    const bool has_scales = element != "i8";  // In i8 a scale is 0, or else NaN.
    const QuantizedRow layout = {head_size};
    for (size_t first = 0; first < output.values.size(); first += head_size, buffer += layout.bytes()) {
      for (int64_t i = 0; i < head_size; ++i) {
        const auto code = static_cast<float>(ReadUnaligned<int8_t>(buffer + i));
        const auto scale = ReadUnaligned<float>(buffer + layout.scale_at(i / QuantizedRow::kBlockCodes));
        output.values[first + i] = has_scales ? code * scale : code + scale;
      }
    }
  }
  return output;
}

int OutputGroups::Add(std::vector<Output> outputs) {
  if (!std::ranges::all_of(outputs, IsFinite)) return kNotFinite;
  const auto agrees = [&](const std::vector<Output>& first) {
    return std::ranges::equal(first, outputs, OutputsAgree);
  };
  const auto group = static_cast<int>(std::ranges::find_if(firsts_, agrees) - firsts_.begin());
  if (group == std::ssize(firsts_)) firsts_.push_back(std::move(outputs));
  return group;
}

}  // namespace gemcut
