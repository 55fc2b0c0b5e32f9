// The part of the builder that reads matrices: tables, linears and experts.
#include <cmath>

#include "frontend/builder/emitter.h"
#include "runtime/artifact/adapter.h"

namespace gemcut {
namespace {

Tensor Multiply(const Weights& w, Tensor x, Tensor matrix, const Routing* routing) {
  const int64_t outputs = mlir::cast<ir::MatrixType>(ValueOf(matrix).getType()).getRows();
  const mlir::Type type = routing ? RowsLike(x, {Width(routing->choices), outputs}) : RowsLike(x, {outputs});
  const mlir::Value weight = ValueOf(matrix);
  return Emitter(w).Emit<ir::LinearOp>(mlir::TypeRange(type), x, mlir::ValueRange(weight),
                                       routing ? ValueOf(routing->choices) : mlir::Value());
}

// Emits the gather right after the routing, so that it can fuse into the epilogue of any of the experts' linears.
Tensor GatherChosen(const Weights& w, const Routing& routing, llvm::function_ref<Tensor()> load_table) {
  const mlir::OpBuilder::InsertionGuard guard(w.graph->builder());
  w.graph->builder().setInsertionPointAfterValue(ValueOf(routing.choices));
  const Tensor table = load_table();
  const int64_t width = mlir::cast<ir::MatrixType>(ValueOf(table).getType()).getColumns();
  return Emitter(w).Emit<ir::GatherOp>(RowsLike(routing.choices, {Width(routing.choices), width}), table,
                                       routing.choices);
}

// What LoRA adds to a linear: B(A(x)), with the matrices in each row's slot. It goes ahead of the layer's other linears
// of `x`, so that the sum can join their epilogue even once they have merged.
std::optional<Tensor> LowRankUpdate(Tensor x, const Weights& w, int64_t outputs) {
  const Weights a = w / "lora_a", b = w / "lora_b";
  const std::vector<int64_t> shape = w.graph->ShapeOf(a / "weight");
  if (shape.empty()) return std::nullopt;
  const int64_t slots = shape[0], rank = shape[1];
  const Routing routing = {.experts = slots, .choices = w.graph->IndexInput(kAdapterInput, 1), .shares = x};
  mlir::OpBuilder& builder = w.graph->builder();
  const mlir::OpBuilder::InsertionGuard guard(builder);
  mlir::Operation* first = nullptr;
  for (mlir::Operation* user : ValueOf(x).getUsers()) {
    const bool is_sibling = mlir::isa<ir::LinearOp>(user) && !ir::IsAdapter(user) && ir::LayerOf(user) == w.layer;
    if (is_sibling && (first == nullptr || user->isBeforeInBlock(first))) first = user;
  }
  if (first != nullptr) builder.setInsertionPoint(first);
  const Tensor down = Multiply(a, x, w.graph->LoadMatrix(a / "weight", {slots, rank, Width(x)}), &routing);
  const Tensor up =
      Multiply(b, w.graph->ModuleOutput(down), w.graph->LoadMatrix(b / "weight", {slots, outputs, rank}), &routing);
  return MergeHeads(w.graph->ModuleOutput(up));
}

// One factor for all outputs, or one for each. A tied table keeps its factors as a column.
Tensor OutputScales(const Weights& scales, int64_t outputs) {
  const std::vector<int64_t> shape = scales.graph->ShapeOf(scales);
  if (shape.size() == 2) return scales.graph->LoadVector(scales, {outputs, 1});
  return Parameter(scales, shape.front() == 1 ? 1 : outputs);
}

// `side` is "input" or "output". An infinite bound is none.
Tensor Clamp(Tensor x, const Weights& w, std::string_view side) {
  const Emitter e(w);
  const float least = w.graph->ReadNumber(w / Cat(side, "_min")).value_or(-INFINITY);
  const float most = w.graph->ReadNumber(w / Cat(side, "_max")).value_or(INFINITY);
  if (std::isfinite(least)) x = e.Apply<ir::MaxOp>(x, e.Constant(least));
  return std::isfinite(most) ? e.Apply<ir::MinOp>(x, e.Constant(most)) : x;
}

}  // namespace

Tensor Embed(Tensor ids, const Weights& w, int64_t count, int64_t width) {
  const auto gather = [&](const Weights& table, int64_t columns) {
    return Emitter(w).Emit<ir::GatherOp>(RowsLike(ids, {columns}), w.graph->LoadMatrix(table, {count, columns}), ids);
  };
  const Tensor rows = gather(w / "weight", width);
  const Weights scales = w / "weight_scale";
  if (!scales.exists()) return rows;
  const int64_t stated = w.graph->ShapeOf(scales).back();
  const int64_t parts = stated > 0 && width % stated == 0 ? stated : 1;
  const Tensor unscaled = SplitHeads(rows, parts);
  return MergeHeads(unscaled * SplitHeads(gather(scales, parts), parts));
}

Tensor EmbedPositions(const Weights& w, const ModelConfig& config) {
  const std::vector<int64_t> shape = w.graph->ShapeOf(w / "weight");
  const int64_t count = std::max(config.context_length, shape.empty() ? 0 : shape.front());
  return Embed(w.graph->input(kPositionsInput), w, count, config.hidden_size);
}

Tensor EmbedTokenTypes(const Weights& w, const ModelConfig& config) {
  return Embed(w.graph->IndexInput(kTokenTypesInput), w, 2, config.hidden_size);
}

// With rounding steps the product is of integers, so the input's step is applied afterwards, with the weights' scales.
// The steps and the order are constants, so that CSE merges the preparations of linears that share an input.
Tensor Linear(Tensor x, const Weights& w, int64_t outputs, Bias bias) {
  const Emitter e(w);
  const std::optional<Tensor> update = LowRankUpdate(x, w, outputs);
  const Tensor matrix = w.graph->LoadMatrix(w / "weight", {outputs, Width(x)});
  x = Clamp(x, w, "input");
  const std::vector<float> order = w.graph->ReadVector(w / "input_order", Width(x));
  if (!order.empty()) x = e.Apply<ir::PermuteOp>(x, e.Constant(order));
  const std::optional<float> input_step = w.graph->ReadNumber(w / "input_step");
  if (input_step) x = e.Apply<ir::RoundDivOp>(x, e.Constant(*input_step));
  Tensor y = Multiply(w, x, matrix, nullptr);
  if (const Weights scales = w / "weight_scale"; scales.exists()) {
    const Tensor factors = OutputScales(scales, outputs);
    y = y * (input_step ? factors * *input_step : factors);
  } else if (input_step) {
    y = y * e.Constant(*input_step);
  }
  if (bias == Bias::kRequired || (w / "bias").exists()) y = y + Parameter(w / "bias", outputs);
  if (update) y = e.Apply<ir::AddOp>(y, *update);
  y = Clamp(y, w, "output");
  const std::optional<float> output_step = w.graph->ReadNumber(w / "output_step");
  if (!output_step) return w.graph->ModuleOutput(y);
  const Tensor step = e.Constant(*output_step);
  return w.graph->ModuleOutput(e.Apply<ir::RoundDivOp>(y, step) * step);
}

std::vector<Tensor> SplitLinear(Tensor x, const Weights& w, int64_t parts, int64_t outputs_each) {
  const Emitter e(w);
  std::vector<Tensor> updates;
  if (const std::optional<Tensor> update = LowRankUpdate(x, w, parts * outputs_each)) {
    const Tensor by_part = SplitHeads(*update, parts);
    for (int64_t part = 0; part < parts; ++part) updates.push_back(TakeHead(by_part, part, w / "lora_b"));
  }
  const Tensor matrix = w.graph->LoadMatrix(w / "weight", {parts * outputs_each, Width(x)});
  const Tensor bias = Parameter(w / "bias", parts * outputs_each);
  const auto part = mlir::cast<ir::MatrixType>(ValueOf(matrix).getType()).withSizes(outputs_each, Width(x));
  std::vector<Tensor> outputs;
  for (int64_t first = 0; first < parts * outputs_each; first += outputs_each) {
    const Tensor part_matrix = e.Emit<ir::SliceOp>(part, matrix, first);
    const Tensor part_bias = e.Emit<ir::SliceOp>(w.graph->VectorType(outputs_each), bias, first);
    const Tensor y = Multiply(w, x, part_matrix, nullptr) + part_bias;
    outputs.push_back(updates.empty() ? y : e.Apply<ir::AddOp>(y, updates[outputs.size()]));
  }
  return outputs;
}

Routing Route(Tensor scores, int64_t chosen) {
  const Emitter e(scores);
  auto choices = mlir::cast<mlir::RankedTensorType>(RowsLike(scores, {chosen}));
  auto route =
      e.Create<ir::RouteOp>(choices.clone(scores.graph->builder().getI32Type()), RowsLike(scores, {chosen, 1}), scores);
  return {Width(scores), e.Wrap(route.getChoices()), e.Wrap(route.getShares())};
}

Tensor Linear(Tensor x, const Weights& w, int64_t outputs, const Routing& routing) {
  if (const Weights orders = w / "input_order"; orders.exists()) {
    const Tensor order = RowOfChosen(orders, Width(x), routing);
    x = Emitter(w).Emit<ir::PermuteOp>(ValueOf(order).getType(), x, order);
  }
  const Tensor y = Multiply(w, x, w.graph->LoadMatrix(w / "weight", {routing.experts, outputs, Width(x)}), &routing);
  const Weights scales = w / "weight_scale";
  if (!scales.exists()) return y;
  const int64_t width = w.graph->ShapeOf(scales).back() == 1 ? 1 : outputs;
  return y * RowOfChosen(scales, width, routing);
}

Tensor RowOfChosen(const Weights& table, int64_t width, const Routing& routing) {
  return GatherChosen({table.graph, std::string(ModuleOf(table.path))}, routing,
                      [&] { return table.graph->LoadMatrix(table, {routing.experts, width}); });
}

Tensor OfChosen(const Weights& tensor, const Routing& routing) {
  return GatherChosen(tensor, routing, [&] { return tensor.graph->LoadColumn(tensor, routing.experts); });
}

}  // namespace gemcut
