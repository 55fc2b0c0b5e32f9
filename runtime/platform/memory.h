// Memory straight from the system.
#pragma once

#include <cstddef>
#include <memory>

#include "runtime/platform/file.h"
#include "runtime/platform/system.h"

namespace gemcut {

// Zeroed pages that cost nothing until they are touched.
class Pages {
 public:
  static absl::StatusOr<std::unique_ptr<Pages>> Reserve(size_t bytes);
  // For a range that may never be filled. Windows counts all that can be touched against its memory, so only the first
  // `bytes` of these may be, after Commit(bytes).
  static absl::StatusOr<std::unique_ptr<Pages>> ReserveUncommitted(size_t bytes);
  // Read-only code, which `fill` writes.
  static absl::StatusOr<std::unique_ptr<Pages>> OfCode(size_t bytes, absl::FunctionRef<void(std::byte*)> fill);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  absl::Status Commit(size_t bytes);

 private:
  Pages(std::byte* data, size_t size) : data_(data), size_(size) {}
  std::byte* data_;
  size_t size_;
  size_t committed_ = 0;
};

// The bytes of memory in the whole machine.
int64_t PhysicalMemory();

// Maps part of a MappedFile now, which is cheaper than a fault for every few pages later. Only a hint.
void Prefault(Bytes mapped);

// Unmaps part of a MappedFile until it is next read, so that it no longer counts as this process's. Only a hint.
void Unfault(Bytes mapped);

// Keeps a read in this part of a MappedFile from fetching its neighbours from the disk too. Only a hint.
void ExpectScatteredReads(Bytes mapped);

}  // namespace gemcut
