#include "backends/reference/maths.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace gemcut::reference {
namespace {

// A tensor whose every element is `element(row, head, i)`.
template <typename Function>
Tensor Generate(int64_t rows, int64_t heads, int64_t width, Function element) {
  Tensor result(rows, heads, width);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t head = 0; head < heads; ++head) {
      for (int64_t i = 0; i < width; ++i) result.at(row, head, i) = element(row, head, i);
    }
  }
  return result;
}

// The sum of `term(i)` for first <= i < end.
template <typename Function>
double Sum(int64_t first, int64_t end, Function term) {
  double sum = 0;
  for (int64_t i = first; i < end; ++i) sum += term(i);
  return sum;
}

// Unlike std::max, this lets a NaN through.
float Larger(float a, float b) { return std::isnan(a) || a > b ? a : b; }

int64_t FirstSeenKey(int64_t position, int64_t window) {
  return window == 0 ? 0 : std::max<int64_t>(0, position - window + 1);
}

bool Sees(int64_t position, int64_t key, int64_t window) {
  return FirstSeenKey(position, window) <= key && key <= position;
}

}  // namespace

Tensor DecodeMatrix(const Encoding& encoding, int64_t rows, int64_t columns, std::span<const std::byte> stored) {
  Tensor matrix(rows, 1, columns);
  Decode(encoding, stored, matrix.values);
  return matrix;
}

Tensor RoundToEncoding(const Tensor& matrix, const Encoding& encoding) {
  std::vector<std::byte> stored(matrix.rows * encoding.RowBytes(matrix.width));
  Encode(encoding, matrix.values, stored);
  return DecodeMatrix(encoding, matrix.rows, matrix.width, stored);
}

Tensor Transpose(const Tensor& matrix) {
  return Generate(matrix.width, 1, matrix.rows, [&](int64_t row, int64_t, int64_t i) { return matrix.at(i, 0, row); });
}

Tensor Reshape(const Tensor& x, int64_t first, int64_t rows, int64_t heads, int64_t width) {
  Tensor result(rows, heads, width);
  std::copy_n(x.values.begin() + first, result.values.size(), result.values.begin());
  return result;
}

Tensor TakeRows(const Tensor& x, const Indices& rows) {
  return Generate(std::ssize(rows), x.heads, x.width,
                  [&](int64_t row, int64_t head, int64_t i) { return x.at(rows[row], head, i); });
}

double Silu(double x) { return x / (1 + std::exp(-x)); }

