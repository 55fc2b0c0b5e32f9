// Holds the weights that calibration makes in a temporary file, so that memory does not grow with the model.
#pragma once

#include <map>

#include "backends/weights/weight_source.h"
#include "mlir/IR/BuiltinOps.h"
#include "runtime/platform/temporary_folder.h"

namespace gemcut::quantize {

class RoundedWeights {
 public:
  // Has room for each calibrated weight that the module declares.
  static absl::StatusOr<std::shared_ptr<RoundedWeights>> Create(mlir::ModuleOp module);

  bool Has(std::string_view name) const { return places_.contains(name); }

  // Rows are counted through all the experts. May be called from several threads at once.
  absl::Status Write(std::string_view name, int64_t first_row, Bytes rows);

  // Ends the writing, and gives a source of these weights and the checkpoint's. What was not written reads as zeros.
  static absl::StatusOr<WeightSource> Finish(std::shared_ptr<RoundedWeights> weights, WeightSource checkpoint);

 private:
  struct Place {
    int64_t offset, row_bytes;
  };

  RoundedWeights() = default;

  std::unique_ptr<TemporaryFolder> folder_;
  std::unique_ptr<AtomicFile> file_;
  std::unique_ptr<MappedFile> mapped_;
  std::map<std::string, Place, std::less<>> places_;
};

}  // namespace gemcut::quantize
