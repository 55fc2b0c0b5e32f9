#include "tools/cache/compile_cache.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <future>

#include "runtime/platform/file.h"
#include "runtime/platform/file_stamp.h"
#include "runtime/platform/input_log.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

class CompileCacheTest : public testing::Test {
 protected:
  CompileRequest Model(const std::string& name) const {
    const fs::path file = scratch_.path() / Cat(name, ".gguf");
    if (!fs::exists(file)) scratch_.Write(file, "weights");
    return {.checkpoint = file, .source = name, .compiler = "one"};
  }

  // Whether the request needed a compile. Each artifact has 100 bytes.
  bool Compiles(const CompileRequest& request) const {
    bool compiled = false;
    const fs::path artifact = Must(cache_.GetOrCompile(request, [&](const fs::path& output) {
      compiled = true;
      InputLog log;
      ReadFile(request.checkpoint, 100).IgnoreError();
      EXPECT_OK(WriteFile(output, AsBytes(std::string(100, 'a'))));
      return log.Text();
    }));
    EXPECT_EQ(fs::file_size(artifact), 100);
    return compiled;
  }

  std::vector<std::string> Sources() const {
    std::vector<std::string> sources;
    for (const CacheEntry& entry : Must(cache_.List())) sources.push_back(entry.source);
    return sources;
  }

  std::vector<std::string> Files() const {
    std::vector<std::string> files;
    for (const auto& file : fs::directory_iterator(cache_.folder())) {
      if (file.is_regular_file()) files.push_back(file.path().filename());
    }
    std::ranges::sort(files);
    return files;
  }

  ScratchFolder scratch_;
  const CompileCache cache_{scratch_.path() / "cache"};
};

TEST_F(CompileCacheTest, ACheckpointIsCompiledOnceHoweverItsPathIsSpelled) {
  CompileRequest request = Model("a");
  EXPECT_TRUE(Compiles(request));
  fs::create_directory_symlink(".", scratch_.path() / "link");
  request.checkpoint = fs::relative(scratch_.path()) / "link/a.gguf";
  request.source = "./a.gguf";
  EXPECT_FALSE(Compiles(request));
}

TEST_F(CompileCacheTest, EachListOfFlagsHasItsOwnEntry) {
  CompileRequest request = Model("a");
  for (const bool first_time : {true, false}) {
    for (const std::vector<std::string>& flags : {std::vector<std::string>{}, {"--kv", "f32"}, {"--kvf", "32"}}) {
      request.flags = flags;
      EXPECT_EQ(Compiles(request), first_time);
    }
  }
}

TEST_F(CompileCacheTest, ANewCompilerOrAChangedFileReplacesTheEntry) {
  CompileRequest request = Model("a");
  EXPECT_TRUE(Compiles(request));
  request.compiler = "two";
  EXPECT_TRUE(Compiles(request));
  const auto time = fs::last_write_time(request.checkpoint);
  FileStamp::Of(request.checkpoint)->AwaitNextTick();
  scratch_.Write("a.gguf", "WEIGHTS");  // Of the same size and time, as after `cp -p`.
  fs::last_write_time(request.checkpoint, time);
  EXPECT_TRUE(Compiles(request));
  EXPECT_THAT(Files(), ElementsAre(EndsWith(".gemcut"), EndsWith(".json")));
}

TEST_F(CompileCacheTest, ThePartsOfASplitGgufShareAnEntry) {
  EXPECT_TRUE(Compiles(Model("a-00001-of-00002")));
  EXPECT_FALSE(Compiles(Model("a-00002-of-00002")));
}

TEST_F(CompileCacheTest, ADamagedEntryIsCompiledAgain) {
  Compiles(Model("a"));
  fs::path file = Must(cache_.List()).at(0).artifact;
  fs::resize_file(file, 50);
  EXPECT_TRUE(Compiles(Model("a")));
  scratch_.Write(file.replace_extension(".json"), R"({"state":[],"bytes":"many")");
  EXPECT_THAT(Sources(), IsEmpty());
  EXPECT_TRUE(Compiles(Model("a")));
}

TEST_F(CompileCacheTest, AFailedCompileLeavesNothing) {
  const auto fail = [&](const fs::path& output) {
    scratch_.Write(output, "half");
    return Invalid("no good");
  };
  EXPECT_EQ(ErrorOf(cache_.GetOrCompile(Model("a"), fail)), "no good");
  EXPECT_THAT(Files(), IsEmpty());
  EXPECT_THAT(ErrorOf(cache_.GetOrCompile({.checkpoint = scratch_.path() / "absent.gguf"}, fail)),
              HasSubstr("absent.gguf: No such file"));
}

