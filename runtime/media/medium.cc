#include "runtime/media/medium.h"

#include <cstring>

#include "runtime/media/formats.h"
#include "runtime/media/pixels.h"
#include "runtime/media/sha256.h"

namespace gemcut {
namespace {

absl::Status WithName(std::string_view name, const absl::Status& status) {
  return status.ok() ? status : absl::Status(status.code(), Cat(name, " ", status.message()));
}

template <typename T>
absl::StatusOr<T> WithName(std::string_view name, absl::StatusOr<T> result) {
  if (!result.ok()) return WithName(name, result.status());
  return result;
}

// In pieces, so that no second copy of the whole is made.
absl::Status AddRawSamples(std::string_view bytes, int channels, int rate, SoundBuilder& sound) {
  const size_t piece_bytes = sizeof(float) * channels * (1 + 8192 / channels);
  std::vector<float> samples;
  for (size_t at = 0; at < bytes.size(); at += piece_bytes) {
    const std::string_view piece = bytes.substr(at, piece_bytes);
    samples.resize(piece.size() / sizeof(float));
    std::memcpy(samples.data(), piece.data(), piece.size());
    RETURN_IF_ERROR(sound.Add(samples, channels, rate));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Medium>> Medium::FromFile(Modality modality, std::string bytes,
                                                               std::string_view name) {
  Medium medium;
  if (modality == Modality::Image) {
    ASSIGN_OR_RETURN(const Image image, WithName(name, DecodeImageFile(bytes)));
    medium.size_ = image.size;
  } else {
    SoundBuilder sound(SoundBuilder::Mode::kOnlyCheck);
    RETURN_IF_ERROR(WithName(name, DecodeSoundFile(bytes, sound)));
    RETURN_IF_ERROR(WithName(name, sound.Finish().status()));
    medium.samples_ = sound.resampled_length();
  }
  medium.modality_ = modality;
  medium.is_file_ = true;
  medium.bytes_ = std::move(bytes);
  return Seal(std::move(medium), "file");
}

absl::StatusOr<std::shared_ptr<const Medium>> Medium::FromPixels(ImageSize size, std::span<const uint8_t> rgb,
                                                                 std::string_view name) {
  RETURN_IF_ERROR(WithName(name, CheckImageSize(size)));
  if (std::ssize(rgb) != 3 * size.width * size.height) {
    return Invalid(name, " has ", rgb.size(), " bytes for ", size.width, " x ", size.height,
                   " pixels; give 3 bytes for each, as red, green and blue");
  }
  Medium medium;
  medium.size_ = size;
  medium.bytes_.assign(reinterpret_cast<const char*>(rgb.data()), rgb.size());
  return Seal(std::move(medium), Cat("pixels ", size.width, " ", size.height));
}

absl::StatusOr<std::shared_ptr<const Medium>> Medium::FromSamples(std::span<const float> samples, int channels,
                                                                  int rate, std::string_view name) {
  SoundBuilder sound(SoundBuilder::Mode::kOnlyCheck);
  RETURN_IF_ERROR(WithName(name, sound.Add(samples, channels, rate)));
  RETURN_IF_ERROR(WithName(name, sound.Finish().status()));
  if (samples.size() % channels != 0)
    return Invalid(name, " has ", samples.size(), " samples in ", channels, " channels; give as many for each");
  Medium medium;
  medium.modality_ = Modality::Audio;
  medium.samples_ = sound.resampled_length();
  medium.bytes_.assign(reinterpret_cast<const char*>(samples.data()), samples.size_bytes());
  medium.channels_ = channels;
  medium.rate_ = rate;
  return Seal(std::move(medium), Cat("samples ", channels, " ", rate));
}

absl::StatusOr<Image> Medium::Pixels() const {
  GEMCUT_CHECK(modality_ == Modality::Image);
  if (is_file_) return WithName("the image", DecodeImageFile(bytes_));
  return Image{size_, {bytes_.begin(), bytes_.end()}};
}

absl::StatusOr<std::vector<float>> Medium::Samples() const {
  GEMCUT_CHECK(modality_ == Modality::Audio);
  SoundBuilder sound(SoundBuilder::Mode::kResample);
  RETURN_IF_ERROR(WithName("the sound",
                           is_file_ ? DecodeSoundFile(bytes_, sound) : AddRawSamples(bytes_, channels_, rate_, sound)));
  return WithName("the sound", sound.Finish());
}

std::shared_ptr<const Medium> Medium::Seal(Medium medium, std::string_view form) {
  const std::array<uint8_t, 32> of_bytes = Sha256Digest(medium.bytes_);
  medium.hash_ = Sha256Digest(Cat(std::string(of_bytes.begin(), of_bytes.end()), form));
  return std::make_shared<const Medium>(std::move(medium));
}

}  // namespace gemcut
