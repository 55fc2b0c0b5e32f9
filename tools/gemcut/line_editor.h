// Reads messages from the terminal, with editing and history.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/platform/status.h"

namespace gemcut::cli {

// Draws on stderr, so that stdout holds only replies. Input is UTF-8, whatever the locale.
class LineEditor {
 public:
  LineEditor();
  ~LineEditor();

  // Reads a line, with any lines pasted into it or joined to it by a final backslash.
  // Gives no value at the end of input, and Cancelled for Ctrl-C.
  absl::StatusOr<std::optional<std::string>> ReadMessage();

 private:
  struct State;

  absl::StatusOr<std::optional<std::string>> ReadLine(const char* prompt);
  void Remember(const std::string& message);

  std::unique_ptr<State> state_;
};

}  // namespace gemcut::cli
