// Numbers of bytes, as people read and write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace gemcut {

// "512 B", "1.5 MB": powers of 1000.
std::string FormatBytes(uint64_t bytes);

// "20G", "1.5 GB" and "512MiB".
std::optional<int64_t> ParseBytes(const std::string& text);

}  // namespace gemcut
