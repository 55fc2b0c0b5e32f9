#include "runtime/platform/cpu.h"

#include <sched.h>

#include <algorithm>
#include <set>
#include <string>
#include <thread>

#include "runtime/platform/file.h"

namespace gemcut {

#if defined(__x86_64__)

std::string_view HostArchitecture() { return "x86_64"; }

bool HostHasFeature(std::string_view feature) {
#define GEMCUT_FEATURE(name) \
  if (feature == (name)) return __builtin_cpu_supports(name)
  GEMCUT_FEATURE("avx2");
  GEMCUT_FEATURE("fma");
  GEMCUT_FEATURE("f16c");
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

bool HostHasFeature(std::string_view /*feature*/) { return false; }

#endif

int DefaultThreadCount() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return std::max(1U, std::thread::hardware_concurrency());
  std::set<std::string> cores;  // The hardware threads of one core list the same siblings.
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    const auto siblings = ReadFile(Cat("/sys/devices/system/cpu/cpu", cpu, "/topology/thread_siblings_list"), 1 << 16);
    cores.insert(siblings.value_or(Cat(cpu)));
  }
  return std::max<int>(1, cores.size());
}

}  // namespace gemcut
