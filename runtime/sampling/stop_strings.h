// Ends streamed text at the first of some strings, however the text is cut into chunks.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gemcut {

class StopStrings {
 public:
  // Empty strings are ignored. With `keeps_stop`, the text includes the stop string.
  explicit StopStrings(std::vector<std::string> stops = {}, bool keeps_stop = false);

  // Returns the text that is now known to come before any stop string. What might start one is held back.
  std::string Push(std::string_view chunk);

  // Ends the text, and returns what was held back.
  std::string Flush() { return std::exchange(held_, {}); }

  bool stopped() const { return !found_.empty(); }
  const std::string& found() const { return found_; }  // The one that ended the text.

 private:
  std::vector<std::string> stops_;
  std::string held_, found_;
  bool keeps_stop_;
};

}  // namespace gemcut
