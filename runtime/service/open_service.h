// Loads an artifact as a Service, for `gemcut serve` and for the library.
#pragma once

#include "runtime/scheduler/compiled_batch_model.h"
#include "runtime/service/service.h"

namespace gemcut::service {

// An encoder uses only `options`.
struct Setup {
  ServiceOptions options;
  int32_t parallel;      // The most replies in one step.
  int64_t kv_bytes = 0;  // The size of the KV pool, or 0 for the default.
  bool caches_prefixes = true;
  bool speculates = true;
  std::optional<std::string> chat_source = {};  // As in ChatSetup. If one is given, it must be usable.
  // Changes the artifact's sampling settings into the defaults of a request.
  std::function<absl::StatusOr<CompletionOptions>(CompletionOptions)> adjust_defaults = std::identity();
  std::function<absl::StatusOr<SpeculatorMaker>(BatchModel&)> open_speculators = OwnSpeculators;
};

absl::StatusOr<std::unique_ptr<Service>> OpenService(const std::shared_ptr<const Artifact>& artifact,
                                                     const Tokenizer& tokenizer, const EngineOptions& engine,
                                                     const Setup& setup);

}  // namespace gemcut::service
