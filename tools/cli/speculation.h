// From the flags to a way of guessing tokens ahead.
#pragma once

#include <memory>

#include "runtime/engine/speculator.h"
#include "runtime/platform/thread_pool.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "tools/cli/verbs.h"

namespace gemcut::cli {

// Null for --no-speculation. `tokenizer` and `pool` are the main model's.
absl::StatusOr<std::unique_ptr<Speculator>> OpenSpeculator(const RunOptions& options, const Tokenizer& tokenizer,
                                                           std::shared_ptr<ThreadPool> pool);

}  // namespace gemcut::cli
