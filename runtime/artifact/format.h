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
inline constexpr uint32_t kFormatVersion = 4;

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
  int64_t subitems = 1;  // Either 1 or the dispatch's `subitems`.
};

inline int64_t RowsOf(schema::Extent extent, const StepSizes& step) {
  return extent == schema::Extent::Wanted ? step.wanted : step.rows;
}

inline int64_t BytesOf(const schema::Buffer& buffer, const StepSizes& step) {
  return RowsOf(buffer.extent(), step) * (buffer.bytes_per_row() + step.keys * buffer.bytes_per_key());
}

// `scratch` belongs to the calling thread, is aligned to 64 bytes, and carries nothing between calls.
using KernelFunction = void(void* const* bindings, const StepSizes* step, int64_t work_item, void* scratch);

// The bindings of a kernel that repacks a weight. It reads neither the step's sizes nor scratch.
struct RepackBindings {
  static constexpr int kStored = 0;  // The start of what is stored.
  static constexpr int kItem = 1;    // Gets the bytes of this work item.
  static constexpr int kCount = 2;
};

// A shader's push constants.
struct LaunchConstants {
  int32_t rows = 0;  // The extent of its grid.
  int32_t keys = 0;
  int32_t pages_per_sequence = 0;
  int32_t first_block = 0;  // These two are added to the workgroup's x and y.
  int32_t first_item = 0;
  int32_t first_unit = 0;  // The range of its matrices that is bound.
  int32_t end_unit = 0;
  int32_t top_k = 0;  // How many of a row's highest logits are needed.
  int32_t splits = 1;
};

// A shader for Metal is the source of one kernel. Its buffers are numbered from 0, and its constants take the last
// index.
inline constexpr const char* kMetalKernelName = "main0";
inline constexpr int kMetalConstantsIndex = 30;

// A row of an entry point's `top_k_buffer`: in no order, logits that include the highest and all that are not finite.
struct TopKList {
  static constexpr int kCapacity = 511;
  static constexpr int kMostAsked = 256;

  struct Item {
    int32_t token;
    float logit;
  };
  int32_t count;  // If it is past the capacity, the list is not whole.
  int32_t unused;
  std::array<Item, kCapacity> items;
};

// The units that a GPU's matrix can be bound in are its experts, or else this many rows.
inline constexpr int64_t kRowsPerUnit = 64;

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
