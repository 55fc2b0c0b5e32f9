#include "runtime/platform/watch.h"

namespace gemcut {
namespace {

thread_local const Watch* current_watch = nullptr;

}  // namespace

Watching::Watching(const Watch& watch) : outer_(std::exchange(current_watch, &watch)) {}

Watching::~Watching() { current_watch = outer_; }

bool IsWatchCancelled() { return current_watch != nullptr && current_watch->is_cancelled(); }

void ReportProgress(const char* stage, int64_t done, int64_t total) {
  if (current_watch == nullptr || current_watch->progress == nullptr) return;
  current_watch->progress(current_watch->user, stage, done, total);
}

}  // namespace gemcut
