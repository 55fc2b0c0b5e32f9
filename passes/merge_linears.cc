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
  Note(merged, /*fused=*/true, std::to_string(weights.size()) + " linears");
}

// Of two linears that read one input.
const char* WhyUnmerged(ir::LinearOp a, ir::LinearOp b) {
  if (ir::IsOnGpu(a) != ir::IsOnGpu(b)) return "it runs on another device than the first linear of its input";
  if (KindOfWeights(a) != KindOfWeights(b)) return "its weights want the input in another form than the first linear's";
  if (RowsIfLarge(a) != RowsIfLarge(b)) return "a GPU may have to bind its matrix, or its sibling's, in ranges";
  return "it chooses among other experts than the first linear of its input";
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
  llvm::DenseMap<mlir::Value, ir::LinearOp> first_readers;
  for (const auto& [kin, linears] : siblings) {
    const auto [first, is_new] = first_readers.try_emplace(std::get<0>(kin), linears.front());
    if (!is_new) Note(linears.front(), /*fused=*/false, WhyUnmerged(first->second, linears.front()));
  }
  for (const auto& [kin, linears] : siblings) {
    if (linears.size() > 1) Merge(linears);
  }
  return mlir::success();
}

}  // namespace gemcut::passes
