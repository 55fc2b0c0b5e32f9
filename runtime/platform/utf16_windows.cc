#include <cstring>

#include "runtime/platform/utf16.h"
#include "runtime/platform/win32.h"

namespace gemcut {

std::optional<std::string> Utf16ToUtf8(std::string_view bytes) {
  if (bytes.size() % 2 != 0) return std::nullopt;
  std::wstring wide(bytes.size() / 2 - 1, L'\0');
  std::memcpy(wide.data(), bytes.data() + 2, bytes.size() - 2);
  if (bytes.front() == '\xFE') {
    for (wchar_t& unit : wide) unit = __builtin_bswap16(unit);
  }
  const int size = static_cast<int>(wide.size());
  if (size != 0 &&
      WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide.data(), size, nullptr, 0, nullptr, nullptr) == 0) {
    return std::nullopt;
  }
  return win32::Narrow(wide);
}

}  // namespace gemcut
