// Cancellation, by Ctrl-C or by a Watch. Long work polls for it, so that it can unwind and clean up.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "runtime/platform/status.h"

namespace gemcut {

// Makes SIGINT and SIGTERM cancel the work instead of ending the process, and a file size limit fail the write instead.
// On Windows, Ctrl-Break and closing the console stand for SIGTERM.
void CatchInterrupts();

// For the system's handler. Returns whether the program must now terminate.
enum class Interrupt { kCtrlC, kTerminate };
bool NoteInterrupt(Interrupt interrupt);

// Cancelled once an interrupt has arrived, until it is cleared, or once this thread's watch is.
absl::Status CheckInterrupt();

// The same, after waiting up to a second for one. A read can end before the handler has run, on another thread.
absl::Status AwaitInterrupt();

// Makes the next signal only ask the program to stop, so that it can finish its work. A further one interrupts.
void DeferNextInterrupt();
bool WasAskedToStop();

// Forgets a Ctrl-C. A request to terminate stays.
void ClearInterrupt();

// Lets the library's caller follow and cancel long work, since a library must not catch Ctrl-C.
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

void ReportProgress(const char* stage, int64_t done, int64_t total);

}  // namespace gemcut
