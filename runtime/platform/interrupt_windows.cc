#include "runtime/platform/interrupt.h"
#include "runtime/platform/win32.h"

namespace gemcut {
namespace {

// Runs on a thread of its own, so a read that is waiting must be ended from here. On Ctrl-C the console ends its own.
BOOL WINAPI OnConsoleEvent(DWORD event) {
  HANDLE input = GetStdHandle(STD_INPUT_HANDLE);
  if (event != CTRL_C_EVENT || GetFileType(input) != FILE_TYPE_CHAR) CancelIoEx(input, nullptr);
  NoteInterrupt(event == CTRL_C_EVENT ? Interrupt::kCtrlC : Interrupt::kTerminate);
  // Once the window has been closed, returning would end the process before it had cleaned up. Windows allows 5 s.
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) Sleep(INFINITE);
  return TRUE;
}

}  // namespace

void CatchInterrupts() { SetConsoleCtrlHandler(OnConsoleEvent, TRUE); }

}  // namespace gemcut
