#include "tools/gemcut/media_files.h"

#include "runtime/platform/file.h"
#include "runtime/towers/media_prompts.h"

namespace gemcut::cli {

absl::StatusOr<std::shared_ptr<const Medium>> ReadMedium(const MediaFile& file) {
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(file.path, kMostMediumBytes));
  return Medium::FromFile(ModalityOf(file), std::move(bytes), file.path);
}

absl::StatusOr<std::vector<std::shared_ptr<const Medium>>> ReadMedia(std::span<const MediaFile> files) {
  RETURN_IF_ERROR(CheckMediaCount(std::ssize(files)));
  std::vector<std::shared_ptr<const Medium>> media;
  for (const MediaFile& file : files) {
    ASSIGN_OR_RETURN(media.emplace_back(), ReadMedium(file));
  }
  return media;
}

}  // namespace gemcut::cli
