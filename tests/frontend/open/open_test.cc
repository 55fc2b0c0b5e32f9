#include "frontend/open/open.h"

#include "absl/strings/str_replace.h"
#include "models/registry.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

// The readers know a family only by its description, so one that the registry lacks opens all the same.
TEST(OpenCheckpoint, ReadsAFamilyThatOnlyItsCallerDescribes) {
  const ScratchFolder folder;
  std::filesystem::copy(Fixture("models") / "gemma2", folder.path());
  const std::string config =
      absl::StrReplaceAll(Must(ReadFile(folder.path() / "config.json", SIZE_MAX)), {{"gemma2", "newcomer"}});
  ASSERT_OK(WriteFile(folder.path() / "config.json", AsBytes(config)));
  EXPECT_THAT(ErrorOf(OpenCheckpoint(folder.path(), models::Registry())), testing::HasSubstr("newcomer"));

  Family family = models::gemma2::Describe();
  family.name = family.hf.classes.front().model_type = "newcomer";
  const Checkpoint renamed = Must(OpenCheckpoint(folder.path(), {&family, 1}));
  const Checkpoint original = Must(OpenCheckpoint(Fixture("models") / "gemma2", models::Registry()));
  EXPECT_EQ(renamed.config.family, "newcomer");
  EXPECT_EQ(renamed.tensors.size(), original.tensors.size());
  EXPECT_EQ(renamed.config.gain_offset, 1);
  ASSERT_EQ(renamed.config.layers.size(), original.config.layers.size());
  EXPECT_GT(renamed.config.layers[0].window, 0);
  EXPECT_EQ(renamed.config.layers[1].window, 0);
}

}  // namespace
}  // namespace gemcut
