#include "runtime/executor/step_checks.h"

#include <bit>

#include "runtime/platform/options.h"

namespace gemcut {

absl::Status CheckTokenIds(std::span<const int32_t> tokens, int64_t vocab_size) {
  for (const int32_t token : tokens) {
    if (token >= 0 && token < vocab_size) continue;
    return Invalid("token id ", token, " is outside the model's vocabulary; use ids from 0 to ", vocab_size - 1);
  }
  return absl::OkStatus();
}

absl::Status CheckFinite(std::span<const float> results, std::string_view what) {
  constexpr uint32_t kExponent = 0x7F800000;
  uint32_t bad = 0;  // No early exit, so that the loop vectorises.
  for (const float value : results) bad |= (std::bit_cast<uint32_t>(value) & kExponent) == kExponent;
  if (bad == 0) return absl::OkStatus();
  return absl::Status(kNotFinite,
                      Cat("the model produced ", what,
                          " that are not finite; its weights may be damaged (run `gemcut inspect --check`), "
                          "or its keys and values may overflow f16 (compile with ",
                          OptionSetTo(Option::kCompileKv, "f32"), ")"));
}

}  // namespace gemcut
