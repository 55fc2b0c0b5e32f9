// The limits and checks that every caller of an Executor applies to a step.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/platform/status.h"

namespace gemcut {

// A step shrinks until its intermediate values fit: logits and unfused attention scores are large.
inline constexpr int64_t kBufferBudget = int64_t{256} << 20;

absl::Status CheckTokenIds(std::span<const int32_t> tokens, int64_t vocab_size);

// The status of results that are infinite or NaN. The runtime uses this code for nothing else.
inline constexpr absl::StatusCode kNotFinite = absl::StatusCode::kOutOfRange;
inline bool IsNotFinite(const absl::Status& status) { return status.code() == kNotFinite; }

// `what` names the results in the error, in the plural.
absl::Status CheckFinite(std::span<const float> results, std::string_view what);

}  // namespace gemcut
