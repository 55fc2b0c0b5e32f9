#include "runtime/platform/cache_file.h"

#include <xxhash.h>

#include "runtime/platform/environment.h"
#include "runtime/platform/shared_files.h"

namespace gemcut {

CacheFile::CacheFile(std::string_view folder, std::string_view key, std::string_view extension) {
  const std::filesystem::path caches = UserCacheFolder();
  const std::string name = Cat(absl::Hex(XXH3_64bits(key.data(), key.size()), absl::kZeroPad16), extension);
  if (!caches.empty()) path_ = caches / "gemcut" / folder / name;
}

absl::StatusOr<std::string> CacheFile::Read() const { return ReadFile(path_, size_t{1} << 20); }

absl::Status CacheFile::Write(std::string_view text) const {
  if (path_.empty()) return absl::FailedPreconditionError("there is no cache folder; set XDG_CACHE_HOME");
  RETURN_IF_ERROR(MakeFolder(path_.parent_path()));
  return WriteFile(path_, AsBytes(text));
}

absl::Status CacheFile::WriteJson(const nlohmann::json& contents) const {
  return Write(contents.dump(1, ' ', true, nlohmann::json::error_handler_t::replace) + "\n");
}

}  // namespace gemcut
