// Several sequences that grow together, for `bench --sequences`.
#pragma once

#include <memory>

#include "runtime/executor/engine.h"

namespace gemcut::cli {

// A Model whose every token stands for a different token in each of `sequences` sequences. Decoding takes one row of
// each in a step, and computes the logits of them all. Prefill takes them in turn, and computes none. The sink is
// never called.
absl::StatusOr<std::unique_ptr<Model>> LoadLockstep(std::shared_ptr<const Artifact> artifact, int32_t sequences,
                                                    const EngineOptions& options);

}  // namespace gemcut::cli
