// The console itself edits a line, and remembers the earlier ones.
#include <cstdio>

#include "runtime/platform/typed_line.h"
#include "tools/gemcut/line_editor.h"

namespace gemcut::cli {

struct LineEditor::State {};

LineEditor::LineEditor() = default;
LineEditor::~LineEditor() = default;

void LineEditor::Remember(const std::string& /*message*/) {}

absl::StatusOr<std::optional<std::string>> LineEditor::ReadLine(const char* prompt) {
  std::fputs(prompt, stderr);
  absl::StatusOr<std::optional<std::string>> text = ReadTypedLine();
  // The console does not mark pasted text, but only that has more waiting the moment that a line ends.
  while (text.ok() && *text && HasTypedAhead()) {
    ASSIGN_OR_RETURN(const std::optional<std::string> more, ReadTypedLine());
    if (!more) break;
    **text += "\n" + *more;
  }
  if (!text.ok() || !*text) std::fputs("\n", stderr);
  return text;
}

}  // namespace gemcut::cli
