#include "tools/gemcut/media_files.h"

#include "runtime/media/formats.h"
#include "runtime/platform/file.h"
#include "runtime/platform/terminal.h"
#include "runtime/towers/media_prompts.h"
#include "tools/gemcut/console.h"

namespace gemcut::cli {

std::optional<std::string> MediaFlagFor(const std::filesystem::path& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  const absl::StatusOr<std::unique_ptr<MappedFile>> file = MappedFile::Open(path);
  const std::optional<Modality> modality = file.ok() ? ModalityOfFile(AsText((*file)->bytes())) : std::nullopt;
  if (!modality) return std::nullopt;
  return *modality == Modality::Image ? "image" : "audio";
}

absl::StatusOr<std::shared_ptr<const Medium>> ReadMedium(const MediaFile& file) {
  const bool piped = IsPiped(file);
  if (piped && IsTerminal(stdin)) return UsageError("nothing is piped to ", file.path, "; pipe a file, or name one");
  ASSIGN_OR_RETURN(std::string bytes,
                   piped ? ReadStandardInput(kMostMediumBytes) : ReadFile(file.path, kMostMediumBytes));
  return Medium::FromFile(ModalityOf(file), std::move(bytes), piped ? "the piped input" : file.path);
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
