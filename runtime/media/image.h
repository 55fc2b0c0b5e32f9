// Images as 8-bit RGB, and resizing them.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/artifact/manifest_generated.h"

namespace gemcut {

struct ImageSize {
  int64_t width = 0, height = 0;

  bool operator==(const ImageSize&) const = default;
};

struct Image {
  ImageSize size;
  std::vector<uint8_t> rgb;  // [height][width][3].
};

// Resizes with antialiasing, horizontally and then vertically, rounding after each pass.
Image Resize(const Image& image, ImageSize size, schema::Filter filter);

}  // namespace gemcut
