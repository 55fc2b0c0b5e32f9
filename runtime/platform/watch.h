// Lets the caller of long work follow and cancel it, where Ctrl-C is not ours to catch.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "runtime/platform/status.h"

namespace gemcut {

struct Watch {
  std::shared_ptr<std::atomic<bool>> cancelled = {};
  void (*progress)(void* user, const char* stage, int64_t done, int64_t total) = nullptr;
  void* user = nullptr;

  bool is_cancelled() const { return cancelled && *cancelled; }
};

// While it lives, this thread's CheckInterrupt() and ReportProgress() attend to the watch, which must outlive it.
class Watching {
 public:
  explicit Watching(const Watch& watch);
  Watching(const Watching&) = delete;
  Watching& operator=(const Watching&) = delete;
  ~Watching();

 private:
  const Watch* outer_;
};

bool IsWatchCancelled();
void ReportProgress(const char* stage, int64_t done, int64_t total);

}  // namespace gemcut
