#include "runtime/platform/paths.h"

#include "runtime/platform/input_log.h"
#include "runtime/platform/shared_files.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

// Where there is an fnmatch, it confirms these.
TEST(Paths, PatternsMatchAsInAShell) {
  const std::vector<std::tuple<std::string, std::string, bool>> cases = {
      {"*", "", true},          {"*.gguf", "a.gguf.gguf", true}, {"*.gguf", "a.ggufs", false},
      {"a*b*c", "abbxc", true}, {"a*b*c", "acb", false},         {"model-?.bin", "model-1.bin", true},
      {"?", "", false},         {"*.[gG]x", "é.Gx", true},       {"[0-9a-f][0-9a-f]", "9c", true},
      {"[0-9a-f]", "g", false}, {"[0-9a-f]", "-", false},        {"a", "A", false}};
  for (const auto& [pattern, name, matches] : cases) EXPECT_EQ(MatchesPattern(pattern, name), matches) << pattern;
}

TEST(Paths, MayBeLongAndInAnyScript) {
  const ScratchFolder scratch;
  const std::filesystem::path folder = scratch.path() / std::string(150, 'a') / std::string(150, 'b') / "模型 😀";
  const std::filesystem::path file = folder / "ü.txt";
  std::error_code error;
  EXPECT_FALSE(Exists(file, error) || error);
  ASSERT_OK(MakeFolder(folder));
  for (const char* text : {"first", "a\r\nb\x1a"}) {
    ASSERT_OK(WriteFile(file, AsBytes(text)));
    EXPECT_EQ(Must(ReadFile(file, 10)), text);
  }
  EXPECT_TRUE(IsRegularFile(file, error) && !IsRegularFile(folder, error) && HasEntry(folder));
  EXPECT_TRUE(AreOneFile(file, folder / "../模型 😀/ü.txt") && !AreOneFile(file, folder));
  EXPECT_EQ(Canonical(folder / "./ü.txt", error), Canonical(folder, error) / "ü.txt");
  EXPECT_THAT(Glob(folder, "*.txt"), testing::ElementsAre(file));
  EXPECT_THAT(ErrorOf(ReadFile(folder / "无", 10)), testing::EndsWith("无: No such file or directory; check the path"));
}

TEST(FileLock, HasOneHolderAtATime) {
  const ScratchFolder folder;
  auto held = Must(FileLock::TryAcquire(folder.path() / "locks/a"));
  EXPECT_NE(held, nullptr);
  EXPECT_EQ(Must(FileLock::TryAcquire(folder.path() / "locks/a")), nullptr);
  held.reset();
  EXPECT_NE(Must(FileLock::TryAcquire(folder.path() / "locks/a")), nullptr);
}

}  // namespace
}  // namespace gemcut
