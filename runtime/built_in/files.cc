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

absl::StatusOr<std::string_view> Files::Read(std::string_view name) {
  RETURN_IF_ERROR(CheckPresent());
  const auto file = std::ranges::find(kBundle.files, name, &File::name);
  if (file == kBundle.files.end()) return absl::NotFoundError(Cat("this gemcut has no ", name, "; update it"));
  if (unpacked_.empty()) {
    std::string all(kBundle.files.back().offset + kBundle.files.back().size, '\0');
    const size_t size = ZSTD_decompress(all.data(), all.size(), kBundle.compressed.data(), kBundle.compressed.size());
    if (size != all.size()) return absl::UnavailableError(Cat("cannot unpack ", name, ": ", ZSTD_getErrorName(size)));
    unpacked_ = std::move(all);
  }
  return std::string_view(unpacked_).substr(file->offset, file->size);
}

// The artifact's mapping outlives its file.
absl::StatusOr<std::shared_ptr<const Artifact>> Files::Open(std::string_view name) {
  ASSIGN_OR_RETURN(const std::string_view bytes, Read(name));
  ASSIGN_OR_RETURN(const auto folder, TemporaryFolder::Create());
  const std::filesystem::path path = *folder / Cat(name, ".gemcut").c_str();
  RETURN_IF_ERROR(WriteFile(path, AsBytes(bytes)));
  return Artifact::Open(path);
}

absl::StatusOr<std::shared_ptr<const Artifact>> OpenProbes(std::string_view cpu) {
  return Files().Open(Cat(kProbes, cpu.empty() ? "" : "-", cpu));
}

}  // namespace gemcut::built_in
