// The second moments of a linear's inputs. A row of errors e in its weights costs e H e' in its output.
#pragma once

#include <span>
#include <vector>

#include "runtime/platform/thread_pool.h"

namespace gemcut::quantize {

class Hessian {
 public:
  explicit Hessian(int64_t width) : width_(width) {}

  // Takes whole rows. One with an outsized norm, such as a sequence's first, is shrunk so as not to drown the others.
  void Add(std::span<const float> rows, ThreadPool& pool);

  int64_t samples() const { return samples_; }
  bool IsFinite() const;

  // The samples' mean is pulled towards its diagonal, and that towards a constant, the more the fewer they are. So
  // either of these is positive definite whatever the inputs were, and with no samples it is the identity. `damping`
  // adds that share of the median diagonal entry.
  std::vector<float> Diagonal(float damping) const;
  std::vector<float> Estimate(float damping) &&;

 private:
  int64_t width_;
  int64_t samples_ = 0;
  std::vector<float> sums_;  // The lower triangle is valid. Empty until there is a sample.
};

}  // namespace gemcut::quantize
