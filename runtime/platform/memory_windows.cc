#include <algorithm>

#include "runtime/platform/memory.h"
#include "runtime/platform/options.h"
#include "runtime/platform/sizes.h"
#include "runtime/platform/win32.h"

namespace gemcut {

absl::StatusOr<std::unique_ptr<Pages>> Pages::ReserveUncommitted(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  void* address = VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_READWRITE);
  if (address == nullptr) {
    return absl::ResourceExhaustedError(
        Cat("cannot reserve ", bytes, " bytes of memory; lower ", OptionName(Option::kContextSize)));
  }
  return std::unique_ptr<Pages>(new Pages(static_cast<std::byte*>(address), bytes));
}

absl::StatusOr<std::unique_ptr<Pages>> Pages::Reserve(size_t bytes) {
  ASSIGN_OR_RETURN(std::unique_ptr<Pages> pages, ReserveUncommitted(bytes));
  RETURN_IF_ERROR(pages->Commit(pages->size()));
  return pages;
}

absl::Status Pages::Commit(size_t bytes) {
  GEMCUT_CHECK(bytes <= size_);
  if (bytes <= committed_) return absl::OkStatus();
  if (VirtualAlloc(data_ + committed_, bytes - committed_, MEM_COMMIT, PAGE_READWRITE) == nullptr) {
    return absl::ResourceExhaustedError(Cat("Windows refused another ", FormatBytes(bytes - committed_),
                                            " of memory; close other programs, lower ",
                                            OptionName(Option::kContextSize), ", or enlarge the paging file"));
  }
  committed_ = bytes;
  return absl::OkStatus();
}

Pages::~Pages() { VirtualFree(data_, 0, MEM_RELEASE); }

absl::StatusOr<std::unique_ptr<Pages>> Pages::OfCode(size_t bytes, absl::FunctionRef<void(std::byte*)> fill) {
  ASSIGN_OR_RETURN(std::unique_ptr<Pages> pages, Reserve(bytes));
  fill(pages->data());
  if (DWORD before = 0; VirtualProtect(pages->data(), pages->size(), PAGE_EXECUTE_READ, &before) == 0) {
    return absl::PermissionDeniedError(
        "cannot make the kernels executable; in Windows's exploit protection, turn off the arbitrary code guard for "
        "this program");
  }
  FlushInstructionCache(GetCurrentProcess(), pages->data(), pages->size());
  return pages;
}

int64_t PhysicalMemory() {
  MEMORYSTATUSEX status = {.dwLength = sizeof status};
  GlobalMemoryStatusEx(&status);
  return static_cast<int64_t>(status.ullTotalPhys);
}

void Prefault(Bytes mapped) {
  WIN32_MEMORY_RANGE_ENTRY range = {const_cast<std::byte*>(mapped.data()), mapped.size()};
  PrefetchVirtualMemory(GetCurrentProcess(), 1, &range, 0);
}

// Unlocking pages that are not locked takes them out of the working set.
void Unfault(Bytes mapped) { VirtualUnlock(const_cast<std::byte*>(mapped.data()), mapped.size()); }

// Windows takes this hint only for a whole file.
void ExpectScatteredReads(Bytes /*mapped*/) {}

}  // namespace gemcut
