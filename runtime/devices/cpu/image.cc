#include "runtime/devices/cpu/image.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace gemcut {
namespace {

// The parts of ELF64 that we read. macOS has no <elf.h>.
constexpr size_t kHeaderBytes = 64;
constexpr size_t kSegmentTableField = 32;
constexpr size_t kSegmentCountField = 56;
constexpr uint32_t kLoadable = 1;
struct Segment {
  uint32_t type, flags;
  uint64_t offset, address, physical_address, file_size, memory_size, alignment;
};

constexpr uint64_t kMaxImageBytes = uint64_t{1} << 30;

absl::Status Malformed() {
  return absl::DataLossError("the artifact's kernels are not a valid image; recompile it with `gemcut compile`");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Pages>> LoadImage(Bytes elf) {
  if (elf.size() < kHeaderBytes || !AsText(elf).starts_with("\177ELF")) return Malformed();
  const auto table = ReadUnaligned<uint64_t>(&elf[kSegmentTableField]);
  const auto count = ReadUnaligned<uint16_t>(&elf[kSegmentCountField]);
  if (table > elf.size() || count > (elf.size() - table) / sizeof(Segment)) return Malformed();

  std::vector<Segment> segments;
  uint64_t end = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto segment = ReadUnaligned<Segment>(&elf[table + i * sizeof(Segment)]);
    if (segment.type != kLoadable) continue;
    if (segment.offset > elf.size() || segment.file_size > elf.size() - segment.offset) return Malformed();
    if (segment.file_size > segment.memory_size) return Malformed();
    if (segment.address > kMaxImageBytes || segment.memory_size > kMaxImageBytes) return Malformed();
    end = std::max(end, segment.address + segment.memory_size);
    segments.push_back(segment);
  }
  if (segments.empty()) return Malformed();

  return Pages::OfCode(end, [&](std::byte* pages) {
    for (const Segment& s : segments) std::memcpy(pages + s.address, elf.data() + s.offset, s.file_size);
  });
}

}  // namespace gemcut
