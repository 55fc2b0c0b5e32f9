// Turns a number of bits, or the size of an artifact, into an encoding for each matrix.
#pragma once

#include "tools/quantize/maths/allocation.h"
#include "tools/quantize/sites.h"

namespace gemcut::quantize {

// Either the bits or the size is 0.
struct Goal {
  double bits = 0;   // The mean for each weight of the matrices that are quantized.
  int64_t size = 0;  // The bytes of the whole artifact.
};

class Budget {
 public:
  // Compiles the artifact that some choices would give, and returns its bytes.
  using Measure = std::function<absl::StatusOr<int64_t>(const Choices& choices)>;

  // `other_weights` stay in Q4_0, and count towards the bits. Refuses a size that not even the fewest bits would meet.
  static absl::StatusOr<Budget> Create(const Goal& goal, std::span<const Matrix> matrices, int64_t other_weights,
                                       Measure measure);

  // The mean that the matrices can have, roughly.
  double bits() const { return 8 * static_cast<double>(bytes_) / static_cast<double>(weights_); }

  // `demands` are in the order of the matrices.
  absl::StatusOr<Choices> Spend(std::span<const Demand> demands) const;

 private:
  Budget() = default;

  Goal goal_;
  Measure measure_;
  std::vector<std::string> names_;
  int64_t weights_ = 0, bytes_ = 0;
};

}  // namespace gemcut::quantize
