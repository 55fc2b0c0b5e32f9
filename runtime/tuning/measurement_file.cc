#include "runtime/tuning/measurement_file.h"

#include "absl/strings/str_format.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/shared_files.h"

namespace gemcut {

MeasurementFile::MeasurementFile(std::string_view folder, std::string_view subject) {
  const std::filesystem::path caches = UserCacheFolder();
  if (!caches.empty()) path_ = caches / "gemcut" / folder / absl::StrFormat("%016x.json", Checksum(AsBytes(subject)));
}

std::string MeasurementFile::Text() const { return ReadFile(path_, size_t{1} << 20).value_or(""); }

absl::Status MeasurementFile::Write(const nlohmann::json& contents) const {
  if (path_.empty()) return absl::FailedPreconditionError("there is no cache folder; set XDG_CACHE_HOME");
  RETURN_IF_ERROR(MakeFolder(path_.parent_path()));
  return WriteFile(path_, AsBytes(contents.dump(1, ' ', true, nlohmann::json::error_handler_t::replace) + "\n"));
}

}  // namespace gemcut
