#include "runtime/media/formats.h"

#include "runtime/media/bytes.h"
#include "runtime/media/decoders.h"
#include "runtime/media/limits.h"

namespace gemcut {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace): signatures hold zeros.

enum class Content { kImage, kSound, kOther };

struct FileFormat {
  std::string_view signature;  // What it starts with. A ? stands for any byte.
  std::string_view description;
  Content content;
  absl::StatusOr<Image> (*decode_image)(std::string_view) = nullptr;
  absl::Status (*decode_sound)(std::string_view, SoundBuilder&) = nullptr;
};

constexpr FileFormat kMp3Format = {"", "MP3 audio", Content::kSound, nullptr, DecodeMp3};
constexpr FileFormat kAacFormat = {"", "AAC audio", Content::kSound};
constexpr FileFormat kUnknownFormat = {"", "in no format that gemcut knows", Content::kOther};

// The first match counts. Those without a decoder are here so that an error can name them.
constexpr FileFormat kFileFormats[] = {
    {"\xFF\xD8\xFF", "a JPEG image", Content::kImage, DecodeJpeg},
    {"\x89PNG", "a PNG image", Content::kImage, DecodePng},
    {"RIFF????WEBP", "a WebP image", Content::kImage, DecodeWebp},
    {"RIFF????WAVE", "WAV audio", Content::kSound, nullptr, DecodeWav},
    {"RF64????WAVE", "WAV audio", Content::kSound, nullptr, DecodeWav},
    {"fLaC", "FLAC audio", Content::kSound, nullptr, DecodeFlac},
    {"OggS????????????????????????\1vorbis", "Ogg Vorbis audio", Content::kSound, nullptr, DecodeVorbis},
    {"OggS????????????????????????OpusHead", "Ogg Opus audio", Content::kSound, nullptr, DecodeOpus},
    {"OggS", "an Ogg file of neither Vorbis nor Opus", Content::kOther},
    {"GIF8", "a GIF image", Content::kImage},
    {"BM????\0\0\0\0"sv, "a BMP image", Content::kImage},
    {"II*\0"sv, "a TIFF or camera raw image", Content::kImage},
    {"MM\0*"sv, "a TIFF or camera raw image", Content::kImage},
    {"\xFF\x0A", "a JPEG XL image", Content::kImage},
    {"????JXL ", "a JPEG XL image", Content::kImage},
    {"<svg", "an SVG drawing", Content::kImage},
    {"????ftypavi", "an AVIF image", Content::kImage},
    {"????ftyphe", "a HEIC image", Content::kImage},
    {"????ftypmif1", "a HEIF image", Content::kImage},
    {"????ftypM4A", "M4A audio", Content::kSound},
    {"????ftyp", "an MP4 or QuickTime file", Content::kOther},
    {"\x1A\x45\xDF\xA3", "a WebM or Matroska file", Content::kOther},
    {"FORM????AIF", "AIFF audio", Content::kSound},
    {"caff", "CAF audio", Content::kSound},
    {"#!AMR", "AMR audio", Content::kSound},
    {"\x30\x26\xB2\x75", "a Windows Media file", Content::kOther},
    {"%PDF", "a PDF document", Content::kOther},
    {"<?xml", "XML or SVG text", Content::kOther},
    {"<!DOCTYPE", "a web page", Content::kOther},
    {"<!doctype", "a web page", Content::kOther},
    {"<html", "a web page", Content::kOther},
};

// An ID3v2 tag's header has 10 bytes, and ends with the size of the rest, in 7 bits a byte. A flag adds a footer.
std::string_view WithoutId3Tags(std::string_view file) {
  while (file.starts_with("ID3") && file.size() >= 10) {
    uint64_t size = 0;
    for (const char byte : file.substr(6, 4)) size = size << 7 | (byte & 0x7F);
    file = BytesAt(file, size + ((file[5] & 0x10) != 0 ? 20 : 10));
  }
  return file;
}

const FileFormat& FormatOfFile(std::string_view file) {
  const std::string_view body = WithoutId3Tags(file);
  const bool is_tagged = body.size() < file.size();
  for (const FileFormat& format : kFileFormats) {
    const auto matches = [](char wanted, char byte) { return wanted == '?' || wanted == byte; };
    if (is_tagged && format.content == Content::kImage) continue;
    if (std::ranges::equal(format.signature, body.substr(0, format.signature.size()), matches)) return format;
  }
  // A frame of MPEG audio starts with 11 ones, a version and a layer. Layer I would match text in UTF-16.
  const uint64_t start = BigEndian(BytesAt(body, body.find_first_not_of('\0'), 2));
  if ((start & 0xFFF6) == 0xFFF0) return kAacFormat;
  return is_tagged || (start & 0xFFE6) == 0xFFE2 || (start & 0xFFE6) == 0xFFE4 ? kMp3Format : kUnknownFormat;
}

absl::StatusOr<const FileFormat*> FindDecoder(std::string_view file, Content wanted) {
  const bool wants_image = wanted == Content::kImage;
  const char* formats = wants_image ? "JPEG, PNG or WebP" : "WAV, FLAC, MP3 or Ogg (Vorbis or Opus)";
  if (file.empty()) return Invalid("is empty; give a ", formats, " file");
  if (std::ssize(file) > kMostMediumBytes) {
    return Invalid("is larger than the limit of ", kMostMediumBytes >> 20, " MiB; ",
                   wants_image ? "scale it down, or save it as JPEG" : "shorten it, or save it as FLAC or MP3");
  }
  const FileFormat& format = FormatOfFile(file);
  if (&format == &kUnknownFormat) return Invalid("is ", format.description, "; give a ", formats, " file");
  if (format.content != wanted && format.content != Content::kOther) {
    return Invalid("is ", format.description,
                   wants_image ? ", not an image; give it as audio" : ", not audio; give it as an image");
  }
  if (format.decode_image == nullptr && format.decode_sound == nullptr)
    return Invalid("is ", format.description, ", which gemcut does not read; convert it to ", formats);
  return &format;
}

}  // namespace

std::optional<schema::Modality> ModalityOfFile(std::string_view file) {
  const FileFormat& format = FormatOfFile(file);
  if (format.decode_image != nullptr) return schema::Modality::Image;
  if (format.decode_sound != nullptr) return schema::Modality::Audio;
  return std::nullopt;
}

absl::StatusOr<Image> DecodeImageFile(std::string_view file) {
  ASSIGN_OR_RETURN(const FileFormat* format, FindDecoder(file, Content::kImage));
  return format->decode_image(file);
}

absl::Status DecodeSoundFile(std::string_view file, SoundBuilder& sound) {
  ASSIGN_OR_RETURN(const FileFormat* format, FindDecoder(file, Content::kSound));
  return format->decode_sound(WithoutId3Tags(file), sound);
}

}  // namespace gemcut
