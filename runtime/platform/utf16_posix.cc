#include <iconv.h>

#include <cstdint>

#include "runtime/platform/utf16.h"

namespace gemcut {

std::optional<std::string> Utf16ToUtf8(std::string_view bytes) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(bytes.size() / 2 * 3, '\0');
  char *in = const_cast<char*>(bytes.data()), *out = text.data();
  size_t unread = bytes.size(), room = text.size();
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  if (unread != 0) return std::nullopt;
  text.resize(text.size() - room);
  return text;
}

}  // namespace gemcut
