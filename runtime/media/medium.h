// An image or a sound that a user gave. It is untrusted data.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/media/image.h"
#include "runtime/media/limits.h"
#include "runtime/platform/status.h"

namespace gemcut {

using schema::Modality;

// It keeps only what was given, so a request that waits holds no more memory than its body. Immutable, and safe to use
// from several threads.
class Medium {
 public:
  // These check the limits from the header, and then decode once to find any damage. Errors begin with `name`, such as
  // "a.jpg".
  static absl::StatusOr<std::shared_ptr<const Medium>> FromFile(Modality modality, std::string bytes,
                                                                std::string_view name);
  static absl::StatusOr<std::shared_ptr<const Medium>> FromPixels(ImageSize size, std::span<const uint8_t> rgb,
                                                                  std::string_view name);
  // The samples are interleaved, and run from -1 to 1.
  static absl::StatusOr<std::shared_ptr<const Medium>> FromSamples(std::span<const float> samples, int channels,
                                                                   int rate, std::string_view name);

  Modality modality() const { return modality_; }
  const std::array<uint8_t, 32>& hash() const { return hash_; }  // SHA-256, of all that decides its content.
  const std::string& bytes() const { return bytes_; }            // As they were given.
  ImageSize size() const { return size_; }                       // Of what Pixels() gives.
  int64_t samples() const { return samples_; }                   // How many Samples() gives.

  // Upright, and over white.
  absl::StatusOr<Image> Pixels() const;
  // Mono, at kSampleRate.
  absl::StatusOr<std::vector<float>> Samples() const;

 private:
  // Sets the hash. `form` tells apart the ways in which the same bytes could be read.
  static std::shared_ptr<const Medium> Seal(Medium medium, std::string_view form);

  Modality modality_ = Modality::Image;
  bool is_file_ = false;
  std::string bytes_;            // A file, RGB pixels, or interleaved samples.
  int channels_ = 0, rate_ = 0;  // Of such samples.
  std::array<uint8_t, 32> hash_ = {};
  ImageSize size_;
  int64_t samples_ = 0;
};

}  // namespace gemcut
