#if defined(__APPLE__)

#include <libkern/OSCacheControl.h>
#include <mach-o/dyld.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "runtime/platform/file.h"
#include "runtime/platform/options.h"
#include "runtime/platform/system.h"

namespace gemcut {
namespace {

// 0 if the system has no such number.
int SystemNumber(const std::string& name) {
  int value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name.c_str(), &value, &size, nullptr, 0) == 0 ? value : 0;
}

// "" if the system has no such short text.
std::string SystemText(const std::string& name) {
  std::array<char, 64> text = {};
  size_t size = text.size() - 1;
  return sysctlbyname(name.c_str(), text.data(), &size, nullptr, 0) == 0 ? text.data() : "";
}

}  // namespace

absl::StatusOr<std::filesystem::path> OwnProgram() {
  uint32_t size = 0;
  _NSGetExecutablePath(nullptr, &size);
  std::string path(size, '\0');
  _NSGetExecutablePath(path.data(), &size);
  std::error_code error;
  std::filesystem::path program = std::filesystem::canonical(path.data(), error);
  if (error) return FileError("find", path.data(), error.value());
  return program;
}

// An M5 Pro or Max has two levels of fast cores, named "Super" and "Performance".
int DefaultThreadCount() {
  int fast = 0;
  for (int level = 0; level < SystemNumber("hw.nperflevels"); ++level) {
    const std::string prefix = Cat("hw.perflevel", level);
    if (SystemText(prefix + ".name") != "Efficiency") fast += SystemNumber(prefix + ".physicalcpu");
  }
  return std::max(fast != 0 ? fast : SystemNumber("hw.physicalcpu"), 1);
}

int64_t ProcessId() { return getpid(); }

void ShareHeapArenas() {}

void ReturnFreeMemory() {}

bool HasArmFeature(std::string_view feature) {
  if (feature == "dotprod") return SystemNumber("hw.optional.arm.FEAT_DotProd") != 0;
  return feature == "i8mm" && SystemNumber("hw.optional.arm.FEAT_I8MM") != 0;
}

// Each thread sees such pages as either writable or executable, and at first as executable.
absl::StatusOr<std::byte*> MapCode(size_t bytes, absl::FunctionRef<void(std::byte*)> fill) {
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON | MAP_JIT, -1, 0);
  if (address == MAP_FAILED) {
    return absl::PermissionDeniedError(
        Cat("macOS refused memory for the kernels: ", std::generic_category().message(errno),
            "; sign the app with the entitlement com.apple.security.cs.allow-jit, or use ",
            OptionSetTo(Option::kDevice, "metal")));
  }
  pthread_jit_write_protect_np(0);
  fill(static_cast<std::byte*>(address));
  pthread_jit_write_protect_np(1);
  sys_icache_invalidate(address, bytes);
  return static_cast<std::byte*>(address);
}

}  // namespace gemcut

#endif
