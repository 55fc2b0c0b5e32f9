#include "runtime/platform/threads.h"

namespace gemcut {

void PlaceWorkerThread(int /*thread*/) {}

size_t StackSizeToRequest(size_t bytes) { return bytes; }

}  // namespace gemcut
