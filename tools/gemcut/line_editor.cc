#include "tools/gemcut/line_editor.h"

namespace gemcut::cli {

absl::StatusOr<std::optional<std::string>> LineEditor::ReadMessage() {
  ASSIGN_OR_RETURN(std::optional<std::string> message, ReadLine("> "));
  if (!message) return message;
  while (message->ends_with('\\')) {
    message->back() = '\n';
    ASSIGN_OR_RETURN(const std::optional<std::string> more, ReadLine(". "));
    *message += more.value_or("");
  }
  if (!message->empty()) Remember(*message);
  return message;
}

}  // namespace gemcut::cli
