#include "runtime/platform/cpu.h"

#if defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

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

#if defined(__APPLE__)

static bool IsSet(const char* name) {
  int value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
}

bool HostHasFeature(std::string_view feature) {
  if (feature == "dotprod") return IsSet("hw.optional.arm.FEAT_DotProd");
  return feature == "i8mm" && IsSet("hw.optional.arm.FEAT_I8MM");
}

#else

bool HostHasFeature(std::string_view feature) {
  if (feature == "dotprod") return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  return feature == "i8mm" && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
}

#endif

#endif

}  // namespace gemcut
