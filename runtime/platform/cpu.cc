#include "runtime/platform/cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "absl/strings/str_format.h"
#include "runtime/platform/system.h"

namespace gemcut {

#if defined(__x86_64__)

std::string_view HostArchitecture() { return "x86_64"; }

bool HostHasFeature(std::string_view feature) {
#define GEMCUT_FEATURE(name) \
  if (feature == (name)) return __builtin_cpu_supports(name)
  GEMCUT_FEATURE("avx2");
  GEMCUT_FEATURE("fma");
  GEMCUT_FEATURE("f16c");
  GEMCUT_FEATURE("avxvnni");
  GEMCUT_FEATURE("avx512f");
  GEMCUT_FEATURE("avx512bw");
  GEMCUT_FEATURE("avx512dq");
  GEMCUT_FEATURE("avx512vl");
  GEMCUT_FEATURE("avx512vnni");
#undef GEMCUT_FEATURE
  return false;
}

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

std::string_view HostArchitecture() { return "aarch64"; }

bool HostHasFeature(std::string_view feature) { return HasArmFeature(feature); }

std::string HostCpuSignature() {
  return absl::StrFormat("aarch64-%d-%d", HostHasFeature("dotprod"), HostHasFeature("i8mm"));
}

#endif

}  // namespace gemcut
