#include "backends/gpu/simt/matrices.h"

#include "backends/gpu/planes/layout.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace gemcut::gpu {
namespace {

using mlir::gpu::MMAMatrixType;

template <typename Op, typename... Arguments>
Op CreateMatrixOp(const Arguments&... arguments) {
  return Op::create(kernel::Builder(), kernel::Builder().getUnknownLoc(), arguments...);
}

mlir::Value FirstOf(const Lines& lines) {
  return CreateMatrixOp<mlir::arith::IndexCastOp>(kernel::Builder().getIndexType(), I32(lines.first).value());
}

mlir::Type FactorType(const MatrixShape& shape) {
  if (shape.factors == MatrixShape::Factors::kInt8) return kernel::Builder().getIntegerType(8, /*isSigned=*/true);
  return shape.factors == MatrixShape::Factors::kF16 ? kernel::F16() : kernel::F32();
}

MMAMatrixType SumsType(const MatrixShape& shape, mlir::Type element) {
  return MMAMatrixType::get({shape.m, shape.n}, element, "COp");
}

Val LoadMatrix(MMAMatrixType type, const Lines& lines, bool by_columns) {
  mlir::OpBuilder& builder = kernel::Builder();
  return Val(CreateMatrixOp<mlir::gpu::SubgroupMmaLoadMatrixOp>(
      type, lines.memory.View(4, /*writes=*/false), mlir::ValueRange(FirstOf(lines)),
      builder.getIndexAttr(lines.stride), by_columns ? builder.getUnitAttr() : nullptr));
}

Val Elementwise(mlir::gpu::MMAElementwiseOp op, Val a, Val b) {
  return Val(
      CreateMatrixOp<mlir::gpu::SubgroupMmaElementwiseOp>(a.type(), mlir::ValueRange({a.value(), b.value()}), op));
}

}  // namespace

Val Matrices::LoadLeft(const Lines& rows) const {
  return LoadMatrix(MMAMatrixType::get({m, k}, FactorType(*this), "AOp"), rows, /*by_columns=*/false);
}

Val Matrices::LoadRight(const Lines& columns) const {
  return LoadMatrix(MMAMatrixType::get({k, n}, FactorType(*this), "BOp"), columns, /*by_columns=*/true);
}

Val Matrices::MultiplyAdd(Val left, Val right, Val sums) {
  const mlir::UnitAttr untransposed;
  return Val(CreateMatrixOp<mlir::gpu::SubgroupMmaComputeOp>(sums.type(), left.value(), right.value(), sums.value(),
                                                             untransposed, untransposed));
}

Val Matrices::Zeros() const {
  return Val(CreateMatrixOp<mlir::gpu::SubgroupMmaConstantMatrixOp>(SumsType(*this, kernel::F32()), Float(0).value()));
}

Val Matrices::IntegerZeros() const {
  return Val(CreateMatrixOp<mlir::gpu::SubgroupMmaConstantMatrixOp>(SumsType(*this, kernel::Int(32)), I32(0).value()));
}

void Matrices::Store(const Lines& rows, Val sums) {
  CreateMatrixOp<mlir::gpu::SubgroupMmaStoreMatrixOp>(sums.value(), rows.memory.View(4, /*writes=*/true),
                                                      mlir::ValueRange(FirstOf(rows)),
                                                      kernel::Builder().getIndexAttr(rows.stride), mlir::UnitAttr());
}

Val Matrices::BroadcastRows(const Memory& floats, Val first) const {
  return LoadMatrix(SumsType(*this, kernel::F32()), {floats, first, 0}, /*by_columns=*/true);
}

Val Matrices::BroadcastColumns(const Memory& floats, Val first) const {
  return LoadMatrix(SumsType(*this, kernel::F32()), {floats, first, 0}, /*by_columns=*/false);
}

Val Matrices::Add(Val a, Val b) { return Elementwise(mlir::gpu::MMAElementwiseOp::ADDF, a, b); }
Val Matrices::Multiply(Val a, Val b) { return Elementwise(mlir::gpu::MMAElementwiseOp::MULF, a, b); }

Val Matrices::ToFloats(Val integers) const {
  return workgroup_.CallBuiltIn(kMatrixToFloats, SumsType(*this, kernel::F32()), {integers});
}

SubgroupGrid::SubgroupGrid(Workgroup& workgroup, int block_rows, int block_columns, int loads_per_row,
                           int loads_per_column)
    : shape(Matrices(workgroup)) {
  const int subgroups = workgroup.threads() / workgroup.abilities().subgroup_size;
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

Vals PackFactors(Workgroup& workgroup, MatrixShape::Factors factors, llvm::ArrayRef<Val> values, int pieces) {
  Vals words;
  if (factors == MatrixShape::Factors::kF32) {
    for (const Val x : values) words.push_back(AsBits(x));
    return words;
  }
  Vals parts = values;
  for (size_t i = 0; pieces == 2 && i < values.size(); ++i) {
    parts[i] = AsFloat(AsBits(values[i]) & -(1 << 13));  // The bits that an f16 has.
    parts.push_back(values[i] - parts[i]);
  }
  for (size_t i = 0; i < parts.size(); i += 2) words.push_back(workgroup.PackHalves(parts[i], parts[i + 1]));
  return words;
}

Val RangeScale(Val largest_bits) { return AsFloat(Max((largest_bits >> 23) - kTopExponent, 1) << 23); }
Val InverseOfPowerOfTwo(Val x) { return AsFloat((2 * kExponentBias << 23) - AsBits(x)); }

}  // namespace gemcut::gpu
