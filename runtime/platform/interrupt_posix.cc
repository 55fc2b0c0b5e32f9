#include <unistd.h>

#include <csignal>

#include "runtime/platform/interrupt.h"

namespace gemcut {
namespace {

void OnSignal(int signal) {
  // A read that began just after a request to terminate needs another signal to end it.
  if (NoteInterrupt(signal == SIGINT ? Interrupt::kCtrlC : Interrupt::kTerminate)) alarm(1);
}

}  // namespace

void CatchInterrupts() {
  struct sigaction action = {};  // No SA_RESTART: a blocked read must return.
  action.sa_handler = OnSignal;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGALRM, &action, nullptr);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // Under nohup it stays ignored.
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace gemcut
