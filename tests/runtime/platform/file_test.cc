#include "runtime/platform/file.h"

#include <thread>

#include "runtime/platform/temporary_folder.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

using testing::HasSubstr;

TEST(AtomicFile, AppearsOnlyOnCommit) {
  const ScratchFolder folder;
  const auto file = Must(AtomicFile::Create(folder.path() / "out"));
  ASSERT_OK(file->WriteAt(2, AsBytes("ab")));
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "out"));
  ASSERT_OK(file->Commit());
  EXPECT_EQ(AsText(Must(MappedFile::Open(folder.path() / "out"))->bytes()), std::string("\0\0ab", 4));
}

TEST(AtomicFile, AbandonedWriteKeepsTheOldFileAndLeavesNoOther) {
  const ScratchFolder folder;
  const auto path = folder.Write("out", "old");
  ASSERT_OK(Must(AtomicFile::Create(path))->WriteAt(0, AsBytes("new")));
  EXPECT_EQ(Must(ReadFile(path, 10)), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(AtomicFile, RefusesToReplaceAFolder) {
  const ScratchFolder folder;
  EXPECT_THAT(ErrorOf(AtomicFile::Create(folder.path())), HasSubstr("not a regular file"));
}

TEST(Temporaries, AFolderIsMadeWhileAnotherProcessRemovesAbandonedOnes) {
  const std::jthread remover([](const std::stop_token& stop) {
    while (!stop.stop_requested()) RemoveAbandonedTemporaries(std::filesystem::temp_directory_path());
  });
  for (int i = 0; i < 2000; ++i) ASSERT_OK(TemporaryFolder::Create().status());
}

TEST(ReadFile, RefusesAFilePastItsLimit) {
  const ScratchFolder folder;
  EXPECT_THAT(ErrorOf(ReadFile(folder.Write("in", "12345"), 4)), HasSubstr("limit of 4 bytes"));
}

}  // namespace
}  // namespace gemcut
