#include "runtime/platform/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "runtime/platform/watch.h"

namespace gemcut {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<bool> terminated = false;
std::atomic<bool> defers = false;
std::atomic<bool> asked_to_stop = false;

void OnSignal(int signal) {
  (defers.exchange(false) ? asked_to_stop : signal == SIGINT ? interrupted : terminated) = true;
  if (terminated) alarm(1);  // A read that began just after the signal needs another to end it.
}

}  // namespace

void CatchInterrupts() {
  struct sigaction action = {};  // No SA_RESTART: a blocked read must return.
  action.sa_handler = OnSignal;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGALRM, &action, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);
}

absl::Status CheckInterrupt() {
  return interrupted || terminated || IsWatchCancelled() ? absl::CancelledError("interrupted") : absl::OkStatus();
}

void DeferNextInterrupt() { defers = true; }

bool WasAskedToStop() { return asked_to_stop || !CheckInterrupt().ok(); }

void ClearInterrupt() { interrupted = false; }

}  // namespace gemcut
