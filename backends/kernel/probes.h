// Microbenchmarks of a device's memory bandwidth and arithmetic. `gemcut profile` times them.
#pragma once

#include <cstdint>

namespace gemcut::probes {

// Both kernels take a buffer of kBytes. "read" also takes a small buffer, which it may write.
inline constexpr const char* kFill = "fill";
inline constexpr const char* kRead = "read";
inline constexpr int64_t kBytes = int64_t{64} << 20;

// These take only the small buffer, and do kProducts multiply-adds for each row. Only a GPU has the last.
inline constexpr const char* kFloats = "floats";
inline constexpr const char* kIntegers = "integers";
inline constexpr const char* kMatrices = "matrices";
inline constexpr int64_t kProducts = int64_t{3} << 26;

inline constexpr int64_t kSmallBytes = 4096;

}  // namespace gemcut::probes
