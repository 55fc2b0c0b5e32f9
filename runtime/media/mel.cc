#include "runtime/media/mel.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

#include "runtime/platform/status.h"

namespace gemcut {
namespace {

// The magnitudes of a real signal's discrete Fourier transform, by Stockham's radix-2 FFT.
class MagnitudeSpectrum {
 public:
  explicit MagnitudeSpectrum(size_t length) : values_(length), spare_(length), magnitudes_(length / 2 + 1) {
    for (size_t k = 0; k < length / 2; ++k) turns_.push_back(std::polar(1.0, -2 * std::numbers::pi * k / length));
  }

  // The signal is padded with zeros.
  std::span<const double> Of(std::span<const float> signal) {
    std::fill(std::ranges::copy(signal, values_.begin()).out, values_.end(), 0.0);
    const size_t half = turns_.size();
    for (size_t stride = 1; stride <= half; stride *= 2) {
      for (size_t i = 0; i < half; ++i) {
        const size_t group = i & ~(stride - 1);
        spare_[i + group] = values_[i] + values_[i + half];
        spare_[i + group + stride] = (values_[i] - values_[i + half]) * turns_[group];
      }
      values_.swap(spare_);
    }
    for (size_t k = 0; k <= half; ++k) magnitudes_[k] = std::sqrt(std::norm(values_[k]));
    return magnitudes_;
  }

 private:
  std::vector<std::complex<double>> turns_, values_, spare_;
  std::vector<double> magnitudes_;
};

struct MelWeight {
  size_t mel, frequency;  // Indices of bins.
  double weight;
};

// Triangles of height 1, linear in hertz, whose corners are evenly spaced on HTK's mel scale.
std::vector<MelWeight> MelFilterBank(const schema::AudioProcessorT& settings) {
  const auto to_mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const double lowest = to_mel(settings.min_frequency);
  const double step = (to_mel(settings.max_frequency) - lowest) / (settings.mel_bins + 1);
  const auto corner = [&](size_t i) { return 700 * (std::pow(10, (lowest + i * step) / 2595) - 1); };
  std::vector<MelWeight> weights;
  for (size_t mel = 0; mel < settings.mel_bins; ++mel) {
    const double left = corner(mel), peak = corner(mel + 1), right = corner(mel + 2);
    for (size_t k = 0; k <= settings.fft_length / 2; ++k) {
      const double hertz = static_cast<double>(k) * settings.sample_rate / settings.fft_length;
      const double weight = std::min((hertz - left) / (peak - left), (right - hertz) / (right - peak));
      if (weight > 0) weights.push_back({mel, k, weight});
    }
  }
  return weights;
}

}  // namespace

// Half a frame of zeros goes in front. A frame exists only if one more sample follows it, as in transformers, where
// pre-emphasis would use that one.
int64_t MelFrames(int64_t samples, const schema::AudioProcessorT& settings) {
  const int64_t spare = samples + settings.frame_length / 2 - (settings.frame_length + 1);
  return spare < 0 ? 0 : spare / settings.hop_length + 1;
}

std::vector<float> LogMel(std::span<const float> samples, const schema::AudioProcessorT& settings) {
  GEMCUT_CHECK(std::has_single_bit(settings.fft_length) && settings.frame_length <= settings.fft_length);
  const int64_t length = settings.frame_length, frames = MelFrames(std::ssize(samples), settings);
  std::vector<float> hann(length), frame(length), log_mel;
  for (int64_t i = 0; i < length; ++i) hann[i] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / length);
  const std::vector<MelWeight> filters = MelFilterBank(settings);
  MagnitudeSpectrum spectrum(settings.fft_length);
  std::vector<double> mel;
  log_mel.reserve(frames * settings.mel_bins);
  for (int64_t t = 0; t < frames; ++t) {
    const int64_t start = t * settings.hop_length - length / 2;
    for (int64_t i = 0; i < length; ++i) frame[i] = start + i < 0 ? 0 : samples[start + i] * hann[i];
    const std::span<const double> magnitudes = spectrum.Of(frame);
    mel.assign(settings.mel_bins, 0);
    for (const MelWeight& filter : filters) mel[filter.mel] += filter.weight * magnitudes[filter.frequency];
    for (const double value : mel) log_mel.push_back(std::log(value + settings.mel_floor));
  }
  return log_mel;
}

}  // namespace gemcut
