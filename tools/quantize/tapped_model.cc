#include "tools/quantize/tapped_model.h"

#include "runtime/artifact/adapter.h"

#include "backends/cpu/simd/buffers.h"
#include "tools/quantize/sites.h"

namespace gemcut::quantize {

Batch BatchOf(const Sequence& sequence, bool is_encoder, int64_t stride) {
  Batch batch = ChunkAt(0, sequence, is_encoder ? 1 : std::ssize(sequence));
  std::erase_if(batch.wanted, [&](int32_t row) { return (batch.rows() - 1 - row) % stride != 0; });
  return batch;
}

TappedModel::TappedModel(Executor& executor, mlir::ModuleOp planned)
    : executor_(executor), entry_(**executor.FindEntry(ir::KindOf(PromptEntry(planned)))) {
  std::optional<int64_t> layer;
  for (auto [op, dispatch] : llvm::zip(PromptEntry(planned).getOps<ir::DispatchOp>(), *entry_.dispatches())) {
    Step& step = steps_.emplace_back(Step{.dispatch = dispatch});
    for (const mlir::Type type : op.getResultTypes()) {
      if (!mlir::isa<ir::CacheType>(type)) step.written_row_bytes.push_back(cpu::RowBytes(type));
    }
    const auto number_of = [](mlir::Value argument) {
      return static_cast<int>(mlir::cast<mlir::BlockArgument>(ir::Unreshaped(argument)).getArgNumber());
    };
    mlir::Operation* inner = &ir::KernelOf(op).front().front();
    if (auto gather = mlir::dyn_cast<ir::GatherOp>(inner))
      step.matrix = MatrixName(op.getOperand(number_of(gather.getTable())));
    auto linear = mlir::dyn_cast<ir::LinearOp>(inner);
    if (!linear) continue;
    step.matrix = MatrixName(op.getOperand(number_of(linear.getWeights().front())));
    if (IsLoraWeight(step.matrix)) {
      step.matrix.clear();
      continue;
    }
    step.input = number_of(linear.getInput());
    step.input_width = ir::RowElements(linear.getInput().getType());
    if (linear.getChoices()) {
      step.experts = number_of(linear.getChoices());
      step.chosen = ir::LastAxis(linear.getChoices().getType());
    }
    if (std::exchange(layer, ir::LayerOf(op)) != layer && last_linear_ != 0) layers_.push_back({steps_.size() - 1});
    last_linear_ = steps_.size() - 1;
  }
  for (Layer& each : layers_) each.live = LiveAt(each.first_step);
}

size_t TappedModel::LayerOf(std::string_view matrix) const {
  const size_t step = std::ranges::find(steps_, matrix, &Step::matrix) - steps_.begin();
  return std::ranges::upper_bound(layers_, step, {}, &Layer::first_step) - layers_.begin() - 1;
}

Tap TappedModel::TapOf(const Step& step, const StepSizes& sizes) const {
  const auto& bindings = *step.dispatch->bindings();
  const auto buffer = [&](size_t binding) { return executor_.buffer(bindings.Get(binding)->index()); };
  const size_t rows = RowsOf(step.dispatch->grid()->extent(), sizes);
  Tap tap = {.matrix = step.matrix};
  tap.output = {reinterpret_cast<float*>(buffer(bindings.size() - 1)), rows * step.written_row_bytes.back() / 4};
  if (step.input >= 0) tap.input = {reinterpret_cast<const float*>(buffer(step.input)), rows * step.input_width};
  if (step.experts >= 0) tap.experts = {reinterpret_cast<const int32_t*>(buffer(step.experts)), rows * step.chosen};
  return tap;
}

// Something is live if the first step from here on to touch it reads it. A cache is written whole by one step.
std::vector<TappedModel::Live> TappedModel::LiveAt(size_t step) const {
  std::map<std::pair<schema::Space, uint32_t>, Live> written;
  std::vector<Live> live;
  for (size_t i = 0; i < steps_.size(); ++i) {
    auto row_bytes = steps_[i].written_row_bytes.begin();
    for (const schema::Binding* binding : *steps_[i].dispatch->bindings()) {
      const std::pair key(binding->space(), binding->index());
      if (i < step && binding->written()) {
        written[key] = {binding, steps_[i].dispatch->grid()->extent(),
                        key.first == schema::Space::Buffer ? *row_bytes++ : 0};
      } else if (const auto found = written.find(key); i >= step && found != written.end()) {
        if (!binding->written()) live.push_back(found->second);
        written.erase(found);
      }
    }
  }
  return live;
}

// Every sequence runs as sequence 0, and so in a cache's first pages.
std::span<std::byte> TappedModel::MemoryOf(const Live& live, const StepSizes& sizes) const {
  const uint32_t index = live.binding->index();
  if (live.binding->space() == schema::Space::Buffer) {
    return {executor_.buffer(index), static_cast<size_t>(RowsOf(live.extent, sizes) * live.row_bytes)};
  }
  const schema::Cache& cache = *executor_.target().caches()->Get(index);
  return {executor_.cache().storage(index), executor_.cache().pages(cache.window()).high_water() * cache.page_bytes()};
}

absl::StatusOr<StepSizes> TappedModel::Resume(const Batch& batch, const Paused& paused) {
  ASSIGN_OR_RETURN(const StepSizes sizes, executor_.Begin(entry_, batch));
  for (const auto [live, bytes] : llvm::zip(layers_[paused.layer].live, paused.live))
    llvm::copy(bytes, MemoryOf(live, sizes).begin());
  return sizes;
}

TappedModel::Paused TappedModel::Pause(size_t layer, const StepSizes& sizes) const {
  Paused paused = {.layer = layer};
  for (const Live& live : layers_[layer].live)
    paused.live.emplace_back(MemoryOf(live, sizes).begin(), MemoryOf(live, sizes).end());
  return paused;
}

absl::Status TappedModel::RunByLayer(std::span<const Sequence> sequences, Visitor visit,
                                     absl::FunctionRef<absl::Status(int64_t done, int64_t total)> end_layer) {
  std::vector<Paused> all_paused(sequences.size());
  for (size_t next = 1; next <= layers_.size(); ++next) {
    const size_t end = next < layers_.size() ? layers_[next].first_step : last_linear_ + 1;
    for (auto [sequence, paused] : llvm::zip(sequences, all_paused)) {
      const Batch batch = BatchOf(sequence, is_encoder(), 1);
      ASSIGN_OR_RETURN(const StepSizes sizes, Resume(batch, paused));
      for (size_t i = layers_[paused.layer].first_step; i < end; ++i) {
        if (steps_[i].input >= 0) visit(TapOf(steps_[i], sizes));
        if (i < last_linear_) RETURN_IF_ERROR(executor_.RunAlone(entry_, batch, *steps_[i].dispatch));
      }
      paused = next < layers_.size() ? Pause(next, sizes) : Paused();
    }
    RETURN_IF_ERROR(end_layer(static_cast<int64_t>(next), std::ssize(layers_)));
  }
  return absl::OkStatus();
}

absl::Status TappedModel::Advance(const Batch& batch, Paused& paused, size_t layer) {
  GEMCUT_CHECK(layer >= paused.layer);
  ASSIGN_OR_RETURN(const StepSizes sizes, Resume(batch, paused));
  for (size_t i = layers_[paused.layer].first_step; i < layers_[layer].first_step; ++i)
    RETURN_IF_ERROR(executor_.RunAlone(entry_, batch, *steps_[i].dispatch));
  paused = Pause(layer, sizes);
  return absl::OkStatus();
}

absl::StatusOr<std::span<const float>> TappedModel::Finish(const Batch& batch, const Paused& paused, Visitor visit) {
  ASSIGN_OR_RETURN(const StepSizes sizes, Resume(batch, paused));
  for (const Step& step : llvm::drop_begin(steps_, layers_[paused.layer].first_step)) {
    RETURN_IF_ERROR(executor_.RunAlone(entry_, batch, *step.dispatch));
    if (!step.matrix.empty()) visit(TapOf(step, sizes));
  }
  return std::span(reinterpret_cast<const float*>(executor_.buffer(entry_.first_output())),
                   batch.wanted.size() * output_width());
}

}  // namespace gemcut::quantize
