#include "runtime/media/sound.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/media/limits.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut {
namespace {

// Full scale is 1. Some programs write floats on the scale of 16-bit integers, and far beyond that, sums overflow.
constexpr float kLoudestSample = 1e6f;

}  // namespace

absl::Status CheckSoundSize(int64_t frames, int64_t channels, int64_t rate) {
  if (channels < 1) return Invalid("has ", channels, " channels; give a sound with at least one");
  if (rate < kLowestRate || rate > kHighestRate) {
    return Invalid("has a sample rate of ", rate, " Hz; give a sound with one from ", kLowestRate, " to ", kHighestRate,
                   " Hz");
  }
  if (frames > kMostSeconds * rate)
    return Invalid("is longer than the limit of ", kMostSeconds, " seconds; cut it into shorter parts");
  if (frames > kMostSoundSamples / channels) {
    return Invalid("has more than the limit of ", kMostSoundSamples, " samples in its ", channels,
                   " channels; convert it to mono at ", kSampleRate, " Hz");
  }
  return absl::OkStatus();
}

absl::Status SoundBuilder::Add(std::span<const float> samples, int channels, int rate) {
  RETURN_IF_ERROR(CheckSoundSize(frames_ + std::ssize(samples) / std::max(channels, 1), channels, rate));
  if (rate_ != 0 && rate != rate_)
    return Invalid("changes its sample rate from ", rate_, " to ", rate, " Hz; convert it to one rate");
  if (!std::ranges::all_of(samples, [](float sample) { return std::abs(sample) <= kLoudestSample; }))
    return Invalid("has a sample that is not a number, or is far too large; give samples from -1 to 1");
  if (rate_ == 0 && rate != kSampleRate) {  // Even to check, so that a missing library shows at once.
    ASSIGN_OR_RETURN(resampler_, Resampler::Create(rate, kSampleRate));
  }
  rate_ = rate;
  frames_ += samples.size() / channels;
  if (mode_ == Mode::kOnlyCheck) return absl::OkStatus();

  mono_.resize(samples.size() / channels);
  for (size_t i = 0; i < mono_.size(); ++i) {
    const std::span<const float> frame = samples.subspan(i * channels, channels);
    mono_[i] = std::accumulate(frame.begin(), frame.end(), 0.0f) / channels;
  }
  if (resampler_) return resampler_->Push(mono_, resampled_);
  resampled_.insert(resampled_.end(), mono_.begin(), mono_.end());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<float>> SoundBuilder::Finish() {
  if (frames_ == 0) return Invalid("holds no sound; give a recording with at least one sample");
  if (mode_ == Mode::kOnlyCheck) return std::vector<float>();
  if (resampler_) RETURN_IF_ERROR(resampler_->Flush(resampled_));
  resampled_.resize(resampled_length());
  return std::move(resampled_);
}

// Rounded up, as in transformers.
int64_t SoundBuilder::resampled_length() const { return CeilDiv(frames_ * kSampleRate, rate_); }

}  // namespace gemcut
