#include "runtime/platform/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/platform/options.h"

namespace gemcut {
namespace {

void Advise(Bytes mapped, int advice) {
  const size_t slack = reinterpret_cast<uintptr_t>(mapped.data()) % getpagesize();
  madvise(const_cast<std::byte*>(mapped.data()) - slack, mapped.size() + slack, advice);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Pages>> Pages::Reserve(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) {
    return absl::ResourceExhaustedError(Cat("cannot reserve ", bytes, " bytes of memory; lower ",
                                            OptionName(Option::kContextSize), ", or raise the limit on address space"));
  }
  return std::unique_ptr<Pages>(new Pages(static_cast<std::byte*>(address), bytes));
}

absl::StatusOr<std::unique_ptr<Pages>> Pages::ReserveUncommitted(size_t bytes) { return Reserve(bytes); }

absl::Status Pages::Commit(size_t bytes) {
  GEMCUT_CHECK(bytes <= size_);
  committed_ = std::max(committed_, bytes);
  return absl::OkStatus();
}

Pages::~Pages() { munmap(data_, size_); }

absl::StatusOr<std::unique_ptr<Pages>> Pages::OfCode(size_t bytes, absl::FunctionRef<void(std::byte*)> fill) {
  ASSIGN_OR_RETURN(std::byte * address, MapCode(bytes, fill));
  return std::unique_ptr<Pages>(new Pages(address, bytes));
}

int64_t PhysicalMemory() { return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

void Prefault(Bytes mapped) {
#if defined(MADV_POPULATE_READ)
  Advise(mapped, MADV_POPULATE_READ);
#else
  Advise(mapped, MADV_WILLNEED);
#endif
}

void Unfault(Bytes mapped) { Advise(mapped, MADV_DONTNEED); }

void ExpectScatteredReads(Bytes mapped) { Advise(mapped, MADV_RANDOM); }

}  // namespace gemcut
