#include "runtime/platform/cpu_signature.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "absl/strings/str_format.h"
#include "runtime/platform/cpu.h"

namespace gemcut {

#if defined(__x86_64__)

std::string HostCpuSignature() {
  struct Leaf {
    unsigned a = 0, b = 0, c = 0, d = 0;
    Leaf(unsigned leaf, unsigned subleaf) { __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d); }
  };
  // The words that list instructions, and the size of the registers that the system saves.
  return absl::StrFormat("x86_64-%x-%x-%x-%x-%x", Leaf(1, 0).c, Leaf(7, 0).b, Leaf(7, 0).c, Leaf(7, 1).a,
                         Leaf(13, 0).b);
}

#else

std::string HostCpuSignature() {
  return absl::StrFormat("aarch64-%d-%d", HostHasFeature("dotprod"), HostHasFeature("i8mm"));
}

#endif

}  // namespace gemcut
