#include "runtime/sampling/stop_strings.h"

#include <algorithm>
#include <functional>

namespace gemcut {

StopStrings::StopStrings(std::vector<std::string> stops, bool keeps_stop)
    : stops_(std::move(stops)), keeps_stop_(keeps_stop) {
  std::erase(stops_, "");
  // If two stop strings end at the same byte, the longer one matches.
  std::ranges::sort(stops_, std::greater(), [](const std::string& stop) { return stop.size(); });
}

std::string StopStrings::Push(std::string_view chunk) {
  if (stopped()) return "";
  for (const char byte : chunk) {
    held_ += byte;
    for (const std::string& stop : stops_) {
      if (!held_.ends_with(stop)) continue;
      found_ = stop;
      if (!keeps_stop_) held_.resize(held_.size() - stop.size());
      return Flush();
    }
  }
  const auto might_stop = [&](std::string_view rest) {
    return std::ranges::any_of(stops_, [&](const std::string& stop) { return stop.starts_with(rest); });
  };
  size_t clear = 0;
  while (clear < held_.size() && !might_stop(std::string_view(held_).substr(clear))) ++clear;
  std::string text = held_.substr(0, clear);
  held_.erase(0, clear);
  return text;
}

}  // namespace gemcut
