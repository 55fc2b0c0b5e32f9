#include "runtime/devices/gpu/pipeline_files.h"

#include <map>

#include "absl/strings/str_format.h"
#include "runtime/artifact/format.h"

namespace gemcut {

namespace fs = std::filesystem;

fs::path PipelineFile(const fs::path& folder, const std::string& driver, Bytes shader_code) {
  return folder / absl::StrFormat("%016x-%016x", Checksum(AsBytes(driver)), Checksum(shader_code));
}

void RemoveOldPipelineFiles(const fs::path& folder) {
  constexpr size_t kMostFiles = 32;
  std::multimap<fs::file_time_type, fs::path> files;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    files.emplace(it->last_write_time(error), it->path());
  }
  for (; files.size() > kMostFiles; files.erase(files.begin())) fs::remove(files.begin()->second, error);
}

}  // namespace gemcut
