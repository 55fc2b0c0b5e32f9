#include "tools/quantize/budget.h"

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
                   FormatBytes(least), " with the fewest bits; give a larger --size");
  }
  budget.bytes_ = Ladder().front()->RowBytes(budget.weights_) + (goal.size - least) / goal.layouts;
  return budget;
}

// The kernels' size depends on the encodings, so a size may take a few tries. The fewest bits are known to fit.
absl::StatusOr<Choices> Budget::Spend(std::span<const Demand> demands) const {
  for (int64_t bytes = bytes_, margin = goal_.size / 2000 + 1;; margin *= 2) {
    Choices choices;
    for (const auto [name, encoding] : llvm::zip(names_, Allocate(demands, bytes))) choices[name] = encoding;
    if (goal_.size == 0) return choices;
    ASSIGN_OR_RETURN(const int64_t size, measure_(choices));
    if (size <= goal_.size) return choices;
    bytes -= (size - goal_.size) / goal_.layouts + margin;
  }
}

}  // namespace gemcut::quantize
