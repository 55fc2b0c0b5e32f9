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

// A group for each part, unless the epilogue joins some.
std::vector<PartGroup> Separated(const PartGroup& group, mlir::ValueRange results) {
  std::vector<PartGroup> parts;
  size_t uses = 0;
  for (const auto [weights, output] : llvm::zip(group.weights, group.outputs)) {
    PartGroup& part = parts.emplace_back(PartGroup{group.width, {weights}, {output}, {}});
    for (const unsigned index : group.results) {
      if (DependsOn(results[index], output)) part.results.push_back(index);
    }
    uses += part.results.size();
  }
  return uses == group.results.size() ? parts : std::vector{group};
}

}  // namespace

LinearShape::LinearShape(mlir::func::FuncOp graph, bool for_tiles)
    : op_(*graph.getOps<ir::LinearOp>().begin()), input_(op_.getInput()) {
  for (const auto [weights, output] : llvm::zip(op_.getWeights(), op_.getOutputs())) {
    const int64_t width = ir::LastAxis(output.getType());
    const auto known = llvm::find_if(groups_, [&](const PartGroup& group) { return group.width == width; });
    PartGroup& group = known == groups_.end() ? groups_.emplace_back(PartGroup{.width = width}) : *known;
    group.weights.push_back(weights);
    group.outputs.push_back(output);
  }
  const mlir::ValueRange results = graph.front().getTerminator()->getOperands();
  for (const auto [index, result] : llvm::enumerate(results)) {
    if (IsFromPrologue(result)) continue;
    quantizes_ |= ir::IsQuantized(result.getType());
    for (PartGroup& group : groups_) {
      if (group.width == ir::LastAxis(result.getType())) group.results.push_back(index);
    }
  }
  // A single group can be bound in ranges, which the largest matrices may need.
  if (!for_tiles || (groups_.size() == 1 && most_parts() <= 2)) return;
  for (const PartGroup& group : std::exchange(groups_, {})) llvm::append_range(groups_, Separated(group, results));
}

int LinearShape::most_parts() const {
  size_t most = 0;
  for (const PartGroup& group : groups_) most = std::max(most, group.outputs.size());
  return static_cast<int>(most);
}

int64_t LinearShape::Tiles(int64_t outputs) const {
  int64_t tiles = 0;
  for (const PartGroup& group : groups_) tiles += CeilDiv(group.width, outputs);
  return tiles;
}

Linear::Linear(Frame& frame, bool for_tiles)
    : LinearShape(mlir::cast<mlir::func::FuncOp>(frame.graph().getParentOp()), for_tiles), frame_(frame) {}

Activations Linear::StoredInput() const {
  if (mlir::isa<mlir::BlockArgument>(input())) return {frame_, frame_.Argument(input()), input().getType()};
  const auto index = static_cast<unsigned>(llvm::find(frame_.results(), input()) - frame_.results().begin());
  return {frame_, frame_.Result(index), input().getType()};
}

void Linear::InTile(Val tile, int64_t outputs, llvm::function_ref<void(const PartGroup&, Val first)> body) const {
  FromTile(tile, outputs, {}, [&](const PartGroup& group, Val first) {
    body(group, first);
    return Vals();
  });
}

Vals Linear::FromTile(Val tile, int64_t outputs, const Vals& otherwise,
                      llvm::function_ref<Vals(const PartGroup&, Val first)> body) const {
  Vals words = otherwise;
  int64_t first = 0;
  for (const PartGroup& group : groups()) {
    const int64_t tiles = CeilDiv(group.width, outputs);
    const auto emit = [&] {
      Vals own = words;
      llvm::copy(body(group, (tile - first) * outputs), own.begin());
      return own;
    };
    if (groups().size() == 1) return emit();
    const Val not_before = tile >= first;
    words = Provided(not_before & (tile < first + tiles), emit, words);
    first += tiles;
  }
  return words;
}

std::vector<Matrix> Linear::MatricesOf(const PartGroup& group) const {
  std::vector<Matrix> matrices;
  for (const mlir::Value weights : group.weights) matrices.emplace_back(frame_, weights).LoadTable();
  return matrices;
}

Launch Linear::PlanLaunch(int64_t rows, int64_t outputs) const {
  return {.rows_per_item = rows,
          .items = Tiles(outputs),
          .takes_ranges = experts() != 0 || groups().size() == 1,
          .items_per_unit = kRowsPerUnit / outputs,
          .work = std::max(rows, kRowsPerRead) * outputs * most_parts() * runs() * kRunInputs};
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

void Linear::Finish(const PartGroup& group, Val slot, Val quad, Val is_real,
                    llvm::function_ref<std::vector<Vals>()> sums, const RowValues* prepared) const {
  const llvm::ArrayRef<unsigned> indices = group.results;
  const auto epilogue = [&] {
    RowValues values(frame_, slot / chosen());
    BindPrologue(values, prepared);
    const std::vector<Vals> parts = sums();
    const Val start = slot % chosen() * group.width;
    Vals finished(4 * indices.size());
    for (int i = 0; i < 4; ++i) {
      for (const auto [output, sum] : llvm::zip(group.outputs, parts))
        values.Bind(output, [x = sum[i]](Val) { return x; });
      const Val column = group.width % 4 == 0 ? start + Min(quad, group.width / 4 - 1) * 4 + i
                                              : start + Min(quad * 4 + i, group.width - 1);
      for (const auto [place, index] : llvm::enumerate(indices)) {
        const mlir::Value result = frame_.results()[index];
        auto quantize = result.getDefiningOp<ir::QuantizeOp>();
        finished[4 * place + i] = values.At(quantize ? quantize.getInput() : result, column);
      }
    }
    return finished;
  };
  const Vals finished = Provided(is_real, epilogue, Vals(4 * indices.size(), Float(0)));
  for (const auto [place, index] : llvm::enumerate(indices)) {
    const Activations output(frame_, frame_.Result(index), frame_.results()[index].getType());
    output.StoreQuad(slot, quad, llvm::ArrayRef(finished).slice(4 * place, 4), is_real);
  }
}

void QuantizedSum::Add(Workgroup& workgroup, llvm::MutableArrayRef<Val> sum, const Weights& weights,
                       llvm::ArrayRef<Val> codes, const Activations::Summary& summary) {
  const auto groups = static_cast<int>(weights.scales.size());
  Val scaled;
  for (int group = 0, quad = 0; group < groups; ++group) {
    Val dot = weights.bias == 0 ? I32(0) : summary.SumOf(group, groups) * -weights.bias;
    for (; quad < (group + 1) * kQuadsPerRun / groups; ++quad)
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
