// Quantizes a float model to a number of bits or to a size: calibration, rotation, error feedback and bit allocation.
#pragma once

#include <filesystem>

#include "backends/weights/weight_source.h"
#include "tools/quantize/budget.h"
#include "tools/quantize/progress.h"

namespace gemcut::quantize {

enum class Build {
  kTapped,      // For this machine's CPU, with each linear and gather a dispatch alone.
  kNative,      // For this machine's CPU.
  kAsRequested  // For the devices of the final artifact.
};

struct Request {
  Goal goal;
  std::optional<Choices> choices;  // In place of the goal, to make the weights of an earlier graph again.
  std::string text_file, text;     // The user's calibration text, if the first is not empty.
  WeightSource weights;
  bool has_random_weights = false;  // They need no rounding, and all matrices count the same for each weight.

  // Compiles a module, which it leaves as planned.
  std::function<absl::Status(mlir::ModuleOp module, const WeightSource& weights, Build build,
                             const std::filesystem::path& output)>
      compile;
  Progress progress;
  std::function<void(const std::string& text)> note;
};

struct Result {
  WeightSource weights;  // The rounded ones, and the checkpoint's.
  double bits = 0;       // The mean for each weight of the matrices that are quantized.
  std::string quality;   // A phrase that says how close the model is to the float one. Empty if that was not measured.
};

// Rewrites `module`, which is as the frontend emits it. The same inputs give the same weights on one processor.
absl::StatusOr<Result> Quantize(mlir::ModuleOp module, const Request& request);

}  // namespace gemcut::quantize
