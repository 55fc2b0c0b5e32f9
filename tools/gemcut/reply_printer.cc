#include "tools/gemcut/reply_printer.h"

#include <cstdio>
#include <string>
#include <utility>

#include "runtime/platform/terminal.h"
#include "tools/gemcut/console.h"
#include "tools/terminal/format.h"

namespace gemcut::cli {
namespace {

std::string FitFor(std::FILE* stream, std::string_view text) {
  return IsTerminal(stream) ? Printable(text) : std::string(text);
}

}  // namespace

void ReplyPrinter::Thought(std::string_view text) {
  std::string shown = FitFor(stderr, text);
  // Each chunk restores the brightness, so that a killed process leaves the terminal as it was.
  if (TerminalTakesEscapes(stderr)) shown = Cat("\x1b[2m", shown, "\x1b[22m");
  std::fwrite(shown.data(), 1, shown.size(), stderr);
  thought_line_is_open_ = !text.ends_with('\n');
}

absl::Status ReplyPrinter::Answer(std::string_view text) {
  EndThought();
  answer_line_is_open_ = !text.ends_with('\n');
  return Print(FitFor(stdout, text));
}

absl::Status ReplyPrinter::Finish() {
  EndThought();
  return std::exchange(answer_line_is_open_, false) ? Print("\n") : absl::OkStatus();
}

void ReplyPrinter::EndThought() {
  if (std::exchange(thought_line_is_open_, false)) std::fputc('\n', stderr);
}

}  // namespace gemcut::cli
