// Tells apart machines for which `--cpu native` may mean different things.
#pragma once

#include <string>

namespace gemcut {

// Text that is the same for two machines only if they can run the same instructions.
std::string HostCpuSignature();

}  // namespace gemcut
