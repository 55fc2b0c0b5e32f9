// Shows a reply as it comes: the thought on stderr, dimmed on a terminal, and the answer on stdout.
#pragma once

#include <string_view>

#include "runtime/platform/status.h"

namespace gemcut::cli {

class ReplyPrinter {
 public:
  void Thought(std::string_view text);
  absl::Status Answer(std::string_view text);
  // Ends the lines that are open.
  absl::Status Finish();

 private:
  void EndThought();

  bool thought_line_is_open_ = false;
  bool answer_line_is_open_ = false;
};

}  // namespace gemcut::cli
