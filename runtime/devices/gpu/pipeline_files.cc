#include "runtime/devices/gpu/pipeline_files.h"

#include "absl/strings/str_format.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/shared_files.h"

namespace gemcut {

namespace fs = std::filesystem;

fs::path PipelineFile(const fs::path& folder, const std::string& driver, Bytes shader_code) {
  return folder / absl::StrFormat("%016x-%016x", Checksum(AsBytes(driver)), Checksum(shader_code));
}

void RemoveOldPipelineFiles(const fs::path& folder) { KeepNewestFiles(folder, 32); }

}  // namespace gemcut