double GeluTanh(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

Tensor Map(const Tensor& x, const std::function<double(double)>& f) {
  return Generate(x.rows, x.heads, x.width,
                  [&](int64_t row, int64_t head, int64_t i) { return f(x.at(row, head, i)); });
}

Tensor Combine(const Tensor& a, const Tensor& b, const std::function<double(double, double)>& f) {
  return Generate(a.rows, a.heads, a.width, [&](int64_t row, int64_t head, int64_t i) {
    return f(a.at(row, head, i), b.at(b.rows == 1 ? 0 : row, b.heads == 1 ? 0 : head, b.width == 1 ? 0 : i));
  });
}

Tensor Mean(const Tensor& x) {
  return Generate(x.rows, x.heads, 1, [&](int64_t row, int64_t head, int64_t) {
    return Sum(0, x.width, [&](int64_t i) { return x.at(row, head, i); }) / x.width;
  });
}

Tensor RmsNorm(const Tensor& x, const Tensor& gain, double epsilon) {
  const Tensor mean_square = Mean(Combine(x, x, std::multiplies()));
  return Generate(x.rows, x.heads, x.width, [&](int64_t row, int64_t head, int64_t i) {
    return x.at(row, head, i) / std::sqrt(mean_square.at(row, head, 0) + epsilon) * gain.values[i];
  });
}

Tensor LayerNorm(const Tensor& x, const Tensor& gain, const Tensor& bias, double epsilon) {
  return Combine(RmsNorm(Combine(x, Mean(x), std::minus()), gain, epsilon), bias, std::plus());
}

Tensor Quantize(const Tensor& x, int64_t block_size) {
  Tensor result = x;
  for (auto first = result.values.begin(); first != result.values.end(); first += block_size) {
    const std::span block(first, block_size);
    float largest = 0;
    for (const float value : block) largest = Larger(largest, std::abs(value));
    if (largest == 0) continue;
    const double step = largest / 127.0;
    for (float& value : block) value = std::nearbyint(value / step) * step;  // Ties go to even.
  }
  return result;
}

Tensor Linear(const Tensor& x, const Tensor& matrix) {
  return Generate(x.rows, 1, matrix.rows, [&](int64_t row, int64_t, int64_t n) {
    return Sum(0, x.width, [&](int64_t k) { return double{x.at(row, 0, k)} * matrix.at(n, 0, k); });
  });
}

Tensor RopeAngles(const Indices& positions, const Tensor& frequencies) {
  const int64_t pairs = frequencies.width;
  return Generate(std::ssize(positions), 1, 2 * pairs, [&](int64_t row, int64_t, int64_t i) {
    const double angle = static_cast<float>(positions[row]) * frequencies.values[i % pairs];  // In f32, as trained.
    return i < pairs ? std::cos(angle) : std::sin(angle);
  });
}

Tensor Rope(const Tensor& x, const Tensor& angles, bool adjacent) {
  const int64_t pairs = x.width / 2;
  return Generate(x.rows, x.heads, x.width, [&](int64_t row, int64_t head, int64_t i) {
    const int64_t pair = adjacent ? i / 2 : i % pairs;
    const int64_t first = adjacent ? 2 * pair : pair;
    const double a = x.at(row, head, first);
    const double b = x.at(row, head, adjacent ? first + 1 : first + pairs);
    const double cos = angles.at(row, 0, pair);
    const double sin = angles.at(row, 0, pairs + pair);
    return i == first ? a * cos - b * sin : b * cos + a * sin;
  });
}

Cache CacheWrite(Cache cache, const Tensor& keys, const Tensor& values, Places places) {
  const auto stored = [&](const Tensor& all, int32_t row) {
    const Tensor one = TakeRows(all, {row});
    return cache.rounds_to_f16 ? Map(one, [](float x) { return HalfToFloat(FloatToHalf(x)); }) : one;
  };
  for (int32_t row = 0; row < keys.rows; ++row) {
    cache.entries.insert_or_assign({places.sequences[row], places.positions[row]},
                                   Cache::Entry{stored(keys, row), stored(values, row)});
  }
  return cache;
}

absl::Status CheckKeysAreCached(const Cache& cache, Places places) {
  for (size_t row = 0; row < places.positions.size(); ++row) {
    for (int64_t key = FirstSeenKey(places.positions[row], cache.window); key <= places.positions[row]; ++key) {
      if (cache.entries.contains({places.sequences[row], key})) continue;
      return Invalid("sequence ", places.sequences[row], " has no key at position ", key,
                     "; step through its positions in order");
    }
  }
  return absl::OkStatus();
}

Tensor AttentionScores(const Tensor& queries, const Cache& cache, Places places) {
  const int64_t group = queries.heads / cache.heads;
  const int64_t keys = places.positions.empty() ? 0 : std::ranges::max(places.positions) + 1;
  return Generate(queries.rows, queries.heads, keys, [&](int64_t row, int64_t head, int64_t position) {
    if (!Sees(places.positions[row], position, cache.window)) return 0.0;
    const Tensor& key = cache.entries.at({places.sequences[row], position}).key;
    return Sum(0, key.width, [&](int64_t i) { return double{queries.at(row, head, i)} * key.at(0, head / group, i); });
  });
}

Tensor Mask(const Tensor& scores, const Indices& positions, int64_t window) {
  return Generate(scores.rows, scores.heads, scores.width, [&](int64_t row, int64_t head, int64_t key) {
    return Sees(positions[row], key, window) ? scores.at(row, head, key) : -std::numeric_limits<float>::infinity();
  });
}

Tensor Softmax(const Tensor& scores) {
  Tensor shares = scores;
  for (auto first = shares.values.begin(); first != shares.values.end(); first += shares.width) {
    const std::span keys(first, shares.width);
    const double largest = std::ranges::max(keys);
    const double total = Sum(0, shares.width, [&](int64_t key) { return std::exp(keys[key] - largest); });
    for (float& score : keys) score = std::exp(score - largest) / total;
  }
  return shares;
}

Tensor AttentionValues(const Tensor& shares, const Cache& cache, Places places) {
  const int64_t group = shares.heads / cache.heads;
  Tensor result(shares.rows, shares.heads, cache.head_size);
  for (int64_t row = 0; row < shares.rows; ++row) {
    const int64_t first = FirstSeenKey(places.positions[row], cache.window);
    const int64_t end = places.positions[row] + 1;
    std::vector<const Tensor*> seen;
    for (int64_t key = first; key < end; ++key) seen.push_back(&cache.entries.at({places.sequences[row], key}).value);
    for (int64_t head = 0; head < shares.heads; ++head) {
      for (int64_t i = 0; i < cache.head_size; ++i) {
        result.at(row, head, i) = Sum(first, end, [&](int64_t key) {
          return double{shares.at(row, head, key)} * seen[key - first]->at(0, head / group, i);
        });
      }
    }
  }
  return result;
}

Tensor Attention(const Tensor& queries, const Cache& cache, Places places, double scale, double cap) {
  const Tensor scores = Map(AttentionScores(queries, cache, places), [&](double score) {
    return cap == 0 ? score * scale : cap * std::tanh(score * scale / cap);
  });
  return AttentionValues(Softmax(Mask(scores, places.positions, cache.window)), cache, places);
}

}  // namespace gemcut::reference
