#include "tools/debug/values/trace.h"

#include "ir/dialect/attributes.h"
#include "ir/dialect/values.h"
#include "llvm/Support/Base64.h"
#include "runtime/executor/executor.h"
#include "runtime/executor/step_checks.h"
#include "runtime/platform/system.h"
#include "tools/debug/values/logit_lens.h"
#include "tools/debug/values/maths/rows.h"
#include "tools/debug/verify/fault.h"
#include "tools/driver/graph_model.h"
#include "tools/driver/stages_done.h"
#include "tools/quantize/maths/linear_algebra.h"

namespace gemcut::values {
namespace {

using nlohmann::json;

constexpr float kLargestHalf = 65504;
constexpr size_t kNeighboursShown = 8;

// By the cosine of their embeddings.
json NearestTokens(const reference::Matrix& table, const reference::Tensor& rows, const Batch& batch,
                   ThreadPool& pool) {
  const reference::Tensor products = QuickLinear(rows, table, pool, /*normalizes=*/true);
  json nearest;
  for (int64_t row = 0; row < rows.rows; ++row) {
    const auto own = std::span(products.values).subspan(row * table.rows, table.rows);
    json& tokens = nearest.emplace_back(json::array());
    for (const Ranked& token : Highest(own, kNeighboursShown + 1)) {
      if (token.index != batch.tokens[row] && tokens.size() < kNeighboursShown)
        tokens.push_back({token.index, std::round(token.value / own[batch.tokens[row]] * 1e4) / 1e4});
    }
  }
  return nearest;
}

class Tracer {
 public:
  Tracer(mlir::func::FuncOp entry, const Checkpoint& checkpoint, std::shared_ptr<ThreadPool> pool, Batch batch)
      : entry_(entry),
        pool_(std::move(pool)),
        exact_(WeightsOf(checkpoint), pool_),
        step_{entry.getName().str(), std::move(batch)},
        streams_(ResidualStreams(entry, checkpoint.config.hidden_size)),
        lens_(streams_.empty() || !IsSampled(ir::KindOf(entry)) ? nullptr : streams_.rbegin()->second) {}

  absl::StatusOr<json> Run(const std::function<void(uint64_t done, uint64_t total)>& progress) {
    report_ = {{"ids", step_.batch.tokens}, {"attention", json::array()}, {"ranges", json::array()}};
    const auto visit = [&](mlir::Operation* op, llvm::ArrayRef<std::string> names,
                           const reference::Data& operands) -> absl::StatusOr<reference::Data> {
      ASSIGN_OR_RETURN(reference::Data results, Evaluate(op, operands));
      if (ir::IsWeightOp(op)) return results;
      progress(outputs_.size(), streams_.size() + 1);
      lens_.Note(op, operands);
      Note(op, names.front(), operands, verify::RowsOf(*results.front(), op->getResult(0).getType(), step_));
      return results;
    };
    reference::Interpreter interpreter(entry_->getParentOfType<mlir::ModuleOp>(), nullptr);
    RETURN_IF_ERROR(interpreter.Run(step_.entry, step_.batch, visit).status());
    if (!lens_.works()) return report_;
    const auto evaluate = [&](mlir::Operation* op, auto /*names*/, const reference::Data& operands) {
      return Evaluate(op, operands);
    };
    ASSIGN_OR_RETURN(report_["predictions"], lens_.Predict(outputs_, entry_.front().back().getOperand(0), evaluate));
    return report_;
  }

 private:
  absl::StatusOr<reference::Data> Evaluate(mlir::Operation* op, const reference::Data& operands) const {
    if (!mlir::isa<ir::LinearOp>(op) || operands.size() != 2) return exact_(op, operands);
    return reference::Data{reference::Share(
        QuickLinear(std::get<reference::Tensor>(*operands[0]), std::get<reference::Matrix>(*operands[1]), *pool_))};
  }

