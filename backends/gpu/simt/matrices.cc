#include "backends/gpu/simt/matrices.h"

#include "backends/gpu/planes/layout.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace gemcut::gpu {
namespace {

using kernel::Create;
using mlir::gpu::MMAMatrixType;

mlir::Type OperandElement(const MatrixShape& shape) {
  if (shape.operands == MatrixShape::OperandType::kInt8) return kernel::Builder().getIntegerType(8, /*isSigned=*/true);
  return shape.operands == MatrixShape::OperandType::kF16 ? kernel::F16() : kernel::F32();
}

MMAMatrixType SumsType(const MatrixShape& shape, mlir::Type element) {
  return MMAMatrixType::get({shape.m, shape.n}, element, "COp");
}

Val LoadMatrix(MMAMatrixType type, const MatrixView& view, bool by_columns) {
  mlir::OpBuilder& builder = kernel::Builder();
  return Val(Create<mlir::gpu::SubgroupMmaLoadMatrixOp>(
      type, view.memory.View(4, /*writes=*/false), mlir::ValueRange(ToIndex(view.first)),
      builder.getIndexAttr(view.stride), by_columns ? builder.getUnitAttr() : nullptr));
}

Val Elementwise(mlir::gpu::MMAElementwiseOp op, Val a, Val b) {
  return Val(Create<mlir::gpu::SubgroupMmaElementwiseOp>(a.type(), mlir::ValueRange({a.value(), b.value()}), op));
}

}  // namespace

Val CoopMatrices::LoadLeft(const MatrixView& rows) const {
  return LoadMatrix(MMAMatrixType::get({m, k}, OperandElement(*this), "AOp"), rows, /*by_columns=*/false);
}

Val CoopMatrices::LoadRight(const MatrixView& columns) const {
  return LoadMatrix(MMAMatrixType::get({k, n}, OperandElement(*this), "BOp"), columns, /*by_columns=*/true);
}

Val CoopMatrices::MultiplyAdd(Val left, Val right, Val sums) {
  const mlir::UnitAttr untransposed;
  return Val(Create<mlir::gpu::SubgroupMmaComputeOp>(sums.type(), left.value(), right.value(), sums.value(),
                                                     untransposed, untransposed));
}

Val CoopMatrices::Zeros() const {
  return Val(Create<mlir::gpu::SubgroupMmaConstantMatrixOp>(SumsType(*this, kernel::F32()), Float(0).value()));
}

Val CoopMatrices::IntegerZeros() const {
  return Val(Create<mlir::gpu::SubgroupMmaConstantMatrixOp>(SumsType(*this, kernel::Int(32)), I32(0).value()));
}

void CoopMatrices::Store(const MatrixView& rows, Val sums) {
  Create<mlir::gpu::SubgroupMmaStoreMatrixOp>(sums.value(), rows.memory.View(4, /*writes=*/true),
                                              mlir::ValueRange(ToIndex(rows.first)),
                                              kernel::Builder().getIndexAttr(rows.stride), mlir::UnitAttr());
}

Val CoopMatrices::BroadcastRows(const Memory& floats, Val first) const {
  return LoadMatrix(SumsType(*this, kernel::F32()), {floats, first, 0}, /*by_columns=*/true);
}

Val CoopMatrices::BroadcastColumns(const Memory& floats, Val first) const {
  return LoadMatrix(SumsType(*this, kernel::F32()), {floats, first, 0}, /*by_columns=*/false);
}

Val CoopMatrices::Add(Val a, Val b) { return Elementwise(mlir::gpu::MMAElementwiseOp::ADDF, a, b); }
Val CoopMatrices::Multiply(Val a, Val b) { return Elementwise(mlir::gpu::MMAElementwiseOp::MULF, a, b); }

Val CoopMatrices::ToFloats(Val integers) const {
  return workgroup_.CallBuiltIn(kMatrixToFloats, SumsType(*this, kernel::F32()), {integers});
}

SubgroupGrid::SubgroupGrid(Workgroup& workgroup, int block_rows, int block_columns, int loads_per_row,
                           int loads_per_column)
    : shape(CoopMatrices(workgroup)) {
  const int subgroups = workgroup.threads() / workgroup.capabilities().subgroup_size;
  const auto loads = [&](int i, int j) { return i * shape.m * loads_per_row + j * shape.n * loads_per_column; };
  for (int across = 1; across <= subgroups; across *= 2) {
    const int width = across * shape.n, height = subgroups / across * shape.m;
    if (block_rows % height != 0 || block_columns % width != 0) continue;
    if (rows != 0 && loads(block_rows / height, block_columns / width) >= loads(rows, columns)) continue;
    rows = block_rows / height;
    columns = block_columns / width;
  }
  GEMCUT_CHECK(rows != 0);
  const int across = block_columns / (columns * shape.n);
  first_row = workgroup.subgroup() / across * (rows * shape.m);
  first_column = workgroup.subgroup() % across * (columns * shape.n);
}

Vals PackOperands(Workgroup& workgroup, MatrixShape::OperandType operands, llvm::ArrayRef<Val> values, int terms) {
  Vals words;
  if (operands == MatrixShape::OperandType::kF32) {
    for (const Val x : values) words.push_back(AsBits(x));
    return words;
  }
  Vals split = values;
  for (size_t i = 0; terms == 2 && i < values.size(); ++i) {
    split[i] = AsFloat(AsBits(values[i]) & -(1 << 13));  // The bits that an f16 has.
    split.push_back(values[i] - split[i]);
  }
  for (size_t i = 0; i < split.size(); i += 2) words.push_back(workgroup.PackHalves(split[i], split[i + 1]));
  return words;
}

Val RangeScale(Val largest_bits) { return AsFloat(Max((largest_bits >> 23) - kTopExponent, 1) << 23); }
Val InverseOfPowerOfTwo(Val x) { return AsFloat((2 * kExponentBias << 23) - AsBits(x)); }

}  // namespace gemcut::gpu
