// gemcut-bench-head HEAD STATES WIDTH: a trial of finding a Q8_0 head's leading logits from its high bits, by hand, for
// AVX-512 VNNI on one thread. Both files are rows of f32. tools/bench/head_trial.py makes them.
//
// The low bits of a block change a logit by at most the product of their norm and that of the block's inputs. Panels of
// 16 rows are finished in the order of their highest bound, until none can reach the k-th logit.
#include <immintrin.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <span>
#include <string>
#include <vector>

namespace {

constexpr int kRows = 16, kInputs = 32, kQuads = 8;
constexpr size_t kCycledBytes = size_t{300} << 20;  // Far more than a cache holds.
constexpr float kNormUnit = 1.0F / 6;

using Line = std::array<uint8_t, 64>;  // Four codes of each row.
using Leaders = std::vector<std::pair<float, int>>;

struct Input {
  std::array<int32_t, kQuads> quads;
  int32_t sum;
  float scale, norm;
};

// Bits [kFrom, kFrom + kBits) of a block's codes, with the quads of a line in the bits of each byte.
template <int kFrom, int kBits>
struct Plane {
  std::array<Line, kBits> lines = {};

  void Put(int row, int i, uint8_t code) {
    lines[i / 4 * kBits / 8][4 * row + i % 4] |= (code >> kFrom & ((1 << kBits) - 1)) << (i / 4 * kBits % 8);
  }
  __m512i Quad(int quad) const {
    const __m512i line = _mm512_loadu_si512(lines[quad * kBits / 8].data());
    if (kBits == 8) return line;
    const __m512i turned = _mm512_rorv_epi32(line, _mm512_set1_epi32((quad * kBits % 8 - kFrom) & 31));
    return turned & _mm512_set1_epi8(static_cast<char>(((1 << kBits) - 1) << kFrom));
  }
};

template <typename... Planes>
struct Codes : Planes... {
  void Put(int row, int i, uint8_t code) { (Planes::Put(row, i, code), ...); }
  __m512i Dot(const Input& x, __m512i sum) const {
    _Pragma("unroll") for (int quad = 0; quad < kQuads; ++quad) {
      sum = _mm512_dpbusd_epi32(sum, (Planes::Quad(quad) | ...), _mm512_set1_epi32(x.quads[quad]));
    }
    return sum;
  }
};

template <typename High>
struct Block {
  High codes;
  std::array<uint16_t, kRows> scales;

  __m512 Scales() const { return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(scales.data()))); }
  void Prefetch() const {
    for (size_t i = 0; i < sizeof *this; i += 64) __builtin_prefetch(reinterpret_cast<const char*>(this) + 4096 + i);
  }
};

// Gives the scale.
float Quantize(const float* values, std::array<int8_t, kInputs>& codes) {
  const float scale =
      std::abs(*std::max_element(values, values + kInputs, [](float a, float b) { return a * a < b * b; })) / 127;
  for (int i = 0; i < kInputs; ++i) codes[i] = static_cast<int8_t>(scale == 0 ? 0 : std::lround(values[i] / scale));
  return scale;
}

void Keep(__m512 logits, int panel, size_t count, Leaders& leaders) {
  if (leaders.size() == count && _mm512_reduce_max_ps(logits) < leaders.back().first) return;
  for (int row = 0; row < kRows; ++row) leaders.emplace_back(+logits[row], panel * kRows + row);
  std::ranges::sort(leaders, std::greater());
  leaders.resize(std::min(count, leaders.size()));
}

// With no low bits, it is the plain head.
template <int kLowBits, typename High, typename Low = Codes<Plane<0, 1>>>
class Head {
 public:
  Head(std::span<const float> weights, size_t blocks) : blocks_(blocks), size_(weights.size() / kInputs / kRows) {
    high_.resize(size_), low_.resize(size_), norms_.resize(size_);
    for (size_t i = 0; i < weights.size() / kInputs; ++i) {
      const size_t at = i / blocks / kRows * blocks + i % blocks;
      const int row = static_cast<int>(i / blocks % kRows);
      std::array<int8_t, kInputs> codes;
      high_[at].scales[row] = _cvtss_sh(Quantize(&weights[i * kInputs], codes), 0);
      float squares = 0;
      for (int j = 0; j < kInputs; ++j) {
        high_[at].codes.Put(row, j, codes[j] + 128);
        low_[at].Put(row, j, codes[j] + 128);
        squares += std::pow(static_cast<float>(codes[j] & ((1 << kLowBits) - 1)) - kMiddle, 2.0F);
      }
      norms_[at][row] = static_cast<uint8_t>(std::sqrt(squares) / kNormUnit + 1.5F);  // The excess covers rounding.
    }
  }

  // Adds to `finished` the share of the panels that it finished.
  Leaders Lead(std::span<const Input> x, size_t count, double& finished) const {
    const int panels = static_cast<int>(size_ / blocks_);
    Leaders leaders, bounds;
    if (kLowBits == 0) {
      for (int panel = 0; panel < panels; ++panel) Keep(Logits(panel, x), panel, count, leaders);
      return leaders;
    }
    bounds.reserve(panels);
    for (int panel = 0; panel < panels; ++panel) bounds.emplace_back(Bound(panel, x), panel);
    std::ranges::make_heap(bounds);
    for (; !bounds.empty() && (leaders.size() < count || bounds.front().first >= leaders.back().first);
         bounds.pop_back()) {
      std::ranges::pop_heap(bounds);
      Keep(Logits(bounds.back().second, x), bounds.back().second, count, leaders);
      finished += 1.0 / panels;
    }
    return leaders;
  }

