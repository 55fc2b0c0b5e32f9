#if defined(__linux__)

#include <malloc.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "runtime/platform/file.h"
#include "runtime/platform/resources.h"
#include "runtime/platform/system.h"

namespace gemcut {

absl::StatusOr<std::filesystem::path> OwnProgram() {
  constexpr const char* kLink = "/proc/self/exe";
  std::error_code error;
  std::filesystem::path program = std::filesystem::read_symlink(kLink, error);
  if (error) return FileError("read", kLink, error.value());
  return program;
}

int DefaultThreadCount() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return std::max(1U, std::thread::hardware_concurrency());
  std::vector<int> allowed;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) allowed.push_back(cpu);
  }
  return CountUsableCores(allowed, "/");
}

int64_t ProcessId() { return getpid(); }

void ShareHeapArenas() { mallopt(M_ARENA_MAX, 1); }

void ReturnFreeMemory() { malloc_trim(0); }

#if defined(__aarch64__)
bool HasArmFeature(std::string_view feature) {
  if (feature == "dotprod") return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  return feature == "i8mm" && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
}
#endif

absl::StatusOr<std::byte*> MapCode(size_t bytes, absl::FunctionRef<void(std::byte*)> fill) {
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) return absl::ResourceExhaustedError("there is no memory for the kernels; free some");
  fill(static_cast<std::byte*>(address));
  if (mprotect(address, bytes, PROT_READ | PROT_EXEC) != 0) {
    const std::string cause = std::generic_category().message(errno);
    munmap(address, bytes);
    return absl::PermissionDeniedError(Cat("cannot make the kernels executable: ", cause,
                                           "; allow this program executable memory in the system's security policy"));
  }
  __builtin___clear_cache(static_cast<char*>(address), static_cast<char*>(address) + bytes);
  return static_cast<std::byte*>(address);
}

}  // namespace gemcut

#endif
