// What the decoders of images share.
#pragma once

#include <csetjmp>
#include <span>

#include "runtime/media/image.h"
#include "runtime/platform/status.h"

namespace gemcut {

// The error continues a sentence that starts with the image's name.
absl::Status CheckImageSize(ImageSize size);

// Blends RGBA pixels over white, leaving RGB in the same buffer.
std::vector<uint8_t> OverWhite(std::vector<uint8_t> rgba);

// Turns and mirrors an image as its EXIF data says. Data that is empty or malformed leaves it as it is.
Image Upright(Image image, std::string_view exif);

// Returns false if `calls` ended by a longjmp to `escape`, which is how libjpeg and libpng report errors. That skips
// destructors, so `calls` must have no variable that needs one.
template <typename Calls>
[[gnu::noinline]] bool RunsToEnd(std::jmp_buf& escape, const Calls& calls) {
  if (setjmp(escape) != 0) return false;
  calls();
  return true;
}

}  // namespace gemcut
