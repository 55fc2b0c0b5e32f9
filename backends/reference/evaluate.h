// Computes one op from its operands.
#pragma once

#include <variant>

#include "backends/reference/maths/attention.h"
#include "backends/reference/maths/matrix.h"
#include "backends/weights/weight_source.h"
#include "mlir/IR/Operation.h"

namespace gemcut::reference {

using Datum = std::variant<Tensor, Indices, Cache, Matrix>;
using Data = std::vector<std::shared_ptr<const Datum>>;

inline std::shared_ptr<const Datum> Share(Datum datum) { return std::make_shared<const Datum>(std::move(datum)); }

absl::Status CheckIndices(const Indices& indices, int64_t count, std::string_view what);

class Evaluator {
 public:
  explicit Evaluator(WeightSource weights, std::shared_ptr<ThreadPool> pool = std::make_shared<ThreadPool>(1))
      : weights_(std::move(weights)), pool_(std::move(pool)) {}

  // Evaluates any op except `fused` and `dispatch`. It checks what verifiers cannot: that ids and keys exist.
  absl::StatusOr<Data> operator()(mlir::Operation* op, const Data& operands) const;

 private:
  WeightSource weights_;
  std::shared_ptr<ThreadPool> pool_;
};

}  // namespace gemcut::reference
