// What --quantize, --size and --calibrate mean for a compile.
#pragma once

#include "frontend/checkpoint/checkpoint.h"
#include "tools/driver/compile_checkpoint.h"
#include "tools/driver/compile_module.h"

namespace gemcut {

// Whether the request asks for bits or a size, and not for a mix.
bool Calibrates(const CompileRequest& request);

// Empty if the request names no file.
absl::StatusOr<std::string> ReadCalibrationText(const CompileRequest& request);

// Refuses to quantize what already is.
absl::Status CheckQuantization(const CompileRequest& request, const Checkpoint& checkpoint);

// Says what to try if a float checkpoint is large for this machine.
void SuggestQuantizing(const CompileRequest& request, const Checkpoint& checkpoint, const CompileListener& listener);

// Tells the pass quantize-weights of any mix.
void RecordMix(mlir::ModuleOp module, const CompileRequest& request, const Checkpoint& checkpoint,
               const CompileListener& listener);

struct QuantizationJob {
  const CompileRequest& request;
  const Checkpoint& checkpoint;
  const std::string& text;
  const ModuleOptions& options;
  const CompileListener& listener;

  // Quantizes a new module if the request asks for that, or makes a resumed one's calibrated weights again. Either way
  // `contents` gets the weights. Returns what to Report, which is empty if nothing was done.
  absl::StatusOr<std::string> Calibrate(mlir::ModuleOp module, ArtifactContents& contents) const;

  // Once the output is written.
  void Report(const std::string& outcome) const;
};

}  // namespace gemcut
