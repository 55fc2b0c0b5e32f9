// Runs the model's own primitives, and checks the graph after the passes against them.
//
// Each named value of the later graph is compared with the primitives' value of that name, and then replaced by it. So
// no error adds up, and the first difference is at the op that makes it. The roundings that a profile asks for are left
// out here: they count as drift, not as a fault.
#pragma once

#include "tools/debug/verify/fault.h"
#include "tools/debug/verify/saved_tensors.h"

namespace gemcut::verify {

struct Stage {
  std::string name;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

class GraphCheck {
 public:
  // `stages` start with the frontend's, or with an edited graph. They and `tensors` must outlive the check.
  GraphCheck(std::span<const Stage> stages, reference::Evaluator evaluate, SavedTensors& tensors)
      : stages_(stages), evaluate_(std::move(evaluate)), tensors_(tensors) {}

  void StartFrom(std::vector<reference::Cache> caches) { caches_ = std::move(caches); }

  // Holds all the step's values in memory.
  absl::StatusOr<Fault> Run(const Step& step);

  // The primitives' results for the last step.
  const std::vector<float>& logits() const { return logits_; }

 private:
  absl::StatusOr<Fault> RunPrimitives(const Step& step);
  absl::StatusOr<Fault> Compare(const Stage& stage, const Step& step,
                                const std::vector<reference::Cache>& caches) const;
  Fault Substitute(mlir::Value value, const std::string& name, const Step& step,
                   std::shared_ptr<const reference::Datum>& result) const;

  struct Known {
    std::shared_ptr<const reference::Datum> datum;
    mlir::Type type;
  };

  std::span<const Stage> stages_;
  reference::Evaluator evaluate_;
  SavedTensors& tensors_;
  std::vector<reference::Cache> caches_;
  std::map<std::string, Known> known_;
  std::vector<float> logits_;
};

}  // namespace gemcut::verify
