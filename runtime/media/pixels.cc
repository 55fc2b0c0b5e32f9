#include "runtime/media/pixels.h"

#include "runtime/media/bytes.h"
#include "runtime/media/limits.h"

namespace gemcut {
namespace {

// EXIF data is a TIFF file: a byte order, 42, and the offset of a directory, which is a count and entries of 12 bytes.
// Each is a tag, a type, a count and a value.
uint64_t ExifOrientation(std::string_view exif) {
  constexpr uint64_t kOrientationTag = 0x0112, kLongType = 4;
  if (exif.starts_with("Exif")) exif = BytesAt(exif, 6);
  if (!exif.starts_with("II") && !exif.starts_with("MM")) return 1;
  const auto number = [&](uint64_t offset, int bytes) {
    return (exif[0] == 'I' ? LittleEndian : BigEndian)(BytesAt(exif, offset, bytes));
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t i = 0; i < number(directory, 2); ++i) {
    const uint64_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) == kOrientationTag) return number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
  }
  return 1;
}

}  // namespace

absl::Status CheckImageSize(ImageSize size) {
  const std::string has = Cat("has ", size.width, " x ", size.height, " pixels");
  if (size.width < 1 || size.height < 1) return Invalid(has, "; give an image with at least one");
  if (size.width > kLongestSide || size.height > kLongestSide)
    return Invalid(has, ", past the limit of ", kLongestSide, " on a side; scale it down or crop it");
  if (size.width * size.height > kMostPixels)
    return Invalid(has, ", past the limit of ", kMostPixels, " in all; scale it down or crop it");
  return absl::OkStatus();
}

std::vector<uint8_t> OverWhite(std::vector<uint8_t> rgba) {
  const size_t pixels = rgba.size() / 4;
  uint8_t* values = rgba.data();
  for (size_t i = 0; i < pixels; ++i) {
    const uint32_t alpha = values[4 * i + 3];
    for (size_t c = 0; c < 3; ++c) values[3 * i + c] = (values[4 * i + c] * alpha + 255 * (255 - alpha) + 127) / 255;
  }
  rgba.resize(3 * pixels);
  return rgba;
}

Image Upright(Image image, std::string_view exif) {
  const uint64_t orientation = ExifOrientation(exif);
  if (orientation < 2 || orientation > 8) return image;
  const auto [width, height] = image.size;
  const bool reverses_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool reverses_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;

  // Where the upright image starts in the stored one, and the steps along its two axes, in pixels.
  const int64_t origin = (reverses_x ? width - 1 : 0) + (reverses_y ? (height - 1) * width : 0);
  int64_t right = reverses_x ? -1 : 1, down = reverses_y ? -width : width;
  Image upright = {image.size, std::vector<uint8_t>(image.rgb.size())};
  if (orientation >= 5) {
    std::swap(right, down);
    upright.size = {height, width};
  }
  uint8_t* out = upright.rgb.data();
  for (int64_t y = 0; y < upright.size.height; ++y) {
    for (int64_t x = 0; x < upright.size.width; ++x)
      out = std::copy_n(&image.rgb[3 * (origin + y * down + x * right)], 3, out);
  }
  return upright;
}

}  // namespace gemcut
