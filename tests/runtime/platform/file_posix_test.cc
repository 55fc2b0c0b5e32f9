#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "runtime/platform/file.h"
#include "runtime/platform/input_log.h"
#include "runtime/platform/temporary_folder.h"
#include "runtime/platform/watched_file.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

TEST(AtomicFile, KeepsTheModeOfWhatItReplacesAndALinkToIt) {
  const ScratchFolder folder;
  const auto path = folder.Write("out", "old");
  std::filesystem::create_symlink("out", folder.path() / "link");
  for (const int bits : {0600, 0755, 0444}) {
    const auto mode = static_cast<std::filesystem::perms>(bits);
    std::filesystem::permissions(path, mode);
    ASSERT_OK(WriteFile(folder.path() / "link", AsBytes(Cat(bits))));
    EXPECT_EQ(std::filesystem::status(path).permissions(), mode);
    EXPECT_EQ(Must(ReadFile(path, 10)), Cat(bits));
  }
}

TEST(Temporaries, ThoseOfAKilledProcessGoAndThoseInUseStay) {
  const ScratchFolder folder;
  folder.Write("gemcut-notes.partial", "a user's");
  const auto in_use = Must(AtomicFile::Create(folder.path() / "kept"));
  const pid_t child = fork();
  if (child == 0) {
    setenv("TMPDIR", folder.path().c_str(), 1);
    const auto file = Must(AtomicFile::Create(folder.path() / "lost"));
    const auto inner = Must(TemporaryFolder::Create());
    if (WriteFile(*inner / "file", {}).ok()) std::raise(SIGKILL);
    _exit(1);
  }
  waitpid(child, nullptr, 0);
  ASSERT_EQ(Glob(folder.path(), "*.partial").size(), 4);
  RemoveAbandonedTemporaries(folder.path());
  ASSERT_OK(in_use->Commit());
  EXPECT_THAT(Glob(folder.path(), "*"),
              testing::ElementsAre(folder.path() / "gemcut-notes.partial", folder.path() / "kept"));
}

TEST(WatchedFile, WhatIsCutOffReadsAsZerosAndIsReported) {
  const ScratchFolder folder;
  const auto path = folder.Write("in", std::string(100'000, 'a'));
  const auto file = Must(WatchedFile::Open(path));
  EXPECT_EQ(AsText(file->bytes()).back(), 'a');
  std::filesystem::resize_file(path, 1);
  ASSERT_TRUE(file->Stamp());
  EXPECT_EQ(AsText(file->bytes()).back(), '\0');
  EXPECT_FALSE(file->Stamp());
}

TEST(WatchedFileDeathTest, OtherMappingsStillFault) {
  const ScratchFolder folder;
  const auto path = folder.Write("in", std::string(100'000, 'a'));
  const auto watched = Must(WatchedFile::Open(path));
  const auto plain = Must(MappedFile::Open(path));
  std::filesystem::resize_file(path, 1);
  EXPECT_DEATH(_exit(AsText(plain->bytes()).back()), "");
}

TEST(InputLog, AChangeIsOneToWhatWasReadOrLookedFor) {
  const ScratchFolder folder;
  const auto changed_by = [&](const std::string& name) {
    FileStamp::Of(folder.Write("read\t\xFF", "old"))->AwaitNextTick();
    folder.Write("seen", "old");
    InputLog log;
    EXPECT_OK(ReadFile(folder.path() / "read\t\xFF", 10));
    MappedFile::Open(folder.path() / "optional").IgnoreError();
    EXPECT_TRUE(IsListed(folder.path() / "seen"));
    IsListed(folder.path() / "rival");
    Glob(folder.path(), "*.jinja");
    EXPECT_FALSE(InputLog::FirstChange(log.Text()));
    folder.Write(name, "new");
    return InputLog::FirstChange(log.Text()).value_or("").filename();
  };
  for (const char* name : {"read\t\xFF", "optional", "rival"}) EXPECT_EQ(changed_by(name), name);
  EXPECT_EQ(changed_by("tools.jinja"), "*.jinja");
  for (const char* name : {"seen", "notes.json"}) EXPECT_EQ(changed_by(name), "");
}

}  // namespace
}  // namespace gemcut
