#include "runtime/platform/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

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

thread_local const Watch* current_watch = nullptr;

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
  const bool is_watch_cancelled = current_watch != nullptr && current_watch->is_cancelled();
  return interrupted || terminated || is_watch_cancelled ? absl::CancelledError("interrupted") : absl::OkStatus();
}

void DeferNextInterrupt() { defers = true; }

bool WasAskedToStop() { return asked_to_stop || !CheckInterrupt().ok(); }

void ClearInterrupt() { interrupted = false; }

Watching::Watching(const Watch& watch) : outer_(std::exchange(current_watch, &watch)) {}

Watching::~Watching() { current_watch = outer_; }

void ReportProgress(const char* stage, int64_t done, int64_t total) {
  if (current_watch == nullptr || current_watch->progress == nullptr) return;
  current_watch->progress(current_watch->user, stage, done, total);
}

}  // namespace gemcut
