#include "backends/gpu/linear.h"

namespace gemcut::gpu {
namespace {

// Reading a weight takes about as long as multiplying it by this many rows.
constexpr int64_t kRowsPerRead = 16;

}  // namespace

Linear::Linear(Frame& frame)
    : frame_(frame),
      op_(*frame.graph().getOps<ir::LinearOp>().begin()),
      input_(op_.getInput()),
      first_matrix_(mlir::cast<ir::MatrixType>(op_.getWeights().front().getType())) {
  for (const auto [weights, output] : llvm::zip(op_.getWeights(), op_.getOutputs())) {
    const int64_t width = ir::LastAxis(output.getType());
    const auto known = llvm::find_if(groups_, [&](const PartGroup& group) { return group.width == width; });
    PartGroup& group = known == groups_.end() ? groups_.emplace_back(PartGroup{.width = width}) : *known;
    group.weights.push_back(weights);
    group.outputs.push_back(output);
  }
}

int64_t Linear::most_parts() const {
  int64_t most = 0;
  for (const PartGroup& group : groups_) most = std::max<int64_t>(most, std::ssize(group.outputs));
  return most;
}

bool Linear::quantizes() const {
  return llvm::any_of(frame_.results(),
                      [&](mlir::Value x) { return ir::IsQuantized(x.getType()) && !IsFromPrologue(x); });
}

Activations Linear::StoredInput() const {
  if (mlir::isa<mlir::BlockArgument>(input_)) return {frame_, frame_.Argument(input_), input_.getType()};
  const auto index = static_cast<unsigned>(llvm::find(frame_.results(), input_) - frame_.results().begin());
  return {frame_, frame_.Result(index), input_.getType()};
}

int64_t Linear::Tiles(int64_t outputs) const {
  int64_t tiles = 0;
  for (const PartGroup& group : groups_) tiles += CeilDiv(group.width, outputs);
  return tiles;
}

void Linear::InTile(Val tile, int64_t outputs, TileBody body) const {
  int64_t first = 0;
  for (const PartGroup& group : groups_) {
    const int64_t tiles = CeilDiv(group.width, outputs);
    const auto emit = [&] {
      std::vector<Matrix> matrices;
      matrices.reserve(group.weights.size());
      for (const mlir::Value weights : group.weights) matrices.emplace_back(frame_, weights);
      body(group, matrices, (tile - first) * outputs);
    };
    if (groups_.size() == 1) return emit();
    const Val not_before = tile >= first;
    If(not_before & (tile < first + tiles), emit);
    first += tiles;
  }
}

Launch Linear::PlanLaunch(int64_t rows, int64_t outputs) const {
  return {.rows_per_item = rows,
          .items = Tiles(outputs),
          .takes_ranges = experts() != 0 || groups_.size() == 1,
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
  llvm::SmallVector<unsigned> indices;
  for (const auto [index, result] : llvm::enumerate(frame_.results())) {
    if (!IsFromPrologue(result) && ir::LastAxis(result.getType()) == group.width) indices.push_back(index);
  }
  const auto epilogue = [&] {
    RowValues values(frame_, slot / chosen());
    BindPrologue(values, prepared);
    const std::vector<Vals> parts = sums();
    const Val start = slot % chosen() * group.width;
    Vals finished(4 * indices.size());
    for (int i = 0; i < 4; ++i) {
      for (const auto [output, sum] : llvm::zip(group.outputs, parts))
        values.Bind(output, [x = sum[i]](Val) { return x; });
      const Val column = start + Min(quad * 4 + i, group.width - 1);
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

void QuantizedSum::Add(Workgroup& workgroup, llvm::MutableArrayRef<Val> sum, const Weights& weights, const Vals& codes,
                       const Activations::Summary& summary) {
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