 private:
  static constexpr float kMiddle = ((1 << kLowBits) - 1) / 2.0F;

  __m512 Logits(int panel, std::span<const Input> x) const {
    __m512 sum = {};
    for (size_t i = 0, at = panel * blocks_; i < blocks_; ++i, ++at) {
      if (kLowBits == 0) high_[at].Prefetch();
      __m512i dot = high_[at].codes.Dot(x[i], _mm512_set1_epi32(-128 * x[i].sum));
      if (kLowBits != 0) dot = low_[at].Dot(x[i], dot);
      sum = _mm512_fmadd_ps(_mm512_cvtepi32_ps(dot), high_[at].Scales() * x[i].scale, sum);
    }
    return sum;
  }

  float Bound(int panel, std::span<const Input> x) const {
    __m512 sum = {};
    for (size_t i = 0, at = panel * blocks_; i < blocks_; ++i, ++at) {
      high_[at].Prefetch();
      const __m512 dot =
          _mm512_cvtepi32_ps(high_[at].codes.Dot(x[i], {})) + (kMiddle - 128) * static_cast<float>(x[i].sum);
      const __m128i norms = _mm_loadu_si128(reinterpret_cast<const __m128i*>(norms_[at].data()));
      const __m512 most = dot + _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(norms)) * (kNormUnit * x[i].norm);
      sum = _mm512_fmadd_ps(most, high_[at].Scales() * x[i].scale, sum);
    }
    return _mm512_reduce_max_ps(sum);
  }

  size_t blocks_, size_;
  std::vector<Block<High>> high_;
  std::vector<Low> low_;
  std::vector<std::array<uint8_t, kRows>> norms_;
};

std::vector<float> ReadFloats(const char* path) {
  std::vector<float> values(std::filesystem::file_size(path) / sizeof(float));
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(values.data()), std::ssize(values) * 4);
  return values;
}

std::vector<Input> InputsOf(std::span<const float> states) {
  std::vector<Input> inputs(states.size() / kInputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::array<int8_t, kInputs> codes;
    const float scale = Quantize(&states[i * kInputs], codes);
    inputs[i] = {std::bit_cast<std::array<int32_t, kQuads>>(codes), std::accumulate(codes.begin(), codes.end(), 0),
                 scale,
                 std::sqrt(static_cast<float>(std::inner_product(codes.begin(), codes.end(), codes.begin(), 0)))};
  }
  return inputs;
}

// Prints a row of the table. The two take turns at each state. False if their leaders ever differ.
template <typename Split>
bool Compare(int high_bits, std::span<const float> weights, std::span<const Input> inputs, size_t blocks) {
  using Whole = Head<0, Codes<Plane<0, 8>>>;
  const size_t copies = kCycledBytes / weights.size() + 1, states = inputs.size() / blocks;
  const std::vector<Whole> whole(copies, Whole(weights, blocks));
  const std::vector<Split> split(copies, Split(weights, blocks));
  std::printf("| %d |", high_bits);
  for (const size_t count : {1, 40}) {
    double finished = 0;
    std::chrono::duration<double> whole_time{}, split_time{};
    for (size_t state = 0; state < states; ++state) {
      const auto start = std::chrono::steady_clock::now();
      const Leaders expected = whole[state % copies].Lead(inputs.subspan(state * blocks, blocks), count, finished);
      const auto middle = std::chrono::steady_clock::now();
      if (split[state % copies].Lead(inputs.subspan(state * blocks, blocks), count, finished) != expected) return false;
      split_time += std::chrono::steady_clock::now() - middle;
      whole_time += middle - start;
    }
    std::printf(" %.1f%% | %.2f |", 100 * finished / static_cast<double>(states), split_time / whole_time);
  }
  std::puts("");
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4 || !__builtin_cpu_supports("avx512vnni")) {
    std::fputs("usage, on a processor with AVX-512 VNNI: gemcut-bench-head HEAD STATES WIDTH\n", stderr);
    return 2;
  }
  const std::vector<float> weights = ReadFloats(argv[1]);
  const std::vector<Input> inputs = InputsOf(ReadFloats(argv[2]));
  const size_t blocks = std::stoul(argv[3]) / kInputs;
  std::puts(
      "| High bits | Top 1: panels finished | Time | Top 40: panels finished | Time |\n| --- | --- | --- | --- | --- "
      "|");
  const bool is_exact =
      Compare<Head<3, Codes<Plane<4, 4>, Plane<3, 1>>, Codes<Plane<1, 2>, Plane<0, 1>>>>(5, weights, inputs, blocks) &&
      Compare<Head<2, Codes<Plane<4, 4>, Plane<2, 2>>, Codes<Plane<0, 2>>>>(6, weights, inputs, blocks);
  if (!is_exact) std::fputs("the leaders differ\n", stderr);
  return is_exact ? 0 : 1;
}
