// Reports how far each stage of quantizing has come.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace gemcut::quantize {

using Progress = std::function<void(std::string_view stage, int64_t done, int64_t total)>;

}  // namespace gemcut::quantize