  void Note(mlir::Operation* op, const std::string& name, const reference::Data& operands,
            const reference::Tensor& rows) {
    const std::optional<int64_t> layer = ir::LayerOf(op);
    if (auto gather = mlir::dyn_cast<ir::GatherOp>(op);
        gather && ir::GathersTokens(gather) && !report_.contains("nearest"))
      report_["nearest"] = NearestTokens(std::get<reference::Matrix>(*operands[0]), rows, step_.batch, *pool_);
    if (mlir::isa<ir::SoftmaxOp>(op) && ir::HasKeys(op->getResult(0).getType())) {
      const std::string weights = AsFractions(verify::WithWidth(rows, rows.rows).values);
      report_["attention"].push_back(
          {{"layer", layer.value_or(0)}, {"heads", rows.heads}, {"weights", llvm::encodeBase64(weights)}});
    }
    if (mlir::isa<ir::MaskOp>(op)) return;
    const bool is_stream = layer && streams_.contains(*layer) && streams_.at(*layer) == op->getResult(0);
    const Ranked largest = Largest(rows.values);
    const json place = {{"value", name},
                        {"layer", layer ? json(*layer) : json()},
                        {"position", largest.index / (rows.heads * rows.width) + step_.batch.rows() - rows.rows},
                        {"magnitude", verify::Number(largest.value)}};
    if (!std::isfinite(largest.value) && !report_.contains("not_finite")) report_["not_finite"] = place;
    // These are the values that a framework stores. Those inside a norm or a softmax are wider there too.
    if (!is_stream && !mlir::isa<ir::LinearOp, ir::CacheWriteOp>(op)) return;
    if (largest.value > kLargestHalf && !report_.contains("overflow")) report_["overflow"] = place;
    if (layer && !is_stream && (std::isnan(largest.value) || largest.value >= inner_magnitude_)) {
      inner_magnitude_ = largest.value;
      inner_ = place;
    }
    if (!is_stream) return;
    report_["ranges"].push_back({{"layer", *layer}, {"stream", place}, {"inner", std::exchange(inner_, nullptr)}});
    inner_magnitude_ = 0;
    outputs_.push_back(rows);
  }

  mlir::func::FuncOp entry_;
  std::shared_ptr<ThreadPool> pool_;
  reference::Evaluator exact_;
  verify::Step step_;
  std::map<int64_t, mlir::Value> streams_;
  LogitLens lens_;
  std::vector<reference::Tensor> outputs_;  // Of the layers so far.
  json inner_;                              // The largest value so far inside the current layer.
  float inner_magnitude_ = 0;
  json report_;
};

}  // namespace

absl::StatusOr<json> Trace(const verify::Request& request,
                           const std::function<void(uint64_t done, uint64_t total)>& progress) {
  if (!quantize::HostRunsLinearAlgebra())
    return Invalid("showing activations needs AVX2 and FMA, which this processor lacks; write the page elsewhere");
  const std::unique_ptr<mlir::MLIRContext> context = MakeContext();
  ASSIGN_OR_RETURN(const ParsedGraph graph, ReadGraph(request.graph, *context));
  if (HasRun(*graph.module, "fuse-attention"))
    return Invalid("fused attention keeps no weights to show; give --compile-from a dump from before fuse-attention");
  if (graph.module.get()->hasAttr(ir::kCalibrationAttr))
    return Invalid("activations are those of the checkpoint's own weights; leave out --quantize and --size");
  mlir::func::FuncOp entry = ir::EntryPoints(*graph.module).front();
  ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                   OpenModelFor(graph, {request.checkpoint, request.assistant, request.mmproj,
                                        !ir::FindInput(entry, kSoftTokensInput), WeightValues::kStored, request.adapter,
                                        request.adapter_rank}));
  RETURN_IF_ERROR(CheckTokenIds(request.prompt, checkpoint.config.vocab_size));
  if (std::ssize(request.prompt) > checkpoint.config.context_length)
    return Invalid("the model's context holds ", checkpoint.config.context_length, " tokens; give fewer");
  ASSIGN_OR_RETURN(auto pool, StartThreads(ThreadsOrDefault(request.threads)));
  return Tracer(entry, checkpoint, std::move(pool), ChunkAt(0, request.prompt)).Run(progress);
}

}  // namespace gemcut::values
