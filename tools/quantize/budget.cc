#include "tools/quantize/budget.h"

#include <numeric>

#include "runtime/platform/arithmetic.h"
#include "runtime/platform/sizes.h"
#include "tools/quantize/maths/feedback.h"

namespace gemcut::quantize {

absl::StatusOr<Budget> Budget::Create(const Goal& goal, std::span<const Matrix> matrices, int64_t other_weights,
                                      Measure measure) {
  Budget budget;
  budget.goal_ = goal;
  budget.measure_ = std::move(measure);
  Choices fewest;
  for (const Matrix& matrix : matrices) {
    budget.names_.push_back(matrix.name);
    budget.weights_ += matrix.weights();
    fewest[matrix.name] = Ladder().front();
  }
  if (goal.size == 0) {
    budget.bytes_ = static_cast<int64_t>(goal.bits / 8 * static_cast<double>(budget.weights_ + other_weights)) -
                    FindEncoding("q4_0")->RowBytes(other_weights);
    return budget;
  }
  ASSIGN_OR_RETURN(const int64_t least, budget.measure_(fewest));
  if (least > goal.size) {
    return Invalid("the artifact cannot be as small as ", FormatBytes(goal.size), ", since it takes ",
                   FormatBytes(least), " with the fewest bits; give a --size of at least ", CeilDiv(least, 1000), "kB");
  }
  budget.bytes_ = Ladder().front()->RowBytes(budget.weights_) + goal.size - least;
  return budget;
}

// The kernels' size depends on the encodings, so a size takes a few tries. Each aims at what the last missed by, within
// the range that is left. The fewest bits are known to fit.
absl::StatusOr<Choices> Budget::Spend(std::span<const Demand> demands) const {
  constexpr int kMostTries = 6;
  const auto choices_within = [&](int64_t bytes) {
    Choices choices;
    for (const auto [name, encoding] : llvm::zip(names_, Allocate(demands, bytes))) choices[name] = encoding;
    return choices;
  };
  if (goal_.size == 0) return choices_within(bytes_);
  const int64_t slack = goal_.size / 200;
  int64_t fitting = Ladder().front()->RowBytes(weights_), too_many = Ladder().back()->RowBytes(weights_) + 1;
  int64_t bytes = std::min(bytes_, too_many - 1);
  for (int tries = 0; tries < kMostTries && too_many - fitting > 1; ++tries) {
    ASSIGN_OR_RETURN(const int64_t size, measure_(choices_within(bytes)));
    (size <= goal_.size ? fitting : too_many) = bytes;
    if (size <= goal_.size && size >= goal_.size - slack) break;
    bytes += goal_.size - slack / 2 - size;
    if (bytes <= fitting || bytes >= too_many) bytes = std::midpoint(fitting, too_many);
  }
  return choices_within(fitting);
}

}  // namespace gemcut::quantize
