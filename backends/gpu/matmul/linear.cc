#include "backends/gpu/matmul/linear.h"

namespace gemcut::gpu {
namespace {

// Reading a weight takes about as long as multiplying it by this many rows.
constexpr int64_t kRowsPerRead = 16;

bool DependsOn(mlir::Value value, mlir::Value output) {
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr || op == output.getDefiningOp()) return value == output;
  return llvm::any_of(op->getOperands(), [&](mlir::Value operand) { return DependsOn(operand, output); });
}

// A group for each projection, unless the epilogue joins some.
std::vector<ProjectionGroup> Separated(const ProjectionGroup& group, mlir::ValueRange results) {
  std::vector<ProjectionGroup> projections;
  size_t uses = 0;
  for (const auto [weights, output] : llvm::zip(group.weights, group.outputs)) {
    ProjectionGroup& projection = projections.emplace_back(ProjectionGroup{group.width, {weights}, {output}, {}});
    for (const unsigned index : group.results) {
      if (DependsOn(results[index], output)) projection.results.push_back(index);
    }
    uses += projection.results.size();
  }
  return uses == group.results.size() ? projections : std::vector{group};
}

}  // namespace

LinearShape::LinearShape(mlir::func::FuncOp graph, bool for_tiles)
    : op_(*graph.getOps<ir::LinearOp>().begin()), input_(op_.getInput()) {
  for (const auto [weights, output] : llvm::zip(op_.getWeights(), op_.getOutputs())) {
    const int64_t width = ir::LastAxis(output.getType());
    const auto known = llvm::find_if(groups_, [&](const ProjectionGroup& group) { return group.width == width; });
    ProjectionGroup& group = known == groups_.end() ? groups_.emplace_back(ProjectionGroup{.width = width}) : *known;
    group.weights.push_back(weights);
    group.outputs.push_back(output);
  }
  const mlir::ValueRange results = graph.front().getTerminator()->getOperands();
  for (const auto [index, result] : llvm::enumerate(results)) {
    if (IsFromPrologue(result)) continue;
    quantizes_ |= ir::IsQuantized(result.getType());
    for (ProjectionGroup& group : groups_) {
      if (group.width == ir::LastAxis(result.getType())) group.results.push_back(index);
    }
  }
  // A single group can be bound in ranges, which the largest matrices may need.
  if (!for_tiles || (groups_.size() == 1 && max_projections() <= 2)) return;
  for (const ProjectionGroup& group : std::exchange(groups_, {}))
    llvm::append_range(groups_, Separated(group, results));
}

int LinearShape::max_projections() const {
  size_t max = 0;
  for (const ProjectionGroup& group : groups_) max = std::max(max, group.outputs.size());
  return static_cast<int>(max);
}

int64_t LinearShape::Tiles(int64_t outputs) const {
  int64_t tiles = 0;
  for (const ProjectionGroup& group : groups_) tiles += CeilDiv(group.width, outputs);
  return tiles;
}

Linear::Linear(Frame& frame, bool for_tiles)
    : LinearShape(mlir::cast<mlir::func::FuncOp>(frame.graph().getParentOp()), for_tiles), frame_(frame) {}

Activations Linear::StoredInput() const {
  if (mlir::isa<mlir::BlockArgument>(input())) return {frame_, frame_.Argument(input()), input().getType()};
  const auto index = static_cast<unsigned>(llvm::find(frame_.results(), input()) - frame_.results().begin());
  return {frame_, frame_.Result(index), input().getType()};
}

void Linear::InTile(Val tile, int64_t outputs, llvm::function_ref<void(const ProjectionGroup&, Val first)> body) const {
  FromTile(tile, outputs, {}, [&](const ProjectionGroup& group, Val first) {
    body(group, first);
    return Vals();
  });
}

Vals Linear::FromTile(Val tile, int64_t outputs, const Vals& otherwise,
                      llvm::function_ref<Vals(const ProjectionGroup&, Val first)> body) const {
  Vals words = otherwise;
  int64_t first = 0;
  for (const ProjectionGroup& group : groups()) {
    const int64_t tiles = CeilDiv(group.width, outputs);
    const auto emit = [&] {
      Vals own = words;
      llvm::copy(body(group, (tile - first) * outputs), own.begin());
      return own;
    };
    if (groups().size() == 1) return emit();
    const Val not_before = tile >= first;
    words = IfElse(not_before & (tile < first + tiles), emit, words);
    first += tiles;
  }
  return words;
}

