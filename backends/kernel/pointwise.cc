#include "backends/kernel/pointwise.h"

#include "backends/kernel/math.h"
#include "ir/dialect/dialect.h"
#include "llvm/ADT/TypeSwitch.h"

namespace gemcut::kernel {

Val PointwiseValue(mlir::Operation* op, const Vals& x) {
  return llvm::TypeSwitch<mlir::Operation*, Val>(op)
      .Case([&](ir::AddOp) { return x[0] + x[1]; })
      .Case([&](ir::SubOp) { return x[0] - x[1]; })
      .Case([&](ir::MulOp) { return x[0] * x[1]; })
      .Case([&](ir::RoundDivOp) { return Round(Max(Min(x[0] / x[1], INT8_MAX), INT8_MIN)); })
      .Case([&](ir::ScaleOp scale) { return x[0] * scale.amount(); })
      .Case([&](ir::ShiftOp shift) { return x[0] + shift.amount(); })
      .Case([&](ir::RsqrtOp) { return 1 / Sqrt(x[0]); })
      .Case([&](ir::TanhOp) { return Tanh(x[0]); })
      .Case([&](ir::SiluOp) { return Silu(x[0]); })
      .Case([&](ir::GeluTanhOp) { return GeluTanh(x[0]); })
      .Case([&](ir::GeluErfOp) { return GeluErf(x[0]); })
      .DefaultUnreachable();
}

}  // namespace gemcut::kernel
