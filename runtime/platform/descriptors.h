// The calls on open files that differ between systems. On failure each sets errno.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "runtime/platform/file.h"

namespace gemcut {

enum class OpenFor {
  kReading,
  kMapping,   // Does not wait for a named pipe's writer.
  kWatching,  // The same, and where the system can, keeps others from writing to the file.
  kUpdating,  // Makes the file if it is missing, and follows no link.
};

// Gives a descriptor of the C library, which no child inherits, or -1.
int OpenDescriptor(const std::filesystem::path& path, OpenFor purpose);

// Nothing for a folder, a pipe or a device.
std::optional<int64_t> RegularFileSize(int descriptor);

// Maps the first bytes of a file read-only, or gives null.
const std::byte* MapDescriptor(int descriptor, size_t bytes);
void UnmapFile(Bytes mapped);

// As pwrite(2).
int64_t WriteSomeAt(int descriptor, Bytes bytes, int64_t offset);

// Takes an exclusive lock until the file is closed. If another holds it, errno is EWOULDBLOCK.
bool TryLockFile(int descriptor);

// Flushes a file to disk, and renames it, replacing what has that name.
bool FlushAndRename(int descriptor, const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace gemcut
