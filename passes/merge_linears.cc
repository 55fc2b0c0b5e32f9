// linear(x, a), linear(x, b)  =>  linear(x, a, b)
// Q, K and V become one dispatch, and so do gate and up, whose product an epilogue can then take.
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

// Each kind of weights may need its input in another form: f32, q8 or i8.
enum class WeightKind { kFloat, kScaledInteger, kUnscaledInteger };

WeightKind KindOf(const Encoding& encoding) {
  if (!encoding.has_integer_codes()) return WeightKind::kFloat;
  return encoding.is_unscaled_integer() ? WeightKind::kUnscaledInteger : WeightKind::kScaledInteger;
}

// Two linears that read one input can merge if their keys are equal.
struct MergeKey {
  mlir::Value choices;
  int64_t experts;
  WeightKind weights;
  bool on_gpu;
  // A GPU may have to bind a large matrix a range of rows at a time, and binds the same range of every matrix. This is
  // the rows of such a matrix, and 0 for any other.
  int64_t rows_if_large;

  bool operator==(const MergeKey&) const = default;
};

MergeKey KeyOf(ir::LinearOp linear) {
  constexpr int64_t kLargeBytes = int64_t{96} << 20;  // Padded, anything less fits the 128 MiB that every GPU can bind.
  const ir::MatrixType matrix = linear.getFirstMatrixType();
  const int64_t bytes = matrix.getAllRows() * matrix.getEncoding().RowBytes(matrix.getColumns());
  const bool on_gpu = ir::IsOnGpu(linear);
  return {.choices = linear.getChoices(),
          .experts = matrix.getExperts(),
          .weights = KindOf(matrix.getEncoding()),
          .on_gpu = on_gpu,
          .rows_if_large = on_gpu && bytes > kLargeBytes ? matrix.getRows() : 0};
}

struct MergeGroup {
  mlir::Value input;
  MergeKey key;
  llvm::SmallVector<ir::LinearOp> linears;
};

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
  ir::CopyPlacement(first, merged);
  for (auto [before, after] : llvm::zip(outputs, merged.getOutputs())) before.replaceAllUsesWith(after);
  for (ir::LinearOp linear : linears) linear.erase();
  Note(merged, /*fused=*/true, std::to_string(weights.size()) + " linears");
}

const char* WhyUnmerged(const MergeKey& a, const MergeKey& b) {
  if (a.on_gpu != b.on_gpu) return "it runs on another device than the first linear of its input";
  if (a.weights != b.weights) return "its weights want the input in another form than the first linear's";
  if (a.rows_if_large != b.rows_if_large) return "a GPU may have to bind its matrix, or its sibling's, in ranges";
  return "it chooses among other experts than the first linear of its input";
}

}  // namespace

mlir::LogicalResult MergeLinears(FuncOp entry) {
  std::vector<MergeGroup> groups;
  for (auto linear : entry.getOps<ir::LinearOp>()) {
    const MergeKey key = KeyOf(linear);
    const auto same_input = [&](const MergeGroup& group) { return group.input == linear.getInput(); };
    const auto can_join = [&](const MergeGroup& group) { return same_input(group) && group.key == key; };
    if (const auto group = llvm::find_if(groups, can_join); group != groups.end()) {
      group->linears.push_back(linear);
      continue;
    }
    if (const auto first = llvm::find_if(groups, same_input); first != groups.end()) {
      Note(linear, /*fused=*/false, WhyUnmerged(first->key, key));
    }
    groups.push_back({linear.getInput(), key, {linear}});
  }
  for (const MergeGroup& group : groups) {
    if (group.linears.size() > 1) Merge(group.linears);
  }
  return mlir::success();
}

}  // namespace gemcut::passes
