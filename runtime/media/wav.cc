#include <bit>
#include <cmath>

#include "runtime/media/bytes.h"
#include "runtime/media/decoders.h"

namespace gemcut {
namespace {

enum WavEncoding : uint16_t { kWavPcm = 1, kWavFloat = 3, kWavALaw = 6, kWavMuLaw = 7, kWavExtensible = 0xFFFE };

using SampleReader = float (*)(uint64_t bits);

template <int kBytes>
float SignedSample(uint64_t bits) {
  return static_cast<int32_t>(bits << (32 - 8 * kBytes)) * 0x1p-31f;
}

// G.711's two codes each have a sign, 3 bits of exponent and 4 of mantissa, with some bits inverted.
float ALawSample(uint64_t bits) {
  bits ^= 0x55;
  const int exponent = (bits >> 4) & 7, mantissa = 16 * (bits & 15) + 8;
  const int magnitude = exponent == 0 ? mantissa : (mantissa + 256) << (exponent - 1);
  return ((bits & 0x80) != 0 ? magnitude : -magnitude) * 0x1p-15f;
}

float MuLawSample(uint64_t bits) {
  bits ^= 0xFF;
  const int magnitude = ((8 * (bits & 15) + 132) << ((bits >> 4) & 7)) - 132;
  return ((bits & 0x80) != 0 ? -magnitude : magnitude) * 0x1p-15f;
}

SampleReader FindSampleReader(uint64_t encoding, uint64_t bytes) {
  if (encoding == kWavPcm && bytes == 1) return [](uint64_t bits) { return SignedSample<1>(bits ^ 0x80); };
  if (encoding == kWavPcm && bytes == 2) return SignedSample<2>;
  if (encoding == kWavPcm && bytes == 3) return SignedSample<3>;
  if (encoding == kWavPcm && bytes == 4) return SignedSample<4>;
  if (encoding == kWavFloat && bytes == 4) return [](uint64_t bits) { return std::bit_cast<float, uint32_t>(bits); };
  if (encoding == kWavFloat && bytes == 8) return [](uint64_t bits) -> float { return std::bit_cast<double>(bits); };
  if (encoding == kWavALaw && bytes == 1) return ALawSample;
  if (encoding == kWavMuLaw && bytes == 1) return MuLawSample;
  return nullptr;
}

struct WavChunks {
  std::string_view format, data;
  std::string_view after = {};  // Tags, and any files that were joined to this one.
};

absl::StatusOr<WavChunks> FindWavChunks(std::string_view file) {
  // A program that writes to a pipe cannot go back to fill in the sizes, and leaves 0 or about 2 or 4 GiB.
  constexpr uint64_t kLeastUnknownSize = 0x7FFF0000;
  std::string_view format, long_sizes;
  for (std::string_view rest = file.substr(12); rest.size() >= 8;) {
    const std::string_view id = rest.substr(0, 4), contents = rest.substr(8);
    uint64_t size = LittleEndian(rest.substr(4, 4));
    if (id == "fmt ") format = contents.substr(0, size);
    if (id == "ds64") long_sizes = contents.substr(0, size);
    if (id == "data") {
      if (format.size() < 16) return DamagedFile("WAV", "no format precedes its samples");
      if (size == UINT32_MAX && !long_sizes.empty()) size = LittleEndian(BytesAt(long_sizes, 8, 8));
      const bool is_unknown =
          size == 0 ? 8 + LittleEndian(file.substr(4, 4)) != file.size() : size >= kLeastUnknownSize;
      if (!is_unknown && size > contents.size()) break;
      return is_unknown ? WavChunks{format, contents}
                        : WavChunks{format, contents.substr(0, size), contents.substr(size)};
    }
    rest = BytesAt(contents, size + size % 2);
  }
  return TruncatedFile("WAV");
}

// Writers disagree on padding, so the sizes do not say where a joined file starts.
std::string_view NextWav(std::string_view rest) {
  for (size_t at = rest.find("WAVE", 8); at != std::string_view::npos; at = rest.find("WAVE", at + 1)) {
    const std::string_view next = rest.substr(at - 8);
    if (next.starts_with("RIFF") || next.starts_with("RF64")) return next;
  }
  return {};
}

absl::Status AddWavSamples(const WavChunks& chunks, SoundBuilder& sound) {
  const auto field = [&](int offset, int bytes) -> int64_t {
    return LittleEndian(BytesAt(chunks.format, offset, bytes));
  };
  const int64_t encoding = field(0, 2) == kWavExtensible ? field(24, 2) : field(0, 2);
  const int64_t channels = field(2, 2), rate = field(4, 4), bits = field(14, 2), sample_bytes = (bits + 7) / 8;
  const SampleReader read = FindSampleReader(encoding, sample_bytes);
  if (read == nullptr) {
    return Invalid("is a WAV file in an encoding that gemcut does not read (number ", encoding, ", of ", bits,
                   " bits); convert it to 16-bit PCM");
  }
  const int64_t frame_bytes = channels * sample_bytes;
  if (channels == 0 || field(12, 2) != frame_bytes) return DamagedFile("WAV", "its format contradicts itself");
  const int64_t frames = chunks.data.size() / frame_bytes;
  RETURN_IF_ERROR(CheckSoundSize(frames, channels, rate));

  const int64_t piece_frames = 1 + 8192 / channels;
  std::vector<float> samples;
  for (int64_t first = 0; first < frames; first += piece_frames) {
    samples.resize(std::min(piece_frames, frames - first) * channels);
    for (size_t i = 0; i < samples.size(); ++i)
      samples[i] = read(LittleEndian(chunks.data.substr(first * frame_bytes + i * sample_bytes, sample_bytes)));
    RETURN_IF_ERROR(sound.Add(samples, channels, rate));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DecodeWav(std::string_view file, SoundBuilder& sound) {
  while (!file.empty()) {
    ASSIGN_OR_RETURN(const WavChunks chunks, FindWavChunks(file));
    RETURN_IF_ERROR(AddWavSamples(chunks, sound));
    file = NextWav(chunks.after);
  }
  return absl::OkStatus();
}

}  // namespace gemcut