TEST_F(CompileCacheTest, TheListDescribesEachEntry) {
  EXPECT_THAT(Sources(), IsEmpty());
  const fs::path config = scratch_.Write("models--acme--tiny-0.5B/snapshots/c0ffee/config.json", "{}");
  const auto before = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  Compiles({.checkpoint = config.parent_path(), .source = "acme/tiny-0.5B", .flags = {"--kv", "f32"}});
  EXPECT_THAT(
      Must(cache_.List()),
      ElementsAre(testing::FieldsAre(StartsWith("tiny-0_5B-"), "acme/tiny-0.5B", ElementsAre("--kv", "f32"),
                                     cache_.folder() / Files().at(0), 100, testing::Ge(before), config.parent_path())));
}

TEST_F(CompileCacheTest, EntriesAreRemovedByNameBySourceOrAllAndOtherFilesStay) {
  for (const char* name : {"a", "b", "c", "d"}) Compiles(Model(name));
  scratch_.Write("cache/mine.gemcut", "");
  EXPECT_EQ(Must(cache_.Remove(Must(cache_.List()).at(0).name)).size(), 1);
  EXPECT_EQ(Must(cache_.Remove("a")).size(), 1);
  EXPECT_THAT(ErrorOf(cache_.Remove("../a")), HasSubstr("has no entry ../a"));
  EXPECT_THAT(Sources(), ElementsAre("c", "b"));
  EXPECT_EQ(Must(cache_.RemoveAll()).size(), 2);
  EXPECT_THAT(Files(), ElementsAre("mine.gemcut"));
}

TEST_F(CompileCacheTest, TheLeastRecentlyUsedGoFirstAndNeverTheOneJustMade) {
  ASSERT_OK(cache_.SetLimit(300));
  for (const char* name : {"a", "b", "c", "a", "d"}) Compiles(Model(name));
  EXPECT_THAT(Sources(), ElementsAre("d", "a", "c"));
  ASSERT_OK(cache_.SetLimit(199));
  EXPECT_THAT(Sources(), ElementsAre("d"));
  ASSERT_OK(cache_.SetLimit(0));
  Compiles(Model("b"));
  EXPECT_THAT(Sources(), ElementsAre("b"));
}

TEST_F(CompileCacheTest, TheLimitLastsAndIsChecked) {
  EXPECT_EQ(Must(cache_.Limit()), CompileCache::kDefaultLimit);
  ASSERT_OK(cache_.SetLimit(int64_t{1} << 40));
  EXPECT_THAT(ErrorOf(cache_.SetLimit(-1)), HasSubstr("negative"));
  EXPECT_EQ(Must(CompileCache(cache_.folder()).Limit()), int64_t{1} << 40);
  scratch_.Write("cache/limit", "lots");
  EXPECT_THAT(ErrorOf(cache_.Limit()), HasSubstr("does not hold a number"));
}

// Locks belong to an open file, not to a process, so a thread stands in for another process.
TEST_F(CompileCacheTest, ASecondUserWaitsForTheCompileUnderWayWhichNoSweepDisturbs) {
  const CompileRequest request = Model("a");
  std::promise<void> waiting;
  std::future<absl::StatusOr<fs::path>> second;
  const auto first = cache_.GetOrCompile(request, [&](const fs::path& output) {
    const auto file = Must(AtomicFile::Create(output));
    EXPECT_OK(file->WriteAt(0, AsBytes("artifact")));
    second = std::async(std::launch::async, [&] {
      return cache_.GetOrCompile(
          request, [](const fs::path&) { return Invalid("compiled twice"); }, [&] { waiting.set_value(); });
    });
    waiting.get_future().wait();
    EXPECT_OK(cache_.RemoveAll());
    EXPECT_OK(file->Commit());
    return std::string();
  });
  EXPECT_EQ(Must(second.get()), Must(first));
  EXPECT_EQ(Must(ReadFile(*first, 100)), "artifact");
}

TEST_F(CompileCacheTest, WhatAKilledCompileLeftIsSwept) {
  const pid_t child = fork();
  if (child == 0) {
    const auto die = [](const fs::path& output) {
      const auto unfinished = AtomicFile::Create(output);
      std::raise(SIGKILL);
      return Invalid("not reached");
    };
    _exit(cache_.GetOrCompile(Model("a"), die).ok() ? 0 : 1);
  }
  waitpid(child, nullptr, 0);
  ASSERT_THAT(Files(), ElementsAre(EndsWith(".partial")));
  Compiles(Model("b"));
  EXPECT_THAT(Files(), ElementsAre(StartsWith("b-"), StartsWith("b-")));
}

TEST(CompileCacheFolder, FollowsTheUsersCacheFolder) {
  setenv("HOME", "/home/u", 1);
  setenv("XDG_CACHE_HOME", "", 1);
  EXPECT_EQ(Must(CompileCache::DefaultFolder()), "/home/u/.cache/gemcut");
  setenv("XDG_CACHE_HOME", "/x", 1);
  EXPECT_EQ(Must(CompileCache::DefaultFolder()), "/x/gemcut");
}

}  // namespace
}  // namespace gemcut
