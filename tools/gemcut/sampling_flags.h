// Applies the flags that override a checkpoint's sampling.
#pragma once

#include "runtime/sampling/completion.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

// Refuses values out of range, before anything is downloaded or compiled.
absl::Status CheckSamplingFlags(const SamplingFlags& flags);

// Refuses a setting of the checkpoint that is out of range, unless a flag replaces it.
absl::StatusOr<CompletionOptions> WithSamplingFlags(CompletionOptions options, const SamplingFlags& flags,
                                                    const std::string& model_name);

}  // namespace gemcut::cli
