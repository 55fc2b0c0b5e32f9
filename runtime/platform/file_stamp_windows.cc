#include "runtime/platform/file_stamp.h"
#include "runtime/platform/win32.h"

namespace gemcut {
namespace {

std::optional<FileStamp> StampFrom(HANDLE file) {
  const auto info = win32::InformationOf(file);
  FILE_BASIC_INFO times = {};
  if (!info || GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times) == 0) return std::nullopt;
  // Windows counts in steps of 100 ns from 1601. FAT keeps no time of change, and reports 0.
  const auto nanoseconds = [](LARGE_INTEGER time) {
    return static_cast<int64_t>((static_cast<uint64_t>(time.QuadPart) - 116'444'736'000'000'000) * 100);
  };
  return FileStamp{uint64_t{info->nFileIndexHigh} << 32 | info->nFileIndexLow,
                   int64_t{info->nFileSizeHigh} << 32 | info->nFileSizeLow, nanoseconds(times.LastWriteTime),
                   nanoseconds(times.ChangeTime.QuadPart != 0 ? times.ChangeTime : times.LastWriteTime),
                   info->nNumberOfLinks == 0};
}

}  // namespace

std::optional<FileStamp> FileStamp::Of(const std::filesystem::path& path) {
  const win32::Handle file = win32::Open(path, FILE_READ_ATTRIBUTES);
  return file ? StampFrom(file.get()) : std::nullopt;
}

std::optional<FileStamp> FileStamp::Of(int descriptor) { return StampFrom(win32::HandleOf(descriptor)); }

}  // namespace gemcut
