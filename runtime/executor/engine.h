// Runs an artifact's entry points over a sequence.
#pragma once

#include <memory>
#include <vector>

#include "runtime/artifact/artifact.h"
#include "runtime/artifact/step_constants.h"
#include "runtime/executor/model.h"
#include "runtime/executor/step_options.h"

namespace gemcut {

// A context that was left to the model does not shrink below this.
inline constexpr int64_t kLeastDefaultContext = 8192;

struct EngineOptions {
  std::shared_ptr<ThreadPool> pool;  // Null for DefaultThreadCount() threads. Models that take turns may share one.
  int64_t context_size = 0;          // 0 for the model's own, or less if a GPU has no room. More is refused.
  int64_t chunk = kDefaultChunk;     // The most rows in one step.
  DeviceOptions devices = {};
  std::shared_ptr<const Adapter> adapter = {};  // A LoRA adapter for every row that chooses no other, or null.
  int64_t other_adapters = 0;                   // How many others the rows may choose among.
  int64_t memory = 0;                           // As in StepOptions.
};

// The context that was asked for, or the model's own for 0.
absl::StatusOr<int64_t> ContextFor(int64_t asked, const schema::Model& model);

// Fills in what the options leave to the machine or the model, and checks the rest.
absl::StatusOr<StepOptions> WithDefaults(const EngineOptions& options, const schema::Model& model,
                                         int64_t sequences = 1);

// Whether a token's keys and values are the same whichever entry point made them.
bool EntryPointsAgree(const schema::Manifest& manifest);

// Picks the first of the artifact's targets that this machine can run, and loads it.
absl::StatusOr<std::unique_ptr<Model>> LoadModel(std::shared_ptr<const Artifact> artifact,
                                                 const EngineOptions& options);

// Does the same for several models that share their weights and take turns.
absl::StatusOr<std::vector<std::unique_ptr<Model>>> LoadModels(std::shared_ptr<const Artifact> artifact,
                                                               const EngineOptions& options, int32_t count);

}  // namespace gemcut
