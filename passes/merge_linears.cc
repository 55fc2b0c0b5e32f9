// linear(x, a), linear(x, b)  =>  linear(x, a, b)
// Q, K and V become one dispatch, and so do gate and up, whose product an epilogue can then take.
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

// Floats, scaled codes and whole numbers stay apart: they may want their input in different forms.
int KindOfWeights(ir::LinearOp linear) {
  const Encoding& encoding = mlir::cast<ir::MatrixType>(linear.getWeights().front().getType()).getEncoding();
  return int{encoding.has_integer_codes()} + int{encoding.whole()};
}

// A GPU may have to take a large matrix a range of rows at a time, and the range is the same for all the parts.
int64_t RowsIfLarge(ir::LinearOp linear) {
  constexpr int64_t kLargeBytes = int64_t{96} << 20;  // Padded, anything less fits the 128 MiB that every GPU can bind.
  const auto type = mlir::cast<ir::MatrixType>(linear.getWeights().front().getType());
  const int64_t bytes = type.getAllRows() * type.getEncoding().RowBytes(type.getColumns());
  return ir::IsOnGpu(linear) && bytes > kLargeBytes ? type.getRows() : 0;
}

void Merge(llvm::ArrayRef<ir::LinearOp> linears) {
  llvm::SmallVector<mlir::Value> weights;
  llvm::SmallVector<mlir::Value> outputs;
  llvm::SmallVector<mlir::Location> locations;
  for (ir::LinearOp linear : linears) {
    llvm::append_range(weights, linear.getWeights());
    llvm::append_range(outputs, linear.getOutputs());
    locations.push_back(linear.getLoc());
  }
  ir::LinearOp first = linears.front();
  for (const mlir::Value weight : weights) HoistWeight(weight, first);
  mlir::OpBuilder builder(first);
  auto merged = ir::LinearOp::create(builder, builder.getFusedLoc(locations), mlir::ValueRange(outputs).getTypes(),
                                     first.getInput(), weights, first.getChoices());
  ir::SetOnGpu(merged, ir::IsOnGpu(first));
  for (auto [before, after] : llvm::zip(outputs, merged.getOutputs())) before.replaceAllUsesWith(after);
  for (ir::LinearOp linear : linears) linear.erase();
}

}  // namespace

mlir::LogicalResult MergeLinears(FuncOp entry) {
  using Kin = std::tuple<mlir::Value, mlir::Value, int64_t, int, int, int64_t>;
  llvm::MapVector<Kin, llvm::SmallVector<ir::LinearOp>> siblings;
  for (auto linear : entry.getOps<ir::LinearOp>()) {
    const int64_t experts = mlir::cast<ir::MatrixType>(linear.getWeights().front().getType()).getExperts();
    const Kin kin = {linear.getInput(),     linear.getChoices(), experts,
                     KindOfWeights(linear), ir::IsOnGpu(linear), RowsIfLarge(linear)};
    siblings[kin].push_back(linear);
  }
  for (const auto& [input, linears] : siblings) {
    if (linears.size() > 1) Merge(linears);
  }
  return mlir::success();
}

}  // namespace gemcut::passes
