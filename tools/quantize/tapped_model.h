// Runs a compiled float model a dispatch at a time, so that the inputs and outputs of its matrices can be reached.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "runtime/executor/executor.h"

namespace gemcut::quantize {

using Sequence = std::vector<int32_t>;

// One use of a matrix, in one step.
struct Tap {
  std::string_view matrix;
  std::span<const float> input;      // Empty for a gather.
  std::span<const int32_t> experts;  // Each row's choices, if there are any.
  std::span<float> output;
};

// The batch for a whole sequence. It wants every `stride`th row or, of an encoder, only the last.
Batch BatchOf(const Sequence& sequence, bool is_encoder, int64_t stride);

class TappedModel {
 public:
  using Visitor = absl::FunctionRef<void(const Tap& tap)>;

  // A batch that has run up to the start of a layer.
  struct Paused {
    size_t layer = 0;
    std::vector<std::vector<std::byte>> live;
  };

  // `planned` is the module that the executor's artifact was made from, with each linear and gather a dispatch alone.
  TappedModel(Executor& executor, mlir::ModuleOp planned);

  bool is_encoder() const { return entry_.kind() == EntryKind::Embed; }
  int64_t output_width() const { return FirstOutput(entry_).width(); }

  // Takes all the sequences through one layer before any goes on to the next, so that only that layer's statistics need
  // be held. `visit` sees the input of each linear. `end_layer` is told how many layers are done, and of how many.
  absl::Status RunByLayer(std::span<const Sequence> sequences, Visitor visit,
                          absl::FunctionRef<absl::Status(int64_t done, int64_t total)> end_layer);

  // Returns the model's outputs, which are valid until the next call. `visit` may change the output of each matrix.
  absl::StatusOr<std::span<const float>> Run(const Batch& batch, Visitor visit) { return Finish(batch, {}, visit); }

  // The same in two parts, so that several runs can share their first layers.
  absl::Status Advance(const Batch& batch, Paused& paused, size_t layer);
  absl::StatusOr<std::span<const float>> Finish(const Batch& batch, const Paused& paused, Visitor visit);

  // The first that uses the matrix, where a head counts as a layer.
  size_t LayerOf(std::string_view matrix) const;

 private:
  struct Step {
    const schema::Dispatch* dispatch;
    std::vector<int64_t> written_row_bytes;  // For each buffer that it writes.
    std::string matrix = {};                 // Empty unless it is a linear or a gather.
    int input = -1, experts = -1;            // Numbers of bindings.
    int64_t input_width = 0, chosen = 0;
  };

  // What later steps still read of a buffer or a cache.
  struct Live {
    const schema::Binding* binding;
    schema::Extent extent;
    int64_t row_bytes;
  };

  struct Layer {
    size_t first_step;
    std::vector<Live> live = {};  // At that step.
  };

  Tap TapOf(const Step& step, const StepSizes& sizes) const;
  std::vector<Live> LiveAt(size_t step) const;
  std::span<std::byte> MemoryOf(const Live& live, const StepSizes& sizes) const;
  absl::StatusOr<StepSizes> Resume(const Batch& batch, const Paused& paused);
  Paused Pause(size_t layer, const StepSizes& sizes) const;

  Executor& executor_;
  const schema::EntryPoint& entry_;
  std::vector<Step> steps_;
  std::vector<Layer> layers_ = {{0}};
  size_t last_linear_ = 0;
};

}  // namespace gemcut::quantize
