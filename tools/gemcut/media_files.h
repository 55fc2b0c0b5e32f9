// Reads the files of --image and --audio.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/media/medium.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

inline Modality ModalityOf(const MediaFile& file) { return file.is_audio ? Modality::Audio : Modality::Image; }

absl::StatusOr<std::shared_ptr<const Medium>> ReadMedium(const MediaFile& file);

// Refuses more than a prompt may have before it reads any.
absl::StatusOr<std::vector<std::shared_ptr<const Medium>>> ReadMedia(std::span<const MediaFile> files);

}  // namespace gemcut::cli
