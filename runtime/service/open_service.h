// Loads an artifact to answer requests, for `gemcut serve` and for the library.
#pragma once

#include "runtime/scheduler/compiled_batch_model.h"
#include "runtime/service/service.h"

namespace gemcut::service {

// An encoder uses none of these.
struct Setup {
  int32_t parallel;      // The most replies in one step.
  int64_t kv_bytes = 0;  // The size of the KV pool, or 0 for the default.
  bool caches_prefixes = true;
  bool speculates = true;
  std::optional<std::string> chat_source = {};  // As in ChatSetup. If one is given, it must be usable.
  // Changes the artifact's sampling settings into the defaults of a request.
  std::function<absl::StatusOr<CompletionOptions>(CompletionOptions)> adjust_defaults = std::identity();
  std::function<absl::StatusOr<SpeculatorMaker>(BatchModel&)> open_speculators = OwnSpeculators;
  std::map<std::string, std::shared_ptr<const Adapter>> adapters = {};  // Those that requests choose, by name.
  std::shared_ptr<PageStore> page_store = {};                           // Null to keep no prefix on disk.
};

absl::StatusOr<std::unique_ptr<LoadedModel>> LoadForService(const std::shared_ptr<const Artifact>& artifact,
                                                            const Tokenizer& tokenizer, const EngineOptions& engine,
                                                            const Setup& setup);

// The most memory that it would take.
absl::StatusOr<int64_t> MemoryForService(const Artifact& artifact, const EngineOptions& engine, const Setup& setup);

// All but the name, as they would be with the model's own context.
ModelFacts FactsOfArtifact(const Artifact& artifact, const Tokenizer& tokenizer);

}  // namespace gemcut::service
