// Gathers a sound as a decoder gives it, within the limits.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/media/resampler.h"
#include "runtime/platform/status.h"

namespace gemcut {

// These errors, and SoundBuilder's, continue a sentence that starts with the sound's name. A frame is a sample of each
// channel.
absl::Status CheckSoundSize(int64_t frames, int64_t channels, int64_t rate);

class SoundBuilder {
 public:
  enum class Mode { kOnlyCheck, kResample };

  explicit SoundBuilder(Mode mode) : mode_(mode) {}

  // Takes more interleaved samples. It checks the limits again, since a header may lie.
  absl::Status Add(std::span<const float> samples, int channels, int rate);
  // Gives the mean of the channels at kSampleRate, or nothing if it was only to check.
  absl::StatusOr<std::vector<float>> Finish();

  int64_t frames() const { return frames_; }
  int64_t resampled_length() const;

 private:
  Mode mode_;
  int rate_ = 0;
  int64_t frames_ = 0;
  std::optional<Resampler> resampler_;
  std::vector<float> mono_, resampled_;
};

}  // namespace gemcut
