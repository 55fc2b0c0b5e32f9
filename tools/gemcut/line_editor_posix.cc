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

struct LineEditor::State {
  std::unique_ptr<History, void (*)(History*)> past{history_init(), history_end};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor{NewEditor(), el_end};
};

LineEditor::LineEditor() : state_(std::make_unique<State>()) {
  HistEvent event;
  history(state_->past.get(), &event, H_SETSIZE, kHistorySize);
  history(state_->past.get(), &event, H_SETUNIQUE, 1);
  EditLine* editor = state_->editor.get();
  el_set(editor, EL_HIST, history, state_->past.get());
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

LineEditor::~LineEditor() = default;

void LineEditor::Remember(const std::string& message) {
  HistEvent event;
  history(state_->past.get(), &event, H_ENTER, message.c_str());
}

absl::StatusOr<std::optional<std::string>> LineEditor::ReadLine(const char* prompt) {
  el_set(state_->editor.get(), EL_CLIENTDATA, prompt);
  const bool bracket = TerminalTakesEscapes(stderr);
  if (bracket) std::fputs(kBracketPastes, stderr);
  int count = 0;
  const char* line = el_gets(state_->editor.get(), &count);
  if (bracket) std::fputs(kStopBracketing, stderr);
  if (line == nullptr) {
    std::fputs("\n", stderr);
    RETURN_IF_ERROR(count < 0 ? AwaitInterrupt() : CheckInterrupt());
    return std::nullopt;
  }
  return DecodeText(WithoutLastLineEnd(line), "the message");
}

}  // namespace gemcut::cli
