#include <sys/resource.h>

#include <csignal>
#include <future>

#include "runtime/platform/shared_files.h"
#include "tests/frontend/hub/fetch_fixture.h"

namespace gemcut::hub {
namespace {

TEST_F(FetchTest, FilesLandInHuggingFacesLayout) {
  hub_.files = {{"config.json", "hello\n"}, {"model.safetensors", "abc"}};
  EXPECT_EQ(Must(Get()), snapshot_);
  EXPECT_EQ(Contents(repository_ / "refs/main"), hub_.commit);
  // As `git hash-object` and `sha256sum` give them.
  EXPECT_EQ(fs::read_symlink(snapshot_ / "config.json"), "../../blobs/ce013625030ba8dba906f756967f9e9ca394464a");
  EXPECT_EQ(fs::read_symlink(snapshot_ / "model.safetensors"),
            "../../blobs/ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(Contents(snapshot_ / "model.safetensors"), "abc");
}

TEST_F(FetchTest, OfAFolderOnlyTheIndexedShardsAndTheFilesThatAreReadCome) {
  hub_.files["model.safetensors.index.json"] = R"({"weight_map":{"a":"1.safetensors","b":"2.safetensors"}})";
  hub_.files["added_tokens.json"] = "";
  for (const char* name :
       {"config.json", "hf_quant_config.json", "tokenizer.json", "chat_template.jinja", "1.safetensors",
        "2.safetensors", "params.json", "consolidated.safetensors", "additional_chat_templates/tool_use.jinja",
        "additional_chat_templates/notes.md", "README.md", "onnx/config.json", "tekken.json", "tokenizer.model"}) {
    hub_.files[name] = name;
  }
  ASSERT_OK(Get());
  EXPECT_THAT(Downloads(), UnorderedElementsAre("config.json", "hf_quant_config.json", "tokenizer.json",
                                                "chat_template.jinja", "additional_chat_templates/tool_use.jinja",
                                                "model.safetensors.index.json", "1.safetensors", "2.safetensors"));
  EXPECT_EQ(Contents(snapshot_ / "added_tokens.json"), "");
}

TEST_F(FetchTest, AQuantizersOwnConfigComes) {
  hub_.files = {
      {"config.json", "a"}, {"quantize_config.json", "b"}, {"quant_config.json", "c"}, {"model.safetensors", "d"}};
  ASSERT_OK(Get());
  EXPECT_THAT(Downloads(),
              UnorderedElementsAre("config.json", "quantize_config.json", "quant_config.json", "model.safetensors"));
}

TEST_F(FetchTest, MistralsOwnLayoutComesIfThereIsNoOther) {
  hub_.files["consolidated.safetensors.index.json"] = R"({"weight_map":{"a":"consolidated-1.safetensors"}})";
  for (const char* name : {"params.json", "config.json", "consolidated-1.safetensors", "consolidated.00.pth",
                           "tokenizer.model.v3", "tokenizer.model.v1"}) {
    hub_.files[name] = name;
  }
  EXPECT_EQ(Must(Get()), snapshot_);
  EXPECT_THAT(Downloads(), UnorderedElementsAre("params.json", "tokenizer.model.v3", "consolidated-1.safetensors",
                                                "consolidated.safetensors.index.json"));
}

TEST_F(FetchTest, AutoGptqsOneFileComesUnderAnyName) {
  hub_.files = {{"config.json", "a"}, {"quantize_config.json", "b"}, {"gptq_model-4bit-128g.safetensors", "c"}};
  EXPECT_EQ(Must(Get()), snapshot_);
  EXPECT_THAT(Downloads(), ElementsAre("config.json", "quantize_config.json", "gptq_model-4bit-128g.safetensors"));
}

TEST_F(FetchTest, ASingleFileWinsOverAStaleIndex) {
  hub_.files = {{"config.json", "a"},
                {"model.safetensors", "b"},
                {"model.safetensors.index.json", R"({"weight_map":{"a":"1.safetensors","b":"2.safetensors"}})"},
                {"1.safetensors", "c"}};
  ASSERT_OK(Get());
  EXPECT_THAT(Downloads(), ElementsAre("config.json", "model.safetensors"));
}

TEST_F(FetchTest, AWholeSetOfShardsServesWithAnIndexOfAnotherSaveOrWithNone) {
  hub_.files = {
      {"config.json", "a"}, {"model-00001-of-00002.safetensors", "b"}, {"model-00002-of-00002.safetensors", "c"}};
  ASSERT_OK(Get());
  EXPECT_EQ(Downloads().size(), 3);
  fs::remove_all(repository_);
  hub_.files["model.safetensors.index.json"] = R"({"weight_map":{"a":"model-00001-of-00005.safetensors"}})";
  EXPECT_EQ(Contents(Must(Get()) / "model-00002-of-00002.safetensors"), "c");
  fs::remove_all(repository_);
  hub_.files.erase("model-00002-of-00002.safetensors");
  EXPECT_THAT(ErrorOf(Get()), HasSubstr("names model-00001-of-00005.safetensors, which is missing"));
}

TEST_F(FetchTest, AnIndexWithNoShardsDoesNotHideTheGgufFiles) {
  hub_.files["config.json"] = "{}";
  hub_.files["model.safetensors.index.json"] = R"({"weight_map":{"a":"1.safetensors"}})";
  EXPECT_EQ(Must(Get()), snapshot_ / kGguf);
}

TEST_F(FetchTest, AnEncoderComesWithItsModules) {
  const std::vector<std::string> read = {"config.json",
                                         "model.safetensors",
                                         "modules.json",
                                         "sentence_bert_config.json",
                                         "config_sentence_transformers.json",
                                         "1_Pooling/config.json",
                                         "Dense/model.safetensors"};
  for (const std::string& name : read) hub_.files[name] = name;
  hub_.files["modules.json"] = R"([{"path":""},{"path":"1_Pooling"},{"path":"Dense"},{"path":"3_Normalize"}])";
  for (const char* name : {"Dense/pytorch_model.bin", "Dense/old/config.json", "onnx/config.json", "1.json"}) {
    hub_.files[name] = name;
  }
  ASSERT_OK(Get());
  EXPECT_THAT(Downloads(), testing::UnorderedElementsAreArray(read));
}

TEST_F(FetchTest, TekkenComesWhereItIsTheOnlyTokenizer) {
  hub_.files = {{"config.json", "a"}, {"model.safetensors", "b"}, {"tekken.json", "c"}};
  ASSERT_OK(Get());
  EXPECT_THAT(Downloads(), UnorderedElementsAre("config.json", "model.safetensors", "tekken.json"));
}

TEST_F(FetchTest, AllPartsOfAQuantComeWhateverTheirFolderIsCalled) {
  hub_.files = {{"é #1/t-Q8_0-00001-of-00002.gguf", "one"}, {"é #1/t-Q8_0-00002-of-00002.gguf", "two"}};
  const fs::path first = Must(Get("q8_0"));
  EXPECT_EQ(Contents(first), "one");
  EXPECT_EQ(Contents(first.parent_path() / "t-Q8_0-00002-of-00002.gguf"), "two");
  EXPECT_EQ(Downloads().size(), 2);
}

TEST_F(FetchTest, ProgressRisesToTheTotalAndACachedModelNeedsNoRequest) {
  std::vector<int64_t> steps;
  const auto record = [&](std::string_view file, int64_t done, int64_t total) {
    EXPECT_EQ(file, kGguf);
    EXPECT_EQ(total, weights_.size());
    steps.push_back(done);
  };
  const fs::path model = Must(Get("", record));
  ASSERT_GT(steps.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(steps));
  EXPECT_EQ(steps.back(), weights_.size());

  steps.clear();
  hub_.TakeVisits();
  EXPECT_EQ(Must(Get("", record)), model);
  EXPECT_THAT(hub_.TakeVisits(), IsEmpty());
  EXPECT_THAT(steps, IsEmpty());
  EXPECT_THAT(notices_, IsEmpty());
}

TEST_F(FetchTest, OfflineMakesNoRequestAndSaysWhatIsMissing) {
  settings_.offline = true;
  EXPECT_THAT(ErrorOf(Get("Q8_0")), AllOf(HasSubstr("acme/tiny:Q8_0"), HasSubstr("unset HF_HUB_OFFLINE")));
  EXPECT_THAT(hub_.TakeVisits(), IsEmpty());
}

TEST_F(FetchTest, ASnapshotWithoutAListingServesUntilTheHubCanCompleteIt) {
  hub_.files = {{"config.json", "{}"}, {"model.safetensors", "abc"}, {"tokenizer.json", "[]"}};
  scratch_.Write(repository_ / "refs/main", hub_.commit);
  scratch_.Write(snapshot_ / "config.json", "{}");
  scratch_.Write(snapshot_ / "model.safetensors", "abc");
  hub_.api_failures = {{.status = 503}};
  EXPECT_EQ(Must(Get()), snapshot_);
  EXPECT_EQ(hub_.TakeVisits().size(), 1);
  EXPECT_EQ(Must(Get()), snapshot_);
  EXPECT_THAT(Downloads(), ElementsAre("tokenizer.json"));
}

TEST_F(FetchTest, ABlobThatWasCutShortIsFetchedAgain) {
  ASSERT_OK(Get());
  fs::resize_file(blob_, 10);
  EXPECT_TRUE(Contents(Must(Get())) == weights_);
}

TEST_F(FetchTest, ABlobThatChangedIsSummedOnceAndFetchedAgainIfDamaged) {
  ASSERT_OK(Get());
  const auto rewrite = [&](const std::string& contents) {
    const fs::file_time_type before = fs::last_write_time(blob_);
    scratch_.Write(blob_, contents);
    fs::last_write_time(blob_, before + std::chrono::seconds(1));
  };
  rewrite(weights_);
  ASSERT_OK(Get());
  ASSERT_OK(Get());
  EXPECT_THAT(notices_, ElementsAre("checking the cached tiny-Q4_K_M.gguf"));

  rewrite("x" + weights_.substr(1));
  settings_.offline = true;
  EXPECT_THAT(ErrorOf(Get()), HasSubstr("unset HF_HUB_OFFLINE"));
  EXPECT_EQ(notices_.back(), "the cached tiny-Q4_K_M.gguf is damaged");
  settings_.offline = false;
  EXPECT_TRUE(Contents(Must(Get())) == weights_);
}

TEST_F(FetchTest, AFileTooLargeForOneRequestComesInRanges) {
  hub_.files = {{kGguf, "0123456789"}};
  hub_.largest_reply = settings_.range_bytes = 4;
  EXPECT_EQ(Contents(Must(Get())), "0123456789");
  EXPECT_THAT(Downloads(), ElementsAre(Cat(kGguf, " bytes=0-3"), Cat(kGguf, " bytes=4-7"), Cat(kGguf, " bytes=8-")));

  fs::remove_all(repository_);
  hub_.largest_reply = 0;
  hub_.ignore_ranges = true;
  EXPECT_EQ(Contents(Must(Get())), "0123456789");
  EXPECT_EQ(Downloads().size(), 1);
}

TEST_F(FetchTest, CtrlCStopsADownloadAndTheNextResumes) {
  const auto result = Get("", [](std::string_view, int64_t, int64_t) { std::raise(SIGINT); });
  ClearInterrupt();
  EXPECT_TRUE(absl::IsCancelled(result.status()));
  EXPECT_FALSE(fs::exists(blob_));
  const uintmax_t kept = fs::file_size(partial_);
  EXPECT_TRUE(Contents(Must(Get())) == weights_);
  EXPECT_THAT(Downloads(), ElementsAre(kGguf, Cat(kGguf, " bytes=", kept, "-")));
  EXPECT_FALSE(fs::exists(partial_));
}

TEST_F(FetchTest, DroppedConnectionsAreRetriedForAsLongAsTheyBringSomething) {
  hub_.cut_after = 250'000;
  EXPECT_TRUE(Contents(Must(Get())) == weights_);
  EXPECT_GE(Downloads().size(), 8);
}

TEST_F(FetchTest, AServerThatIgnoresRangesRestartsTheFileButNotForever) {
  scratch_.Write(partial_, weights_.substr(0, 1000));
  hub_.ignore_ranges = true;
  hub_.cut_after = 500;
  EXPECT_TRUE(absl::IsUnavailable(Get().status()));
  EXPECT_EQ(Downloads().size(), 5);
  hub_.cut_after = 0;
  EXPECT_TRUE(Contents(Must(Get())) == weights_);
  EXPECT_EQ(Downloads().size(), 1);
}

TEST_F(FetchTest, ABusyServerIsTriedFiveTimes) {
  hub_.api_failures = {{.status = 429}, {.status = 502}};
  hub_.file_failures.assign(9, {.status = 503});
  EXPECT_THAT(ErrorOf(Get()), HasSubstr("HTTP 503 for tiny-Q4_K_M.gguf"));
  EXPECT_THAT(sleeps_, ElementsAre(1, 2, 1, 2, 4, 8));
  EXPECT_TRUE(Contents(Must(Get())) == weights_);
}

// The waits are huggingface_hub's: a second more than RateLimit's t if r is 0, or else than Retry-After.
TEST_F(FetchTest, ARateLimitIsWaitedOutAndTheUserIsTold) {
  hub_.api_failures = {{.status = 429, .headers = {{"RateLimit", R"("api";r=0;t=287)"}, {"Retry-After", "5"}}},
                       {.status = 429, .headers = {{"RateLimit", R"("api";r=40;t=287)"}}}};
  hub_.file_failures = {{.status = 429, .headers = {{"ratelimit", R"("a"; r=1; t=9, "resolvers"; r=0; t=25)"}}},
                        {.status = 503, .headers = {{"RateLimit", R"("api";r=0;t=287)"}, {"Retry-After", "30"}}}};
  EXPECT_TRUE(Contents(Must(Get())) == weights_);
  EXPECT_THAT(sleeps_, ElementsAre(288, 2, 26, 31));
  EXPECT_THAT(notices_, ElementsAre(HasSubstr("waiting 288 seconds"), HasSubstr("26"), HasSubstr("31")));
}

TEST_F(FetchTest, AWaitOfHoursIsReportedInstead) {
  hub_.file_failures = {{.status = 429, .headers = {{"Retry-After", "7200"}}}};
  EXPECT_THAT(ErrorOf(Get()), HasSubstr("run the command again in 7200 seconds"));
  EXPECT_THAT(sleeps_, IsEmpty());
}

TEST_F(FetchTest, CtrlCEndsAWait) {
  settings_.sleep = Sleep;
  options_.notice = [](std::string_view) { std::raise(SIGINT); };
  hub_.api_failures = {{.status = 429, .headers = {{"Retry-After", "300"}}}};
  const auto result = Get();
  ClearInterrupt();
  EXPECT_TRUE(absl::IsCancelled(result.status()));
}

TEST_F(FetchTest, ADamagedPartialFileIsReplaced) {
  for (const std::string& leftover : {std::string("rubbish"), weights_ + "more"}) {
    fs::remove_all(repository_);
    scratch_.Write(partial_, leftover);
    EXPECT_TRUE(Contents(Must(Get())) == weights_);
  }
}

TEST_F(FetchTest, WrongContentsAreRefusedAndLeaveNothing) {
  hub_.files = {{"config.json", "{}"}, {"model.safetensors", "abc"}, {kGguf, "abcd"}};
  hub_.served = {{"config.json", "[]"}, {kGguf, "abce"}};
  EXPECT_THAT(ErrorOf(Get()), HasSubstr("config.json does not match its checksum"));
  EXPECT_THAT(ErrorOf(Get("Q4_K_M")), HasSubstr("tiny-Q4_K_M.gguf does not match its checksum"));
  hub_.served[kGguf] = "abcde";
  EXPECT_THAT(ErrorOf(Get("Q4_K_M")), HasSubstr("is longer than its 4 bytes"));
  EXPECT_TRUE(fs::is_empty(repository_ / "blobs"));
}

TEST_F(FetchTest, ADownloadThatCannotFitIsRefusedBeforeItStarts) {
  hub_.raw_tree = Cat(R"([{"type":"file","path":"a.gguf","size":281474976710656,"oid":")", hub_.commit, "\"}]");
  EXPECT_THAT(ErrorOf(Get()), AllOf(HasSubstr("needs 268435456 MiB"), HasSubstr("free some disk space")));
  EXPECT_THAT(Downloads(), IsEmpty());
}

TEST_F(FetchTest, ADiskThatFillsUpIsReportedAndLosesNothing) {
  rlimit original = {};
  getrlimit(RLIMIT_FSIZE, &original);
  const rlimit small = {100'000, original.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const auto result = Get();
  setrlimit(RLIMIT_FSIZE, &original);
  EXPECT_THAT(ErrorOf(result), HasSubstr("free some disk space"));
  EXPECT_TRUE(Contents(Must(Get())) == weights_);
  EXPECT_THAT(Downloads(), ElementsAre(kGguf, Cat(kGguf, " bytes=100000-")));
}

TEST_F(FetchTest, AFileThatAnotherIsDownloadingIsAwaited) {
  auto lock = Must(FileLock::Acquire(settings_.cache / ".locks/models--acme--tiny" / Cat(Sha256(weights_), ".lock")));
  const auto finish_the_other = [&](std::string_view, int64_t, int64_t) {
    if (lock) scratch_.Write(blob_, weights_);
    lock.reset();
  };
  EXPECT_TRUE(Contents(Must(Get("", finish_the_other))) == weights_);
  EXPECT_THAT(Downloads(), IsEmpty());
}

TEST_F(FetchTest, TwoFetchesAtOnceDownloadOnce) {
  auto other = std::async(std::launch::async, [&] { return Get(); });
  EXPECT_TRUE(Contents(Must(Get())) == weights_);
  EXPECT_OK(other.get());
  EXPECT_THAT(Downloads(), ElementsAre(kGguf));
}

TEST_F(FetchTest, TheTokenGoesToTheHubButNotWhereItRedirects) {
  MockHub storage;
  storage.files = hub_.files;
  hub_.redirect_files_to = storage.endpoint();
  settings_.token = "hf_secret";
  scratch_.Write(partial_, weights_.substr(0, 7));
  EXPECT_TRUE(Contents(Must(Get())) == weights_);
  EXPECT_THAT(hub_.TakeVisits(),
              AllOf(testing::SizeIs(3), Each(Field(&MockHub::Visit::authorization, "Bearer hf_secret"))));
  EXPECT_THAT(storage.TakeVisits(), ElementsAre(testing::FieldsAre(kGguf, "bytes=7-", "")));
}

TEST_F(FetchTest, AnExpiredTokenIsSentOnceAndDoesNotStopAPublicModel) {
  hub_.expired_token = settings_.token = "hf_oauth_old";
  EXPECT_TRUE(Contents(Must(Get())) == weights_);
  EXPECT_EQ(std::ranges::count(hub_.TakeVisits(), "Bearer hf_oauth_old", &MockHub::Visit::authorization), 1);
  EXPECT_THAT(notices_, ElementsAre(HasSubstr("hf auth whoami")));
}

TEST_F(FetchTest, AnExpiredTokenIsBlamedForAGatedOrPrivateModel) {
  hub_.expired_token = settings_.token = "hf_oauth_old";
  hub_.gated = true;
  EXPECT_THAT(ErrorOf(Get()), AllOf(HasSubstr("is gated"), HasSubstr("expired"), HasSubstr("hf auth whoami")));
  hub_.api_failures = {{.status = 401}};
  EXPECT_THAT(ErrorOf(Get()), AllOf(HasSubstr("cannot find acme/tiny"), HasSubstr("hf auth whoami")));
}

TEST_F(FetchTest, AWithheldTokenIsNeverSent) {
  settings_.token = "hf_secret";
  settings_.withhold_token = hub_.gated = true;
  EXPECT_THAT(ErrorOf(Get()), HasSubstr("unset HF_HUB_DISABLE_IMPLICIT_TOKEN"));
  EXPECT_THAT(hub_.TakeVisits(), AllOf(testing::SizeIs(3), Each(Field(&MockHub::Visit::authorization, ""))));
}

TEST_F(FetchTest, ATokenCannotAddAHeader) {
  settings_.token = "hf_secret\r\nRange: bytes=1-";
  EXPECT_THAT(ErrorOf(Get()), AllOf(HasSubstr("check HF_TOKEN"), testing::Not(HasSubstr("secret"))));
  EXPECT_THAT(hub_.TakeVisits(), IsEmpty());
}

TEST_F(FetchTest, AMirrorThatListsOnlyTheBranchServesToo) {
  hub_.lists_only_main = true;
  for (int i = 0; i < 10; ++i) hub_.files[Cat("notes-", i, ".txt")] = "";
  EXPECT_EQ(Must(Get()), snapshot_ / kGguf);
  EXPECT_EQ(Contents(blob_), weights_);
}

TEST_F(FetchTest, ARefusalSaysWhatToDo) {
  hub_.file_failures = {{.status = 401, .error_code = "GatedRepo"}, {.status = 403, .error_code = "GatedRepo"}};
  EXPECT_THAT(ErrorOf(Get()), HasSubstr(Cat("accept its terms at ", hub_.endpoint(), "/acme/tiny then set HF_TOKEN")));
  settings_.token = "hf_secret";
  EXPECT_THAT(ErrorOf(Get()), HasSubstr("with the account that your HF_TOKEN belongs to"));
  EXPECT_THAT(ErrorOf(Fetch({.repository = "acme/other"}, settings_)),
              AllOf(HasSubstr("cannot find acme/other"), HasSubstr("check the spelling")));
  hub_.raw_tree = R"([{"type":"file","path":"a.gguf","size":1,"lfs":{"oid":"********"}}])";
  EXPECT_THAT(ErrorOf(Get()), HasSubstr("acme/tiny is gated"));
}

TEST_F(FetchTest, PathsFromTheServerCannotLeaveTheCache) {
  for (const std::string& path : {std::string("../../../../a.gguf"), Cat(scratch_.path(), "/a.gguf")}) {
    hub_.files = {{path, "x"}};
    EXPECT_THAT(ErrorOf(Get()), HasSubstr("has neither a GGUF model"));
  }
  hub_.files = {{"config.json", "{}"},
                {"../a.safetensors", "x"},
                {"b.safetensors", "y"},
                {"model.safetensors.index.json", R"({"weight_map":{"a":"../a.safetensors"}})"}};
  EXPECT_THAT(ErrorOf(Get()), HasSubstr("names ../a.safetensors, which is missing"));
  EXPECT_THAT(Downloads(), UnorderedElementsAre("config.json", "model.safetensors.index.json"));
}

TEST_F(FetchTest, AMalformedListingIsRefusedBeforeAnythingIsWritten) {
  const std::string oid = Cat(R"("oid":")", hub_.commit, "\"");
  for (const std::string& tree : {
           std::string("<html>Sign in</html>"),
           std::string(100'000, '['),
           Cat(R"([{"type":"file","path":"a.gguf","size":1,"oid":"../../../a"}])"),
           Cat(R"([{"type":"file","path":"a.gguf","size":1,"lfs":{"oid":"../a"},)", oid, "}]"),
           Cat(R"([{"type":"file","path":"a.gguf","size":-1,)", oid, "}]"),
       }) {
    hub_.raw_tree = tree;
    EXPECT_THAT(ErrorOf(Get()), HasSubstr("did not send a valid list"));
  }
  hub_.raw_tree.clear();
  hub_.commit = "../../../a";
  EXPECT_THAT(ErrorOf(Get()), HasSubstr("did not send a valid list"));
  EXPECT_TRUE(fs::is_empty(scratch_.path()));
}

}  // namespace
}  // namespace gemcut::hub
