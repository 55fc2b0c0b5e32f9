// What one dispatch should give, and how far from that a correct kernel may be.
//
// A kernel that rounds, routes or cancels can turn a last bit into a whole step. So where the plain limit is passed,
// the reference runs again with each op's inputs nudged by a little more than f32's own error, and the limit grows by
// what that does to the result.
#pragma once

#include "tools/debug/verify/fault.h"

namespace gemcut::verify {

class KernelReference {
 public:
  // The arguments must outlive this object. `limit` is the error allowed in a row before any nudging.
  KernelReference(ir::DispatchOp dispatch, const reference::Data& operands, const Step& step,
                  const reference::Evaluator& evaluate, double limit);

  absl::Status Run();
  const reference::Data& results() const { return results_; }

  template <typename Op>
  bool Has() const {
    return !kernel_->getRegion(0).getOps<Op>().empty();
  }

  // Describes a result's first wrong row or, if it has none, the row that comes closest to its limit.
  struct Verdict {
    int64_t row;
    double error, limit;
  };
  absl::StatusOr<Verdict> Judge(size_t result, const reference::Datum& actual);

  Fault Describe(size_t result, const std::string& name, const reference::Datum& actual, const Verdict& verdict) const;

 private:
  absl::StatusOr<reference::Data> RunNudged(double amount, uint32_t seed);
  Tensor Rows(size_t result, const reference::Datum& datum) const;

  ir::DispatchOp dispatch_;
  mlir::func::FuncOp kernel_;
  const reference::Data& operands_;
  const Step& step_;
  const reference::Evaluator& evaluate_;
  double limit_;
  reference::Data results_;
  llvm::DenseMap<mlir::Operation*, reference::Data> products_;  // The results of a leading linear, kept for reuse.
  std::vector<reference::Data> nudged_;
};

}  // namespace gemcut::verify
