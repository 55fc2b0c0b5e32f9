#include "tests/runtime/media/media_fixtures.h"

namespace gemcut {
namespace {

using std::string_literals::operator""s;
using testing::HasSubstr;

// A chunk's length, its contents, and PNG's CRC-32 of them.
std::string PngChunk(const std::string& kind, const std::string& contents) {
  const auto big_endian = [](uint32_t value) {
    std::string bytes;
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(value >> shift);
    return bytes;
  };
  uint32_t crc = ~0U;
  for (const uint8_t byte : kind + contents) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xEDB88320;
  }
  return big_endian(contents.size()) + kind + contents + big_endian(~crc);
}

// A PNG file of one grey pixel, whose zlib stream is given.
std::string OnePixelPng(char bits, const std::string& stream) {
  return "\x89PNG\r\n\x1A\n" + PngChunk("IHDR", "\0\0\0\1\0\0\0\1"s + bits + "\0\0\0\0"s) + PngChunk("IDAT", stream) +
         PngChunk("IEND", "");
}

TEST(ImageFiles, GivePillowsPixels) {
  const std::vector<std::string> names = FileNames(Modality::Image);
  EXPECT_GE(names.size(), 34U);
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    const auto medium = Must(ImageFrom(ImageBytes(name)));
    const Image image = Must(medium->Pixels());
    EXPECT_THAT(Expected<int32_t>(name + " size"), testing::ElementsAre(image.size.width, image.size.height));
    EXPECT_EQ(medium->size(), image.size);
    EXPECT_EQ(image.rgb, Expected<uint8_t>(name));
  }
}

// Pillow clips these to white.
TEST(ImageFiles, SixteenBitsOfGreyKeepTheirUpperEight) {
  const std::string stream = "\x78\x01\x01\x03\x00\xFC\xFF\x00\x5A\xC3\x01\x7A\x01\x1E"s;  // Stores 00 5A C3.
  EXPECT_THAT(Must(Must(ImageFrom(OnePixelPng(16, stream)))->Pixels()).rgb, testing::ElementsAre(0x5A, 0x5A, 0x5A));
}

TEST(ImageFiles, OneThatIsCutShortIsRefused) {
  for (const char* name : {"baseline.jpg", "progressive.jpg", "rgb.png", "interlaced.png", "lossy.webp", "exif.webp"}) {
    const std::string bytes = ImageBytes(name);
    for (size_t size = 12; size + 2 < bytes.size(); ++size)
      ASSERT_THAT(ErrorOf(ImageFrom(bytes.substr(0, size))), HasSubstr("it ends too soon")) << name << " " << size;
  }
}

TEST(ImageFiles, DamageIsRefused) {
  const std::string jpeg = ImageBytes("baseline.jpg"), png = ImageBytes("rgb.png"), webp = ImageBytes("lossy.webp");
  EXPECT_THAT(ErrorOf(ImageFrom(jpeg.substr(0, jpeg.size() - 60) + "\xFF\xD9")), HasSubstr("is a damaged JPEG file"));
  EXPECT_THAT(ErrorOf(ImageFrom(Patched(png, png.size() - 16, "crc!"))), HasSubstr("damaged PNG file (IDAT: CRC"));
  EXPECT_THAT(ErrorOf(ImageFrom(Patched(webp, 20, "damage"))), HasSubstr("is a damaged WebP file"));
  EXPECT_THAT(ErrorOf(ImageFrom(Patched(jpeg, jpeg.find("\xFF\xC0") + 1, "\xC5"))), HasSubstr("; convert it to PNG"));
}

TEST(ImageFiles, MalformedExifLeavesTheImageAsItIsStored) {
  const std::string turned = ImageBytes("exif-6.jpg");
  const auto medium = Must(ImageFrom(Patched(turned, turned.find("Exif") + 10, "\xF0\xFF\xFF\xFF")));
  EXPECT_EQ(Must(medium->Pixels()).rgb, Expected<uint8_t>("exif-1.jpg"));
}

// These files lack the pixels, so decoding them would give another error.
TEST(ImageFiles, TheHeaderShowsThatOneIsTooLarge) {
  const std::string jpeg = ImageBytes("baseline.jpg"), png = ImageBytes("rgb.png"), webp = ImageBytes("animated.webp");
  const auto too_many = HasSubstr("it has 8224 x 8224 pixels, past the limit of 67108864 in all; scale it down");
  EXPECT_THAT(ErrorOf(ImageFrom(Patched(jpeg, jpeg.find("\xFF\xC0") + 5, "\x20\x20\x20\x20"))), too_many);
  EXPECT_THAT(ErrorOf(ImageFrom(Patched(png, 16, "\0\0\x20\x20\0\0\x20\x20"s))), too_many);
  EXPECT_THAT(ErrorOf(ImageFrom(Patched(webp, 24, "\x1F\x20\0\x1F\x20\0"s))), too_many);
  EXPECT_THAT(ErrorOf(ImageFrom(Patched(png, 16, "\0\1\0\0"s))), HasSubstr("past the limit of 65535 on a side"));
  EXPECT_THAT(ErrorOf(ImageFrom(Patched(png, 16, "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF"))), HasSubstr("on a side"));
  EXPECT_THAT(ErrorOf(ImageFrom(Patched(png, 16, "\0\0\0\0"s))), HasSubstr("has 0 x 13 pixels"));
}

TEST(ImageFiles, WorkThatMakesNoPixelsIsLimited) {
  std::string jpeg = ImageBytes("progressive.jpg");
  const size_t first = jpeg.find("\xFF\xDA");
  const std::string scan = jpeg.substr(first, jpeg.find("\xFF\xC4", first) - first);
  for (int i = 0; i < 100; ++i) jpeg.insert(first, scan);
  EXPECT_THAT(ErrorOf(ImageFrom(jpeg)), HasSubstr("the limit of 100 scans"));

  std::string stream = "\x78\x01";
  for (int i = 0; i < 3; ++i) stream += "\0\xFF\xFF\0\0"s + std::string(0xFFFF, 0);
  EXPECT_THAT(ErrorOf(ImageFrom(OnePixelPng(8, stream))), HasSubstr("it has more data than pixels"));
}

}  // namespace
}  // namespace gemcut
