#include "runtime/platform/interrupt.h"

#include <atomic>
#include <thread>

namespace gemcut {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<bool> terminated = false;
std::atomic<bool> defers = false;
std::atomic<bool> asked_to_stop = false;

thread_local const Watch* current_watch = nullptr;

}  // namespace

bool NoteInterrupt(Interrupt interrupt) {
  (defers.exchange(false) ? asked_to_stop : interrupt == Interrupt::kCtrlC ? interrupted : terminated) = true;
  return terminated;
}

absl::Status CheckInterrupt() {
  const bool is_watch_cancelled = current_watch != nullptr && current_watch->is_cancelled();
  return interrupted || terminated || is_watch_cancelled ? absl::CancelledError("interrupted") : absl::OkStatus();
}

absl::Status AwaitInterrupt() {
  for (int i = 0; i < 100 && CheckInterrupt().ok(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return CheckInterrupt();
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
