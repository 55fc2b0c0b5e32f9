// The limits on images and sounds.
#pragma once

#include <cstdint>

namespace gemcut {

inline constexpr int64_t kMostMediumBytes = int64_t{64} << 20;  // Of a file.
inline constexpr int64_t kMostMedia = 64;                       // In one prompt.

inline constexpr int64_t kMostPixels = int64_t{64} << 20;
inline constexpr int64_t kLongestSide = 65535;

inline constexpr int64_t kMostSeconds = 600;
inline constexpr int64_t kMostSoundSamples = int64_t{1} << 28;  // Of all channels together, before resampling.
inline constexpr int64_t kLowestRate = 1000;
inline constexpr int64_t kHighestRate = 768'000;

inline constexpr int kSampleRate = 16000;  // What every sound is resampled to.

}  // namespace gemcut
