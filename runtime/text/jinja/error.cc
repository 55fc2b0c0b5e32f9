#include "runtime/text/jinja/error.h"

#include "runtime/text/jinja/unicode.h"

namespace gemcut::jinja {

std::string Cause(std::initializer_list<std::string_view> parts) {
  constexpr size_t kLongestPart = 600;
  std::string cause;
  for (std::string_view part : parts) {
    size_t end = 0;
    while (end < part.size() && end < kLongestPart) end = Decode(part, end).end;
    cause += part.substr(0, end);
    if (end < part.size()) cause += "...";
  }
  return cause;
}

}  // namespace gemcut::jinja
