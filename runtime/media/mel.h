// The log-mel spectrogram that Gemma 4's audio tower reads.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/artifact/manifest_generated.h"

namespace gemcut {

int64_t MelFrames(int64_t samples, const schema::AudioProcessorT& settings);

// Returns [MelFrames][mel_bins]. The FFT's length must be a power of two, and at least a frame's.
std::vector<float> LogMel(std::span<const float> samples, const schema::AudioProcessorT& settings);

}  // namespace gemcut
