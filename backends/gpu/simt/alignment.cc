#include "backends/gpu/simt/alignment.h"

#include <numeric>

#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

namespace gemcut::gpu {
namespace {

constexpr int64_t kLargestFactor = 1 << 16;
constexpr int64_t kMatrixAlignment = 16;

int64_t ElementBytes(mlir::Value array) {
  const mlir::Type element = mlir::cast<mlir::MemRefType>(array.getType()).getElementType();
  const auto vector = mlir::dyn_cast<mlir::VectorType>(element);
  return (vector ? vector.getNumElements() : 1) * mlir::getElementTypeOrSelf(element).getIntOrFloatBitWidth() / 8;
}

// A driver may put shared arrays end to end in any order, so each must be a whole number of aligned blocks.
bool StartsAligned(mlir::Value array) {
  auto function = mlir::cast<mlir::gpu::GPUFuncOp>(array.getParentBlock()->getParentOp());
  const auto is_padded = [](mlir::Value shared) {
    return mlir::cast<mlir::MemRefType>(shared.getType()).getNumElements() * ElementBytes(shared) % kMatrixAlignment ==
           0;
  };
  return !llvm::is_contained(function.getWorkgroupAttributions(), array) ||
         llvm::all_of(function.getWorkgroupAttributions(), is_padded);
}

bool IsAligned(auto access, mlir::Value array, mlir::Value matrix) {
  const auto type = mlir::cast<mlir::gpu::MMAMatrixType>(matrix.getType());
  const int64_t row_bytes =
      type.getShape()[access.getTranspose() ? 0 : 1] * type.getElementType().getIntOrFloatBitWidth() / 8;
  const int64_t elements = std::gcd(KnownFactor(access.getIndices().front()), access.getLeadDimension().getSExtValue());
  return StartsAligned(array) && elements * ElementBytes(array) % std::min(row_bytes, kMatrixAlignment) == 0;
}

}  // namespace

int64_t KnownFactor(mlir::Value integer) {
  if (const std::optional<int64_t> number = mlir::getConstantIntValue(integer))
    return std::gcd(*number, kLargestFactor);
  const auto common = [](mlir::Value a, mlir::Value b) { return std::min(KnownFactor(a), KnownFactor(b)); };
  if (mlir::scf::ForOp loop = mlir::scf::getForInductionVarOwner(integer))
    return common(loop.getLowerBound(), loop.getStep());
  if (integer.getDefiningOp() == nullptr) return 1;
  namespace arith = mlir::arith;
  return llvm::TypeSwitch<mlir::Operation*, int64_t>(integer.getDefiningOp())
      .Case([](arith::IndexCastOp cast) { return KnownFactor(cast.getIn()); })
      .Case<arith::AddIOp, arith::SubIOp, arith::RemUIOp>([&](auto op) { return common(op.getLhs(), op.getRhs()); })
      .Case([&](arith::SelectOp op) { return common(op.getTrueValue(), op.getFalseValue()); })
      .Case([](arith::MulIOp op) {
        return std::min(KnownFactor(op.getLhs()) * KnownFactor(op.getRhs()), kLargestFactor);
      })
      .Default(int64_t{1});
}

absl::Status CheckMatrixAlignment(mlir::Operation* shader) {
  bool is_aligned = true;
  shader->walk([&](mlir::gpu::SubgroupMmaLoadMatrixOp op) { is_aligned &= IsAligned(op, op.getSrcMemref(), op); });
  shader->walk(
      [&](mlir::gpu::SubgroupMmaStoreMatrixOp op) { is_aligned &= IsAligned(op, op.getDstMemref(), op.getSrc()); });
  if (is_aligned) return absl::OkStatus();
  return absl::InternalError(Cat("the shader ", mlir::SymbolTable::getSymbolName(shader).str(),
                                 " may load or store a misaligned matrix; please report it"));
}

}  // namespace gemcut::gpu
