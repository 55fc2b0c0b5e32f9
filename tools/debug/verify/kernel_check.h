// Checks each of a device's dispatches against the reference, with both given the reference's inputs.
//
// So a dispatch's error is its own. The caches stay on the device, and the reference reads what the device has stored.
#pragma once

#include "runtime/executor/executor.h"
#include "tools/debug/verify/fault.h"

namespace gemcut::verify {

// Whether the target's dispatches and buffers are those of the planned module, without which they cannot be compared.
bool HasDispatchesOf(const schema::Target& target, mlir::ModuleOp planned);

class KernelCheck {
 public:
  KernelCheck(mlir::ModuleOp planned, reference::Evaluator evaluate, Executor& executor)
      : interpreter_(planned, nullptr), evaluate_(std::move(evaluate)), executor_(executor) {}

  void StartFrom(std::vector<reference::Cache> caches) { interpreter_.caches() = std::move(caches); }

  // Runs the whole step, even past a fault.
  absl::StatusOr<Fault> Run(const Step& step);

  // Lists, for each dispatch of each entry point, the error that came closest to its limit, and that limit.
  nlohmann::json Errors() const;

 private:
  struct Worst {
    double error = 0, limit = kRoundingLimit;
  };

  reference::Interpreter interpreter_;
  reference::Evaluator evaluate_;
  Executor& executor_;
  std::map<const schema::EntryPoint*, std::vector<Worst>> worst_;
};

}  // namespace gemcut::verify
