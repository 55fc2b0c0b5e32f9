// Tells a file's format from its first bytes, and decodes it. Errors continue a sentence that starts with its name.
#pragma once

#include <optional>

#include "runtime/media/image.h"
#include "runtime/media/sound.h"
#include "runtime/platform/status.h"

namespace gemcut {

// Null unless its format has a decoder.
std::optional<schema::Modality> ModalityOfFile(std::string_view file);

absl::StatusOr<Image> DecodeImageFile(std::string_view file);
absl::Status DecodeSoundFile(std::string_view file, SoundBuilder& sound);

}  // namespace gemcut
