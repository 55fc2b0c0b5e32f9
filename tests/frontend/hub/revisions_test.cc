#include "tests/frontend/hub/fetch_fixture.h"

namespace gemcut::hub {
namespace {

class RevisionsTest : public FetchTest {
 protected:
  RevisionsTest() { hub_.files = {{kGguf, "first"}}; }

  void Push(const std::string& path, const std::string& contents) {
    hub_.commit[hub_.commit.rfind('c')] = 'd';
    hub_.files[path] = contents;
  }

  absl::StatusOr<fs::path> Update() {
    fs::remove(repository_ / "refs/main");
    return Get();
  }
};

TEST_F(RevisionsTest, ACachedModelStaysUntilItIsUpdated) {
  ASSERT_OK(Get());
  Push(kGguf, "second");
  EXPECT_EQ(Contents(Must(Get())), "first");
  EXPECT_EQ(Contents(Must(Update())), "second");
  EXPECT_EQ(Contents(repository_ / "refs/main"), hub_.commit);
}

TEST_F(RevisionsTest, ACommitToOtherFilesFetchesNothingAndKeepsThePath) {
  const fs::path model = Must(Get());
  hub_.TakeVisits();
  Push("README.md", "news");
  EXPECT_EQ(Must(Update()), model);
  EXPECT_EQ(Must(Get()), model);
  EXPECT_THAT(Downloads(), IsEmpty());
  EXPECT_THAT(notices_, IsEmpty());
}

TEST_F(RevisionsTest, ANewOrRemovedFileOfTheModelChangesThePath) {
  hub_.files = {{"config.json", "a"}, {"model.safetensors", "b"}};
  ASSERT_OK(Get());
  Push("chat_template.jinja", "c");
  EXPECT_TRUE(fs::exists(Must(Update()) / "chat_template.jinja"));
  Push("generation_config.json", "d");
  hub_.files.erase("chat_template.jinja");
  EXPECT_FALSE(fs::exists(Must(Update()) / "chat_template.jinja"));
}

TEST_F(RevisionsTest, TheCacheServesWithoutAWaitWhenTheHubFails) {
  const fs::path model = Must(Get());
  hub_.api_failures = {{.status = 429, .headers = {{"Retry-After", "200"}}}};
  EXPECT_EQ(Must(Update()), model);
  Push(kGguf, "second");
  hub_.file_failures = {{.status = 403}};
  EXPECT_EQ(Must(Get()), model);
  EXPECT_THAT(sleeps_, IsEmpty());
  EXPECT_THAT(notices_, ElementsAre(HasSubstr("HTTP 429"), HasSubstr("using the cached acme/tiny of commit ccccccc")));
}

TEST_F(RevisionsTest, AQuantStaysUsableOfflineAfterAnotherIsFetchedAtANewerCommit) {
  ASSERT_OK(Get());
  Push(kGguf, "second");
  Push("tiny-Q8_0.gguf", "eight");
  ASSERT_OK(Get("Q8_0"));
  settings_.offline = true;
  EXPECT_EQ(Contents(Must(Get())), "first");
  EXPECT_EQ(Contents(Must(Get("Q8_0"))), "eight");
  EXPECT_THAT(ErrorOf(Get("F16")), HasSubstr("tiny-Q4_K_M.gguf, tiny-Q8_0.gguf"));
  settings_.offline = false;
  EXPECT_EQ(Contents(Must(Get())), "second");
}

TEST_F(RevisionsTest, SoDoesOneThatAnotherToolFetched) {
  scratch_.Write(snapshot_ / kGguf, "first");
  Push("tiny-Q8_0.gguf", "eight");
  scratch_.Write(repository_ / "snapshots" / hub_.commit / "tiny-Q8_0.gguf", "eight");
  scratch_.Write(repository_ / "refs/main", hub_.commit);
  settings_.offline = true;
  EXPECT_EQ(Contents(Must(Get("Q4_K_M"))), "first");
}

TEST_F(RevisionsTest, AnUnchangedQuantIsInTheNewSnapshotForOtherTools) {
  ASSERT_OK(Get());
  Push("tiny-Q8_0.gguf", "eight");
  ASSERT_OK(Get("Q8_0"));
  EXPECT_EQ(Contents(repository_ / "snapshots" / hub_.commit / kGguf), "first");
}

TEST_F(RevisionsTest, EachRevisionHasItsOwnModelOnlineAndOffline) {
  ASSERT_OK(Get());
  Push(kGguf, "proposed");
  hub_.revision = "refs%2Fpr%2F3";
  EXPECT_EQ(Contents(Must(GetNamed("acme/tiny@refs/pr/3"))), "proposed");
  EXPECT_EQ(Contents(repository_ / "refs/refs/pr/3"), hub_.commit);
  EXPECT_THAT(ErrorOf(GetNamed("acme/tiny@v9")), HasSubstr("acme/tiny has no revision v9"));
  settings_.offline = true;
  EXPECT_EQ(Contents(Must(GetNamed("hf.co/acme/tiny/tree/refs%2Fpr%2F3"))), "proposed");
  EXPECT_EQ(Contents(Must(GetNamed(Cat("acme/tiny@", hub_.commit)))), "proposed");
  EXPECT_EQ(Contents(Must(Get())), "first");
  EXPECT_THAT(ErrorOf(GetNamed("acme/tiny@v9")), HasSubstr("acme/tiny@v9 is not wholly in"));
}

TEST_F(RevisionsTest, APinnedCommitNeedsNoRequestAndNeverStandsInForMain) {
  const std::string name = Cat("acme/tiny@", hub_.commit);
  ASSERT_OK(GetNamed(name));
  EXPECT_FALSE(fs::exists(repository_ / "refs"));
  hub_.TakeVisits();
  EXPECT_EQ(Must(GetNamed(name)), snapshot_ / kGguf);
  EXPECT_THAT(hub_.TakeVisits(), IsEmpty());
  settings_.offline = true;
  EXPECT_THAT(ErrorOf(Get()), HasSubstr("is not wholly in"));
}

TEST_F(RevisionsTest, AUrlNamesAFileOrTheModelInAFolder) {
  for (const char* path : {"x/tiny-Q8_0-00001-of-00002.gguf", "x/tiny-Q8_0-00002-of-00002.gguf", "y/config.json",
                           "y/model.safetensors", "README.md"}) {
    hub_.files[path] = std::string(path).substr(0, 3) + Cat(hub_.files.size());
  }
  const fs::path split = snapshot_ / "x/tiny-Q8_0-00001-of-00002.gguf";
  for (const bool offline : {false, true}) {
    settings_.offline = offline;
    EXPECT_EQ(Must(GetNamed("hf.co/acme/tiny/blob/main/x/tiny-Q8_0-00002-of-00002.gguf")), split);
    EXPECT_EQ(Must(GetNamed("hf.co/acme/tiny/tree/main/x")), split);
    EXPECT_EQ(Must(GetNamed("hf.co/acme/tiny/blob/main/y/config.json")), snapshot_ / "y");
    EXPECT_EQ(Must(GetNamed("hf.co/acme/tiny/blob/main/README.md")), snapshot_ / kGguf);
  }
  settings_.offline = false;
  EXPECT_THAT(ErrorOf(GetNamed("hf.co/acme/tiny/blob/main/typo.gguf")), HasSubstr("has no typo.gguf"));
}

}  // namespace
}  // namespace gemcut::hub
