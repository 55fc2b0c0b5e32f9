// What the file system says of a file, which changes whenever its contents may have.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace gemcut {

struct FileStamp {
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified = 0;  // mtime, in nanoseconds. `cp -p` and its like set it back.
  int64_t changed = 0;   // ctime, which nothing sets back, but which a rename or a new mode moves too.
  bool is_unlinked = false;

  // Follows links. Returns nothing if there is no such file.
  static std::optional<FileStamp> Of(const std::filesystem::path& path);
  static std::optional<FileStamp> Of(int descriptor);

  std::string Text() const;

  // The file system's clock ticks only every few milliseconds. After this, any further write changes the stamp.
  void AwaitNextTick() const;

  bool operator==(const FileStamp&) const = default;
};

}  // namespace gemcut
