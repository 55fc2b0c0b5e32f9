#include <array>
#include <ctime>
#include <map>

#include "runtime/platform/local_time.h"

namespace gemcut {
namespace {

// Windows's strftime has only the fields of C89, and fails on any other.
std::string FieldOf(char field, const std::tm& time) {
  static const std::map<char, std::string> kComposites = {{'D', "m/d/y"}, {'F', "Y-m-d"}, {'R', "H:M"}, {'T', "H:M:S"},
                                                          {'h', "b"},     {'n', "\n"},    {'t', "\t"}};
  if (const auto found = kComposites.find(field); found != kComposites.end()) {
    std::string text;
    for (const char part : found->second) text += part >= 'A' ? FieldOf(part, time) : std::string(1, part);
    return text;
  }
  if (field == 'e') return (time.tm_mday < 10 ? " " : "") + std::to_string(time.tm_mday);
  const std::string format = {'%', field};
  if (std::string_view("aAbBcdHIjmMpSUwWxXyYzZ%").find(field) == std::string_view::npos) return {'%', field};
  std::array<char, 128> buffer{};
  return {buffer.data(), std::strftime(buffer.data(), buffer.size(), format.c_str(), &time)};
}

}  // namespace

std::optional<std::string> FormatLocalTime(std::string_view format) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_s(&local, &now);
  std::string text;
  for (size_t i = 0; i < format.size() && text.size() <= kMaxLocalTimeBytes; ++i) {
    if (format[i] != '%' || i + 1 == format.size()) {
      text += format[i];
      continue;
    }
    const bool is_unpadded = format[i + 1] == '-' && i + 2 < format.size();  // As in glibc's %-d.
    i += is_unpadded ? 2 : 1;
    const std::string field = FieldOf(format[i], local);
    text += is_unpadded && field.size() > 1 ? field.substr(std::min(field.find_first_not_of(" 0"), field.size() - 1))
                                            : field;
  }
  if (text.size() > kMaxLocalTimeBytes) return std::nullopt;
  return text;
}

}  // namespace gemcut
