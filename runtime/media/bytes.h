// Reading a file that is in memory. Nothing here reads past its end.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace gemcut {

inline std::string_view BytesAt(std::string_view bytes, uint64_t offset, uint64_t count = std::string_view::npos) {
  return bytes.substr(std::min<uint64_t>(offset, bytes.size()), count);
}

inline uint64_t BigEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (const uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

inline uint64_t LittleEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = bytes.size(); i > 0; --i) value = value << 8 | static_cast<uint8_t>(bytes[i - 1]);
  return value;
}

// Moves up to `count` bytes from the front of `rest`, and returns how many.
inline size_t TakeBytes(std::string_view& rest, void* out, size_t count) {
  count = rest.copy(static_cast<char*>(out), count);
  rest.remove_prefix(count);
  return count;
}

inline const uint8_t* UnsignedData(std::string_view bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

}  // namespace gemcut
