#include "runtime/platform/watched_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "runtime/platform/descriptors.h"

namespace gemcut {

// The signal handler walks a list of these with no lock, so they are reused and never freed.
struct GuardedRange {
  std::atomic<bool> is_taken = true, has_failed = false;
  std::atomic<const std::byte*> begin = nullptr;
  std::atomic<size_t> size = 0;
  GuardedRange* next = nullptr;
};

namespace {

std::atomic<GuardedRange*> guarded_ranges = nullptr;
struct sigaction earlier_bus_action;

bool ReplaceWithZeros(const void* address) {
  for (GuardedRange* range = guarded_ranges; range != nullptr; range = range->next) {
    const size_t size = range->size;
    auto* begin = const_cast<std::byte*>(range->begin.load());
    if (reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(begin) >= size) continue;
    range->has_failed = true;
    return mmap(begin, size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
  }
  return false;
}

void OnBusError(int signal, siginfo_t* info, void* context) {
  if (ReplaceWithZeros(info->si_addr)) return;
  if ((earlier_bus_action.sa_flags & SA_SIGINFO) != 0) return earlier_bus_action.sa_sigaction(signal, info, context);
  sigaction(SIGBUS, &earlier_bus_action, nullptr);
  raise(SIGBUS);
}

// Goes when the library is unloaded, unless another handler has since taken its place.
struct BusErrorHandler {
  BusErrorHandler() {
    struct sigaction action = {};
    action.sa_sigaction = OnBusError;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;  // Go demands the second of every handler.
    sigaction(SIGBUS, &action, &earlier_bus_action);
  }
  ~BusErrorHandler() {
    struct sigaction current = {};
    sigaction(SIGBUS, nullptr, &current);
    if (current.sa_sigaction == OnBusError) sigaction(SIGBUS, &earlier_bus_action, nullptr);
  }
};

GuardedRange* TakeRange() {
  static const BusErrorHandler handler;
  for (GuardedRange* range = guarded_ranges; range != nullptr; range = range->next) {
    if (!range->is_taken.exchange(true)) return range;
  }
  auto* range = new GuardedRange{.next = guarded_ranges};
  while (!guarded_ranges.compare_exchange_weak(range->next, range)) continue;
  return range;
}

}  // namespace

absl::StatusOr<std::unique_ptr<WatchedFile>> WatchedFile::Open(const std::filesystem::path& path) {
  const int descriptor = OpenDescriptor(path, OpenFor::kWatching);
  if (descriptor < 0) return FileError("open", path, errno);
  std::unique_ptr<WatchedFile> file(new WatchedFile(descriptor));
  ASSIGN_OR_RETURN(file->file_, MappedFile::Map(descriptor, path));
  file->range_ = TakeRange();
  file->range_->has_failed = false;
  file->range_->begin = file->bytes().data();
  file->range_->size = file->bytes().size();
  return file;
}

WatchedFile::~WatchedFile() {
  close(descriptor_);
  if (range_ == nullptr) return;
  range_->size = 0;
  range_->is_taken = false;
}

std::optional<FileStamp> WatchedFile::Stamp() const {
  return range_->has_failed ? std::nullopt : FileStamp::Of(descriptor_);
}

}  // namespace gemcut
