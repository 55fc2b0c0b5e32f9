// What this machine's processor can do.
#pragma once

#include <string>
#include <string_view>

namespace gemcut {

// "x86_64" or "aarch64".
std::string_view HostArchitecture();

// Whether both the processor and the system support a feature, named as LLVM names it. False for an unknown one.
bool HostHasFeature(std::string_view feature);

// Text that is the same for two machines only if they can run the same instructions.
std::string HostCpuSignature();

}  // namespace gemcut
