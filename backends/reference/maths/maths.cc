#include "backends/reference/maths/maths.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "backends/reference/maths/loops.h"

namespace gemcut::reference {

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

double GeluErf(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }

// The quotient is rounded to f32 first, as it was when the model was trained.
double RoundDiv(double x, double step) {
  return std::clamp(std::nearbyint(static_cast<float>(x / step)), -128.0f, 127.0f);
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

Tensor TakeHead(const Tensor& x, int64_t head) {
  return Generate(x.rows, 1, x.width, [&](int64_t row, int64_t, int64_t i) { return x.at(row, head, i); });
}

Tensor SumHeads(const Tensor& x) {
  return Generate(x.rows, 1, x.width, [&](int64_t row, int64_t, int64_t i) {
    return Sum(0, x.heads, [&](int64_t head) { return x.at(row, head, i); });
  });
}

Tensor Hadamard(const Tensor& x) {
  return Generate(x.rows, x.heads, x.width, [&](int64_t row, int64_t head, int64_t i) {
    const auto term = [&](int64_t j) {
      return (std::popcount<uint64_t>(i & j) % 2 == 0 ? 1.0 : -1.0) * x.at(row, head, i - i % 32 + j);
    };
    return Sum(0, 32, term) / std::sqrt(32);
  });
}

Tensor Permute(const Tensor& x, const Tensor& order) {
  return Generate(x.rows, std::max(x.heads, order.heads), x.width, [&](int64_t row, int64_t head, int64_t i) {
    const float index = order.at(order.rows == 1 ? 0 : row, order.heads == 1 ? 0 : head, i);
    return x.at(row, x.heads == 1 ? 0 : head, static_cast<int64_t>(std::fmin(std::fmax(index, 0), x.width - 1)));
  });
}

Tensor RmsNorm(const Tensor& x, double epsilon) {
  const Tensor mean_square = Mean(Combine(x, x, std::multiplies()));
  return Generate(x.rows, x.heads, x.width, [&](int64_t row, int64_t head, int64_t i) {
    return x.at(row, head, i) / std::sqrt(mean_square.at(row, head, 0) + epsilon);
  });
}

Tensor RmsNorm(const Tensor& x, const Tensor& gain, double epsilon) {
  return Combine(RmsNorm(x, epsilon), gain, std::multiplies());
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

Routing Route(const Tensor& scores, int64_t chosen) {
  Routing routing = {{}, Tensor(scores.rows, chosen, 1)};
  for (int64_t row = 0; row < scores.rows; ++row) {
    const auto score = [&](int32_t expert) { return double{scores.at(row, 0, expert)}; };
    Indices experts(scores.width);
    std::iota(experts.begin(), experts.end(), 0);
    std::ranges::sort(experts, {}, [&](int32_t expert) { return std::pair(-score(expert), expert); });
    const auto share = [&](int64_t choice) { return std::exp(score(experts[choice]) - score(experts[0])); };
    for (int64_t choice = 0; choice < chosen; ++choice) {
      routing.choices.push_back(experts[choice]);
      routing.shares.at(row, choice, 0) = share(choice) / Sum(0, chosen, share);
    }
  }
  return routing;
}

Tensor ByPosition(const Indices& positions, const Tensor& values, int64_t period) {
  return Generate(std::ssize(positions), 1, 1, [&](int64_t row, int64_t, int64_t) {
    return values.values[std::min(positions[row] / period, values.width - 1)];
  });
}

Indices LastPositions(const Indices& positions, const Indices& sequences, int64_t window) {
  std::map<int32_t, int32_t> last_of_sequence;
  for (size_t row = 0; row < positions.size(); ++row) last_of_sequence[sequences[row]] = positions[row];
  Indices last;
  for (size_t row = 0; row < positions.size(); ++row) {
    const int64_t reach = window == 0 ? INT32_MAX : positions[row] + window - 1;
    last.push_back(static_cast<int32_t>(std::min<int64_t>(last_of_sequence[sequences[row]], reach)));
  }
  return last;
}

Tensor JoinRows(const Tensor& x, const Indices& rows, int64_t heads) {
  return Generate(std::ssize(rows) / heads, heads, x.width, [&](int64_t row, int64_t head, int64_t i) {
    const int64_t source = rows[row * heads + head];
    return source < 0 ? 0 : x.at(source, 0, i);
  });
}

Tensor Pool(const Tensor& x, const Indices& positions, const Indices& wanted, bool first_only) {
  return Generate(std::ssize(wanted), 1, x.width, [&](int64_t w, int64_t, int64_t i) {
    const int64_t first = wanted[w] - positions[wanted[w]];
    const int64_t count = first_only ? 1 : positions[wanted[w]] + 1;
    return Sum(first, first + count, [&](int64_t row) { return x.at(row, 0, i); }) / count;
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

}  // namespace gemcut::reference
