#include "runtime/platform/cpu.h"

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

#else

std::string_view HostArchitecture() { return "aarch64"; }

bool HostHasFeature(std::string_view feature) { return HasArmFeature(feature); }

#endif

}  // namespace gemcut
