// How MLX's config describes the quantization of each module.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "frontend/checkpoint/settings.h"

namespace gemcut {

struct MlxScheme {
  std::string mode;  // "affine", "mxfp4", "mxfp8" or "nvfp4".
  int bits = 0;
  int64_t group = 0;

  bool operator==(const MlxScheme&) const = default;
  // `quantization` is that part of config.json. Refuses a scheme that gemcut lacks.
  static absl::StatusOr<MlxScheme> Of(const Settings& quantization, std::string_view module);
};

}  // namespace gemcut
