#include "runtime/built_in/files.h"

#include <zstd.h>

#include "runtime/built_in/bundle.h"
#include "runtime/platform/temporary_folder.h"

namespace gemcut::built_in {

absl::Status CheckPresent() {
  if (!kBundle.files.empty()) return absl::OkStatus();
  return absl::UnimplementedError(
      "this gemcut was built without its compiler, so it has no self-test or probes; build it with GEMCUT_COMPILER=ON");
}

absl::StatusOr<Files> Files::Unpack() {
  RETURN_IF_ERROR(CheckPresent());
  Files files;
  std::string& all = files.bytes_;
  all.resize(kBundle.files.back().offset + kBundle.files.back().size);
  const size_t size = ZSTD_decompress(all.data(), all.size(), kBundle.compressed.data(), kBundle.compressed.size());
  if (size == all.size()) return files;
  return absl::UnavailableError(Cat("cannot unpack the built-in files: ", ZSTD_getErrorName(size)));
}

absl::StatusOr<std::string_view> Files::Read(std::string_view name) const {
  const auto file = std::ranges::find(kBundle.files, name, &File::name);
  if (file == kBundle.files.end()) return absl::NotFoundError(Cat("this gemcut has no ", name, "; update it"));
  return std::string_view(bytes_).substr(file->offset, file->size);
}

// The artifact's mapping outlives its file.
absl::StatusOr<std::shared_ptr<const Artifact>> Files::Open(std::string_view name) const {
  ASSIGN_OR_RETURN(const std::string_view bytes, Read(name));
  ASSIGN_OR_RETURN(const auto folder, TemporaryFolder::Create());
  const std::filesystem::path path = *folder / Cat(name, ".gemcut").c_str();
  RETURN_IF_ERROR(WriteFile(path, AsBytes(bytes)));
  return Artifact::Open(path);
}

absl::StatusOr<std::shared_ptr<const Artifact>> OpenProbes(std::string_view cpu) {
  ASSIGN_OR_RETURN(const Files files, Files::Unpack());
  return files.Open(Cat(kProbes, cpu.empty() ? "" : "-", cpu));
}

}  // namespace gemcut::built_in
