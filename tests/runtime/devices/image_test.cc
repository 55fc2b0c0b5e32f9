#include "runtime/devices/cpu/image.h"

#include "tests/support/old_artifact.h"

namespace gemcut {
namespace {

// Offsets of ELF64's fields, in the file's header and then in a segment's.
constexpr size_t kTableOffset = 32, kSegmentCount = 56;
constexpr size_t kFileOffset = 8, kAddress = 16, kFileSize = 32, kMemorySize = 40;
constexpr size_t kSegment = 64, kContents = kSegment + 56;

// One loadable segment, which puts "code" at address 4096 and leaves 4 bytes after it.
std::string SmallImage() {
  std::string elf = "\177ELF";
  elf.resize(kContents);
  elf = Patched(elf + "code", kTableOffset, uint64_t{kSegment});
  elf = Patched(elf, kSegmentCount, uint16_t{1});
  return Patched(elf, kSegment, std::array<uint64_t, 6>{1, kContents, 4096, 0, 4, 8});
}

std::string LoadError(const std::string& elf) {
  const std::vector<char> exact(elf.begin(), elf.end());  // No spare capacity, so that ASan sees a read past the end.
  return ErrorOf(LoadImage(std::as_bytes(std::span(exact))));
}

auto IsMalformed() { return testing::HasSubstr("not a valid image; recompile"); }

TEST(LoadImage, PutsASegmentAtItsAddress) {
  const auto pages = Must(LoadImage(AsBytes(SmallImage())));
  EXPECT_EQ(AsText({pages->data(), pages->size()}).substr(4096), std::string("code\0\0\0\0", 8));
}

TEST(LoadImage, RefusesEveryCut) {
  const std::string elf = SmallImage();
  for (size_t length = 0; length < elf.size(); ++length) {
    EXPECT_THAT(LoadError(elf.substr(0, length)), IsMalformed()) << length;
  }
}

TEST(LoadImage, RefusesAnotherKindOfFile) { EXPECT_THAT(LoadError(Patched(SmallImage(), 0, 'M')), IsMalformed()); }

TEST(LoadImage, RefusesAnImageWithNothingToLoad) {
  EXPECT_THAT(LoadError(Patched(SmallImage(), kSegmentCount, uint16_t{0})), IsMalformed());
}

TEST(LoadImage, RefusesOffsetsAndSizesOutOfRange) {
  for (const size_t field :
       {kTableOffset, kSegment + kFileOffset, kSegment + kAddress, kSegment + kFileSize, kSegment + kMemorySize}) {
    for (const uint64_t value : {uint64_t{1} << 40, UINT64_MAX}) {
      EXPECT_THAT(LoadError(Patched(SmallImage(), field, value)), IsMalformed()) << field;
    }
  }
  EXPECT_THAT(LoadError(Patched(SmallImage(), kSegmentCount, uint16_t{2})), IsMalformed());
  EXPECT_THAT(LoadError(Patched(SmallImage(), kSegment + kMemorySize, uint64_t{3})), IsMalformed());
}

}  // namespace
}  // namespace gemcut
