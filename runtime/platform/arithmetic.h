// Integer arithmetic: rounding of sizes, and random bits.
#pragma once

#include <cstdint>

namespace gemcut {

constexpr int64_t CeilDiv(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t RoundUp(int64_t value, int64_t multiple) { return CeilDiv(value, multiple) * multiple; }

// SplitMix64: word `i` of its sequence is SplitMix64(seed + i * kSplitMixStride), so it can start anywhere.
inline constexpr uint64_t kSplitMixStride = 0x9e3779b97f4a7c15;
constexpr uint64_t SplitMix64(uint64_t state) {
  state = (state ^ (state >> 30)) * 0xbf58476d1ce4e5b9;
  state = (state ^ (state >> 27)) * 0x94d049bb133111eb;
  return state ^ (state >> 31);
}

}  // namespace gemcut
