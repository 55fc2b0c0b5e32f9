#include "runtime/media/sha256.h"
#include "tests/runtime/media/media_fixtures.h"

namespace gemcut {
namespace {

TEST(Resize, GivesTorchvisionsBits) {
  const std::vector<int32_t> cases = Expected<int32_t>("resizes");
  const std::vector<uint8_t> digests = Expected<uint8_t>("resized");
  ASSERT_GE(cases.size(), 5U * 39);
  for (size_t i = 0; i < cases.size() / 5; ++i) {
    const std::span<const int32_t> c = std::span(cases).subspan(5 * i, 5);
    const Image resized = Resize({{c[0], c[1]}, Noise(3 * c[0] * c[1])}, {c[2], c[3]}, schema::Filter(c[4]));
    EXPECT_EQ(resized.size, ImageSize(c[2], c[3]));
    EXPECT_THAT(Sha256Digest(std::string(resized.rgb.begin(), resized.rgb.end())),
                testing::ElementsAreArray(&digests[32 * i], 32))
        << testing::PrintToString(c);
  }
}

}  // namespace
}  // namespace gemcut
