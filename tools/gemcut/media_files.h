// Reads the files of --image and --audio.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/media/medium.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

inline Modality ModalityOf(const MediaFile& file) { return file.is_audio ? Modality::Audio : Modality::Image; }

inline bool IsPiped(const MediaFile& file) { return file.path == "-" || file.path == "/dev/stdin"; }

// "image" or "audio", if `path` is a regular file in such a format. It is for errors that name the right flag.
std::optional<std::string> MediaFlagFor(const std::filesystem::path& path);

absl::StatusOr<std::shared_ptr<const Medium>> ReadMedium(const MediaFile& file);

// Refuses more than a prompt may have before it reads any.
absl::StatusOr<std::vector<std::shared_ptr<const Medium>>> ReadMedia(std::span<const MediaFile> files);

}  // namespace gemcut::cli
