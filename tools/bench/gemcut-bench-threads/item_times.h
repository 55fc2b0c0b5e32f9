// Measures each work item of a model's steps on one thread, with the work cut as it would be for many.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/artifact/artifact.h"
#include "runtime/platform/work_ranges.h"

namespace gemcut::bench {

struct StepChoice {
  int64_t depth = 1024;  // Of both decodes. The prefill starts from an empty context.
  int64_t sequences = 8;
  int64_t prompt = 512;
  int runs = 3;
};

struct DispatchTimes {
  std::string kind;           // The same in every layer.
  std::vector<double> items;  // Median seconds.
  ItemOrder order = ItemOrder::kHomeRanges;
};

struct StepTimes {
  std::string name;
  std::vector<DispatchTimes> dispatches;
};

// A decode of one sequence, one of several, and a prefill. An encoder has only one step, of the prompt.
absl::StatusOr<std::vector<StepTimes>> MeasureItems(const std::shared_ptr<const Artifact>& artifact, int threads,
                                                    const StepChoice& choice);

}  // namespace gemcut::bench