std::vector<Matrix> Linear::MatricesOf(const ProjectionGroup& group) const {
  std::vector<Matrix> matrices;
  for (const mlir::Value weights : group.weights) matrices.emplace_back(frame_, weights).LoadTable();
  return matrices;
}

Launch Linear::PlanLaunch(int64_t rows, int64_t outputs) const {
  return {.rows_per_item = rows,
          .items = Tiles(outputs),
          .takes_ranges = experts() != 0 || groups().size() == 1,
          .items_per_unit = kRowsPerUnit / outputs,
          .work = std::max(rows, kRowsPerRead) * outputs * max_projections() * subblocks() * kSubblockInputs};
}

void Linear::BindPrologue(RowValues& values, const RowValues* prepared) const {
  for (const auto [index, result] : llvm::enumerate(frame_.results())) {
    if (!IsFromPrologue(result) || ir::IsQuantized(result.getType())) continue;
    if (prepared == nullptr) {
      values.BindToMemory(result, frame_.Result(index));
    } else {
      values.Bind(result, [prepared, value = result](Val i) { return prepared->At(value, i); });
    }
  }
}

void Linear::Finish(const ProjectionGroup& group, Val slot, Val quad, Val in_bounds,
                    llvm::function_ref<std::vector<Vals>()> sums, const RowValues* prepared) const {
  const llvm::ArrayRef<unsigned> indices = group.results;
  const auto epilogue = [&] {
    RowValues values(frame_, slot / chosen());
    BindPrologue(values, prepared);
    const std::vector<Vals> projections = sums();
    const Val start = slot % chosen() * group.width;
    Vals finished(4 * indices.size());
    for (int i = 0; i < 4; ++i) {
      for (const auto [output, sum] : llvm::zip(group.outputs, projections))
        values.Bind(output, [x = sum[i]](Val) { return x; });
      const Val column = group.width % 4 == 0 ? start + Min(quad, group.width / 4 - 1) * 4 + i
                                              : start + Min(quad * 4 + i, group.width - 1);
      for (const auto [place, index] : llvm::enumerate(indices)) {
        finished[4 * place + i] = values.At(QuadSource(frame_.results()[index]).value, column);
      }
    }
    return finished;
  };
  const Vals finished = IfElse(in_bounds, epilogue, Vals(4 * indices.size(), Float(0)));
  for (const auto [place, index] : llvm::enumerate(indices)) {
    const Activations output(frame_, frame_.Result(index), frame_.results()[index].getType());
    const QuadSource source(frame_.results()[index]);
    output.StoreQuad(slot, quad, source.Finish(frame_, llvm::ArrayRef(finished).slice(4 * place, 4)), in_bounds);
  }
}

void QuantizedSum::Add(Workgroup& workgroup, llvm::MutableArrayRef<Val> sum, const Weights& weights,
                       llvm::ArrayRef<Val> codes, const Activations::Summary& summary) {
  const auto groups = static_cast<int>(weights.scales.size());
  Val scaled;
  for (int group = 0, quad = 0; group < groups; ++group) {
    Val dot = weights.bias == 0 ? I32(0) : summary.SumOf(group, groups) * -weights.bias;
    for (; quad < (group + 1) * kQuadsPerSubblock / groups; ++quad)
      dot = dot + workgroup.Dot4(weights.bytes[quad], codes[quad]);
    if (sum.size() == 2) {
      sum[0] = sum[0] + summary.scale;
      sum[1] = sum[1] + dot;
      return;
    }
    scaled =
        group == 0 ? ToFloat(dot) * weights.scales[0] : FusedMultiplyAdd(ToFloat(dot), weights.scales[group], scaled);
    if (!weights.offsets.empty())
      scaled = FusedMultiplyAdd(ToFloat(summary.SumOf(group, groups)), weights.offsets[group], scaled);
  }
  sum[0] = FusedMultiplyAdd(scaled, summary.scale, sum[0]);
}

}  // namespace gemcut::gpu
