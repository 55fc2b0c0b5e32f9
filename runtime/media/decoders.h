// A decoder for each format. Their errors continue a sentence that starts with the file's name.
#pragma once

#include "runtime/media/image.h"
#include "runtime/media/sound.h"
#include "runtime/platform/status.h"

namespace gemcut {

// These check the size before they allocate. The image is upright, and over white.
absl::StatusOr<Image> DecodeJpeg(std::string_view file);
absl::StatusOr<Image> DecodePng(std::string_view file);
absl::StatusOr<Image> DecodeWebp(std::string_view file);  // An animation gives its first frame.

absl::Status DecodeWav(std::string_view file, SoundBuilder& sound);
absl::Status DecodeFlac(std::string_view file, SoundBuilder& sound);
absl::Status DecodeMp3(std::string_view file, SoundBuilder& sound);
absl::Status DecodeVorbis(std::string_view file, SoundBuilder& sound);
absl::Status DecodeOpus(std::string_view file, SoundBuilder& sound);

inline absl::Status DamagedFile(std::string_view format, std::string_view what) {
  return Invalid("is a damaged ", format, " file (", what, "); copy or export it again");
}

inline absl::Status TruncatedFile(std::string_view format) { return DamagedFile(format, "it ends too soon"); }

}  // namespace gemcut
