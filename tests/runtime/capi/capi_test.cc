// The C API's edges, under the sanitizers. What it computes is tested through the bindings.
#include "runtime/artifact/format.h"
#include "runtime/capi/gemcut.h"
#include "runtime/capi/media.h"
#include "tests/support/old_artifact.h"

namespace gemcut {
namespace {

gemcut_code CodeOf(gemcut_error* error) {
  const gemcut_code code = gemcut_error_code(error);
  if (error != nullptr) EXPECT_THAT(gemcut_error_message(error), testing::HasSubstr("; "));
  gemcut_error_free(error);
  return code;
}

std::string ArtifactOf(uint32_t version) { return Fixture(Cat("artifacts/gemma2-v", version, ".gemcut")).string(); }

constexpr size_t kVocabulary = 96;
constexpr float kUntouched = 7777;

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_OLD_ARTIFACT_RUNS();
    ASSERT_EQ(CodeOf(gemcut_open(path_.c_str(), nullptr, nullptr, &model_)), GEMCUT_OK);
    ASSERT_EQ(CodeOf(gemcut_session_new(model_, nullptr, &session_)), GEMCUT_OK);
  }
  void TearDown() override {
    gemcut_close(model_);  // Before its session, which is allowed.
    gemcut_session_free(session_);
  }

  gemcut_code Step(const std::vector<int32_t>& ids, size_t wanted, size_t size, gemcut_watch* watch = nullptr) {
    logits_.assign(size, kUntouched);
    return CodeOf(gemcut_session_step(session_, ids.data(), ids.size(), wanted, logits_.data(), size, watch));
  }

  const std::string path_ = ArtifactOf(1);
  gemcut_model* model_ = nullptr;
  gemcut_session* session_ = nullptr;
  std::vector<float> logits_;
};

TEST_F(CApi, AnArtifactOfEveryFormatVersionRuns) {
  ASSERT_EQ(Step({2, 17}, 1, kVocabulary), GEMCUT_OK);
  const std::vector<float> expected = logits_;
  for (uint32_t version = 1; version <= kFormatVersion; ++version) {
    TearDown();
    ASSERT_EQ(CodeOf(gemcut_open(ArtifactOf(version).c_str(), nullptr, nullptr, &model_)), GEMCUT_OK);
    ASSERT_EQ(CodeOf(gemcut_session_new(model_, nullptr, &session_)), GEMCUT_OK);
    ASSERT_EQ(Step({2, 17}, 1, kVocabulary), GEMCUT_OK);
    EXPECT_THAT(logits_, testing::Pointwise(testing::FloatNear(1e-2), expected));
  }
}

TEST_F(CApi, DamagedWeightsAreRefused) {
  const ScratchFolder folder;
  const std::string damaged = Patched(Contents(path_), OldArtifact()->manifest().weights()->offset(), 12345);
  gemcut_model* model = nullptr;
  gemcut_error* error = gemcut_open(folder.Write("a.gemcut", damaged).string().c_str(), nullptr, nullptr, &model);
  ASSERT_NE(error, nullptr);
  EXPECT_THAT(gemcut_error_message(error), testing::HasSubstr("checksum of its weights"));
  gemcut_error_free(error);
}

TEST_F(CApi, AFailedStepWritesAndAppendsNothing) {
  const auto expect_nothing = [&] {
    EXPECT_THAT(logits_, testing::Each(kUntouched));
    EXPECT_EQ(gemcut_session_length(session_), 0);
  };
  for (const size_t size : {2 * kVocabulary - 1, 2 * kVocabulary + 1, kVocabulary}) {
    EXPECT_EQ(Step({2, 17}, 2, size), GEMCUT_WRONG_SIZE);
    expect_nothing();
  }
  for (const std::vector<int32_t>& ids : {{2, 96}, {2, -1}, {}, std::vector<int32_t>(257, 2)}) {
    EXPECT_EQ(Step(ids, 1, kVocabulary), GEMCUT_INVALID);
    expect_nothing();
  }
  gemcut_watch* watch = nullptr;
  ASSERT_EQ(CodeOf(gemcut_watch_new(nullptr, nullptr, &watch)), GEMCUT_OK);
  gemcut_watch_cancel(watch);
  EXPECT_EQ(Step({2}, 1, kVocabulary, watch), GEMCUT_CANCELLED);
  expect_nothing();
  gemcut_watch_free(watch);
}

TEST_F(CApi, LoadingIsReportedAndMayBeCancelledFromTheCallback) {
  gemcut_watch* watch = nullptr;
  const auto cancel = [](void* user, const char* stage, int64_t done, int64_t total) {
    EXPECT_STREQ(stage, "weights");
    EXPECT_TRUE(0 <= done && done <= total);
    gemcut_watch_cancel(*static_cast<gemcut_watch**>(user));
  };
  ASSERT_EQ(CodeOf(gemcut_watch_new(cancel, static_cast<void*>(&watch), &watch)), GEMCUT_OK);
  gemcut_session* session = nullptr;
  EXPECT_EQ(CodeOf(gemcut_session_new(model_, watch, &session)), GEMCUT_CANCELLED);
  EXPECT_EQ(session, nullptr);
  gemcut_watch_free(watch);
}

template <typename Struct>
struct Grown {
  Struct known = {.struct_size = sizeof(Grown)};
  int64_t later = 0;
};

