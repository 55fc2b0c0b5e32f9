#include "tools/gemcut/line_editor.h"

#include <histedit.h>

#include <clocale>
#include <cstdio>

#include "runtime/platform/interrupt.h"
#include "runtime/platform/terminal.h"
#include "tools/gemcut/text_input.h"

namespace gemcut::cli {
namespace {

constexpr int kHistorySize = 1000;

// In bracketed paste mode the terminal marks pasted text, so that its line ends do not submit the message.
constexpr const char* kBracketPastes = "\x1b[?2004h";
constexpr const char* kStopBracketing = "\x1b[?2004l";
constexpr const char* kPasteStart = "\\e[200~";  // As libedit spells it.
constexpr std::wstring_view kPasteEnd = L"\x1b[201~";

unsigned char InsertPaste(EditLine* editor, int /*key*/) {
  std::wstring text;
  for (wchar_t next = 0; !text.ends_with(kPasteEnd); text += next) {
    if (el_wgetc(editor, &next) != 1) return CC_ERROR;
  }
  text.resize(text.size() - kPasteEnd.size());
  el_winsertstr(editor, text.c_str());
  return CC_REFRESH;
}

const char* CurrentPrompt(EditLine* editor) {
  void* prompt = nullptr;
  el_get(editor, EL_CLIENTDATA, &prompt);
  return static_cast<const char*>(prompt);
}

EditLine* NewEditor() {
  // libedit drops the characters that the locale cannot spell, and a container's locale is often plain C.
  for (const char* locale : {"C.UTF-8", "en_US.UTF-8", ""}) {
    if (std::setlocale(LC_CTYPE, locale) != nullptr) break;
  }
  return el_init("gemcut", stdin, stderr, stderr);
}

}  // namespace

LineEditor::LineEditor() : history_(history_init(), history_end), editor_(NewEditor(), el_end) {
  HistEvent event;
  history(history_.get(), &event, H_SETSIZE, kHistorySize);
  history(history_.get(), &event, H_SETUNIQUE, 1);
  EditLine* editor = editor_.get();
  el_set(editor, EL_HIST, history, history_.get());
  el_set(editor, EL_PROMPT, CurrentPrompt);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_SIGNAL, 1);  // Restores the terminal around Ctrl-C and Ctrl-Z, and follows its size.
  el_wset(editor, EL_ADDFN, L"insert-paste", L"Insert pasted text", InsertPaste);
  el_set(editor, EL_BIND, kPasteStart, "insert-paste", nullptr);
  el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
  el_source(editor, nullptr);  // The user's ~/.editrc.
}

absl::StatusOr<std::optional<std::string>> LineEditor::ReadMessage() {
  ASSIGN_OR_RETURN(std::optional<std::string> message, ReadLine("> "));
  if (!message) return message;
  while (message->ends_with('\\')) {
    message->back() = '\n';
    ASSIGN_OR_RETURN(const std::optional<std::string> more, ReadLine(". "));
    *message += more.value_or("");
  }
  if (HistEvent event; !message->empty()) history(history_.get(), &event, H_ENTER, message->c_str());
  return message;
}

absl::StatusOr<std::optional<std::string>> LineEditor::ReadLine(const char* prompt) {
  el_set(editor_.get(), EL_CLIENTDATA, prompt);
  const bool bracket = TerminalTakesEscapes(stderr);
  if (bracket) std::fputs(kBracketPastes, stderr);
  int count = 0;
  const char* line = el_gets(editor_.get(), &count);
  if (bracket) std::fputs(kStopBracketing, stderr);
  if (line == nullptr) {
    std::fputs("\n", stderr);
    RETURN_IF_ERROR(CheckInterrupt());
    return std::nullopt;
  }
  return DecodeText(WithoutLastLineEnd(line), "the message");
}

}  // namespace gemcut::cli
