// Runs an artifact's entry points over a sequence.
#pragma once

#include <memory>

#include "runtime/artifact/artifact.h"
#include "runtime/engine/model.h"
#include "runtime/platform/thread_pool.h"

namespace gemcut {

struct EngineOptions {
  std::shared_ptr<ThreadPool> pool;  // Null for DefaultThreadCount() threads. Models that take turns may share one.
  int64_t context_size = 0;          // 0 for the model's own. More than that is refused.
  int64_t chunk = 512;               // The most rows in one step.
};

// Fills in what the options leave to the machine or the model, and checks the rest.
absl::StatusOr<EngineOptions> WithDefaults(EngineOptions chosen, const schema::Model& model);

// Picks the first of the artifact's targets that this machine can run, and loads it.
absl::StatusOr<std::unique_ptr<Model>> LoadModel(std::shared_ptr<const Artifact> artifact,
                                                 const EngineOptions& options);

}  // namespace gemcut
