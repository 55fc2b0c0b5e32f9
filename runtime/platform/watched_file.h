// A mapped file that stays in use for long, during which another program may write over it.
#pragma once

#include "runtime/platform/file.h"
#include "runtime/platform/file_stamp.h"

namespace gemcut {

struct GuardedRange;

// Reading a part that the file has lost gives zeros, where a MappedFile would raise SIGBUS. For that, the first one
// installs a handler, which passes every other SIGBUS on to the one before it. Windows refuses the writer instead.
class WatchedFile {
 public:
  static absl::StatusOr<std::unique_ptr<WatchedFile>> Open(const std::filesystem::path& path);
  WatchedFile(const WatchedFile&) = delete;
  WatchedFile& operator=(const WatchedFile&) = delete;
  ~WatchedFile();

  Bytes bytes() const { return file_->bytes(); }

  // Describes the file that was opened, whatever is now at its path. Once a read has failed, it returns nothing.
  std::optional<FileStamp> Stamp() const;

 private:
  explicit WatchedFile(int descriptor) : descriptor_(descriptor) {}
  int descriptor_;
  std::unique_ptr<MappedFile> file_;
  [[maybe_unused]] GuardedRange* range_ = nullptr;
};

}  // namespace gemcut
