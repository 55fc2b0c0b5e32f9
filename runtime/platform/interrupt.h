// Ctrl-C as a flag that long work polls, so that it can unwind and clean up.
#pragma once

#include "runtime/platform/status.h"

namespace gemcut {

// Makes SIGINT and SIGTERM set the flag instead of ending the process, and a file size limit fail the write instead.
void CatchInterrupts();

// Cancelled once an interrupt has arrived, until it is cleared, or once this thread's watch is.
absl::Status CheckInterrupt();

// Makes the next signal only ask the program to stop, so that it can finish its work. A further one interrupts.
void DeferNextInterrupt();
bool WasAskedToStop();

// Forgets a Ctrl-C. A request to terminate stays.
void ClearInterrupt();

}  // namespace gemcut