TEST_F(CApi, AStructFromALaterHeaderWorksUnlessItAsksForMore) {
  Grown<gemcut_options> options;
  Grown<gemcut_memory> memory = {.later = 5};
  options.known.context_size = 64;
  ASSERT_EQ(CodeOf(gemcut_estimate(path_.c_str(), &options.known, &memory.known)), GEMCUT_OK);
  EXPECT_EQ(memory.known.context_size, 64);
  EXPECT_EQ(memory.known.struct_size, sizeof memory);
  EXPECT_EQ(memory.later, 0);
  options.later = 1;
  EXPECT_EQ(CodeOf(gemcut_estimate(path_.c_str(), &options.known, &memory.known)), GEMCUT_INVALID);
  gemcut_info unsized = {};
  EXPECT_EQ(CodeOf(gemcut_describe(model_, &unsized)), GEMCUT_INVALID);
}

TEST_F(CApi, AnErrorNamesTheFieldOfTheOptions) {
  const auto error_of = [&](gemcut_options options) {
    options.struct_size = sizeof options;
    gemcut_model* model = nullptr;
    gemcut_error* error = gemcut_open(path_.c_str(), &options, nullptr, &model);
    std::string message = gemcut_error_message(error);
    gemcut_error_free(error);
    gemcut_close(model);
    return message;
  };
  EXPECT_THAT(error_of({.context_size = 257}), testing::EndsWith("; give `context_size` from 1 to 256"));
  EXPECT_THAT(error_of({.device = "cuda"}), testing::HasSubstr("; give `device` cpu, vulkan"));
  EXPECT_THAT(error_of({.parallel = -1}), testing::StartsWith("`parallel` is -1"));
}

TEST(CApiMedia, RawDataOfTheWrongSizeAndFilesOfNoKindAreRefused) {
  const std::array<uint8_t, 12> rgb = {};
  const std::vector<float> samples(1601);
  gemcut_medium* medium = nullptr;
  for (gemcut_error* error : {gemcut_image_from_pixels(rgb.data(), 11, 2, 2, nullptr, &medium),
                              gemcut_image_from_pixels(rgb.data(), 12, -2, -2, nullptr, &medium),
                              gemcut_image_from_pixels(nullptr, 12, 2, 2, nullptr, &medium),
                              gemcut_image_from_pixels(rgb.data(), 12, 2, 2, nullptr, nullptr),
                              gemcut_audio_from_samples(samples.data(), 1601, 2, 16000, nullptr, &medium),
                              gemcut_audio_from_samples(samples.data(), 1600, 0, 16000, nullptr, &medium),
                              gemcut_audio_from_samples(samples.data(), 1600, 1, 0, nullptr, &medium),
                              gemcut_image_from_file(rgb.data(), 12, "a.jpg", &medium),
                              gemcut_audio_from_file(nullptr, 0, nullptr, &medium)}) {
    EXPECT_EQ(CodeOf(error), GEMCUT_INVALID);
  }
  EXPECT_EQ(medium, nullptr);
}

TEST(CApiMedia, AttachmentsGoToTheirPlacesInTheirOrder) {
  const std::array<uint8_t, 3> rgb = {};
  gemcut_medium* medium = nullptr;
  ASSERT_EQ(CodeOf(gemcut_image_from_pixels(rgb.data(), 3, 1, 1, nullptr, &medium)), GEMCUT_OK);
  OrderedJson body =
      OrderedJson::parse(R"({"messages": [{"content": "a"}, {"content": [{"text": "b"}, {"text": "c"}]}]})");
  const std::vector<gemcut_attachment> attachments = {{medium, 1, 9}, {medium, 0, 0}, {medium, 1, 1},
                                                      {medium, 0, 0}, {medium, 1, 9}, {medium, 0, 1}};
  ASSERT_OK(capi::Attach(attachments, body));
  std::string order;
  for (const OrderedJson& message : body["messages"]) {
    for (const OrderedJson& part : message["content"]) order += part.value("text", JsonText(part.value("index", 0)));
    order += "|";
  }
  EXPECT_EQ(order, "13a5|b2c04|");
  EXPECT_THAT(ErrorOf(capi::Attach(std::vector<gemcut_attachment>{{medium, 2, 0}}, body)),
              testing::HasSubstr("message 2 of 2"));
  gemcut_medium_free(medium);
}

TEST_F(CApi, WhatIsMissingIsAnErrorAndNoCrash) {
  gemcut_model* other = nullptr;
  gemcut_reply* reply = nullptr;
  size_t count = 0;
  EXPECT_EQ(CodeOf(gemcut_open("no such file", nullptr, nullptr, &other)), GEMCUT_NOT_FOUND);
  EXPECT_EQ(CodeOf(gemcut_open(Fixture("artifacts/README.md").string().c_str(), nullptr, nullptr, &other)),
            GEMCUT_INVALID);
  for (gemcut_error* error :
       {gemcut_open(nullptr, nullptr, nullptr, &other), gemcut_open(path_.c_str(), nullptr, nullptr, nullptr),
        gemcut_describe(nullptr, nullptr), gemcut_session_new(nullptr, nullptr, nullptr),
        gemcut_session_step(session_, nullptr, 1, 0, nullptr, 0, nullptr), gemcut_session_rewind(session_, 1),
        gemcut_tokenize(model_, "a", 1, 0, nullptr, 0, &count), gemcut_chat(model_, nullptr, 0, "[", nullptr, &reply),
        gemcut_chat(model_, nullptr, 0, nullptr, nullptr, &reply), gemcut_reply_next(nullptr, nullptr),
        gemcut_embed(model_, nullptr, nullptr, 0, nullptr, nullptr, 0, nullptr), gemcut_reply_poll(nullptr, nullptr),
        gemcut_response_read(nullptr, nullptr, nullptr)}) {
    EXPECT_EQ(CodeOf(error), GEMCUT_INVALID);
  }
  EXPECT_EQ(other, nullptr);
}

}  // namespace
}  // namespace gemcut
