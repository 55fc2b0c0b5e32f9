// The fixed start of an artifact, which the compiler writes and the runtime reads.
#pragma once

#include <xxhash.h>

#include <array>
#include <cstdint>

#include "runtime/artifact/manifest_generated.h"
#include "runtime/platform/file.h"

namespace gemcut {

// The line ending shows a transfer in text mode.
inline constexpr std::array<char, 8> kArtifactMagic = {'G', 'E', 'M', 'C', 'U', 'T', '\r', '\n'};
inline constexpr uint32_t kFormatVersion = 1;

// Sections start at multiples of the largest page size that we run on.
inline constexpr uint64_t kSectionAlignment = 16384;
inline constexpr uint64_t kWeightAlignment = 64;
inline constexpr uint64_t kMaxManifestBytes = uint64_t{256} << 20;

// Little-endian.
struct ArtifactHeader {
  std::array<char, 8> magic = kArtifactMagic;
  uint32_t format_version = kFormatVersion;
  uint32_t reserved = 0;
  uint64_t file_size = 0;
  schema::Section manifest;
};
static_assert(sizeof(ArtifactHeader) == 48);

// A kernel's second argument: the dynamic sizes of a step.
struct StepSizes {
  int64_t rows = 0;
  int64_t wanted = 0;
  int64_t keys = 0;  // Past the highest position, rounded up to whole pages.
  int64_t pages_per_sequence = 0;
};

// `scratch` belongs to the calling thread, is aligned to 64 bytes, and carries nothing between calls.
using KernelFunction = void(void* const* bindings, const StepSizes* step, int64_t work_item, void* scratch);

inline uint64_t Checksum(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

// Checksum() of bytes that arrive in pieces.
class RunningChecksum {
 public:
  RunningChecksum() { XXH3_64bits_reset(state_.get()); }
  void Add(Bytes bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }
  uint64_t value() const { return XXH3_64bits_digest(state_.get()); }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(), XXH3_freeState};
};

}  // namespace gemcut
