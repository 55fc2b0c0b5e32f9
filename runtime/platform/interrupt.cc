#include "runtime/platform/interrupt.h"

#include <atomic>
#include <csignal>

namespace gemcut {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<bool> terminated = false;

void OnSignal(int signal) { (signal == SIGINT ? interrupted : terminated) = true; }

}  // namespace

void CatchInterrupts() {
  struct sigaction action = {};  // No SA_RESTART: a blocked read must return.
  action.sa_handler = OnSignal;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);
}

absl::Status CheckInterrupt() {
  return interrupted || terminated ? absl::CancelledError("interrupted") : absl::OkStatus();
}

void ClearInterrupt() { interrupted = false; }

}  // namespace gemcut
