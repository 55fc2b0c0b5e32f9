// Changes the rate of a mono sound, piece by piece, with soxr at its quality HQ.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/platform/status.h"

struct soxr;

namespace gemcut {

class Resampler {
 public:
  static absl::StatusOr<Resampler> Create(int from_rate, int to_rate);

  // These append to `out`.
  absl::Status Push(std::span<const float> samples, std::vector<float>& out);
  absl::Status Flush(std::vector<float>& out);

 private:
  using State = std::unique_ptr<soxr, void (*)(soxr*)>;

  explicit Resampler(State state) : state_(std::move(state)) {}

  // Null samples mean that the sound has ended. Returns how many were taken, and how many were made.
  absl::StatusOr<std::pair<size_t, size_t>> Process(const float* samples, size_t count, std::vector<float>& out);

  State state_;
};

}  // namespace gemcut
