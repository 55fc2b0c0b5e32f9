// What a system needs to be told about threads.
#pragma once

#include <cstddef>

namespace gemcut {

// Called by each thread of a pool, with its number, so that a large machine's threads reach all its cores.
void PlaceWorkerThread(int thread);

// What to tell a library whose threads need stacks of up to 8 MiB. 0 stands for the program's default.
size_t StackSizeToRequest(size_t bytes);

}  // namespace gemcut
