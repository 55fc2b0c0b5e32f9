#include "runtime/executor/engine.h"

#include <cmath>
#include <sstream>

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/platform/interrupt.h"
#include "tests/support/old_artifact.h"

namespace gemcut {
namespace {

using testing::HasSubstr;
using Ids = std::span<const int32_t>;

// The artifact has a window of 8, pages of 64 tokens and a context of 256.
constexpr int64_t kVocabulary = 96;

// Ids that differ at every position for each `variant`, and are never 0.
std::vector<int32_t> Text(int64_t length, int variant = 0) {
  std::vector<int32_t> ids(length);
  for (int64_t i = 0; i < length; ++i) ids[i] = 1 + (i * i + 7 * i + variant) % (kVocabulary - 1);
  return ids;
}

std::vector<float> Logits(Model& model, Ids ids, EntryKind entry = EntryKind::Prefill) {
  std::vector<float> all;
  const auto keep = [&](int64_t /*index*/, LogitsRow logits) {
    all.insert(all.end(), logits.values.begin(), logits.values.end());
    return absl::OkStatus();
  };
  EXPECT_OK(model.Extend(ids, {.entry = entry, .wanted = std::ssize(ids), .sink = keep}));
  return all;
}

// The largest difference, in standard deviations of `expected`.
double Deviations(std::span<const float> logits, std::span<const float> expected) {
  double sum = 0, squares = 0, worst = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    sum += expected[i];
    squares += expected[i] * expected[i];
    worst = std::max<double>(worst, std::abs(logits[i] - expected[i]));
  }
  return worst / std::sqrt(squares / expected.size() - std::pow(sum / expected.size(), 2));
}

class Engine : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_OLD_ARTIFACT_RUNS();
    model_ = Fresh();
  }

  std::unique_ptr<Model> Fresh() const {
    return Must(LoadModel(artifact_, {.pool = Must(StartThreads(2)), .chunk = 16}));
  }
  int64_t length() const { return std::ssize(model_->tokens()); }

  // Continues the model, and expects the bits that a new one gives after the same tokens.
  void ExpectSameAsFresh(int64_t more = 12) {
    const auto fresh = Fresh();
    ASSERT_OK(fresh->Extend(model_->tokens(), {.wanted = 0}));
    const std::vector<int32_t> next = Text(more, 50);
    const std::vector<float> expected = Logits(*fresh, next);
    ASSERT_EQ(expected.size(), more * kVocabulary);
    EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span<const float>(Logits(*model_, next))),
                                   std::as_bytes(std::span(expected))));
  }

  // A prompt, a mark, and a reply long enough to reuse the sliding pages that the mark does not hold.
  void Converse(int64_t prompt) {
    model_ = Fresh();
    ASSERT_OK(model_->Extend(Text(prompt), {}));
    model_->Mark();
    ASSERT_OK(model_->Extend(Text(250 - prompt, 1), {.entry = EntryKind::Decode}));
  }

  std::shared_ptr<const Artifact> artifact_ = OldArtifact();
  std::unique_ptr<Model> model_;
};

TEST_F(Engine, FormatVersionOneStillMatchesTransformers) {
  std::vector<int32_t> ids;
  std::istringstream list(Contents(Fixture("models/gemma2/ids.txt")));
  for (std::string id; std::getline(list, id, ',');) ids.push_back(std::stoi(id));
  const std::string npy = Contents(Fixture("models/gemma2/logits.npy"));
  ASSERT_THAT(npy.substr(0, 128), HasSubstr(Cat("'shape': (", ids.size(), ", ", kVocabulary, ")")));
  std::vector<float> expected(ids.size() * kVocabulary);
  const Bytes values = AsBytes(npy).last(expected.size() * sizeof(float));
  std::memcpy(expected.data(), values.data(), values.size());

  for (const EntryKind entry : {EntryKind::Prefill, EntryKind::Decode}) {
    const std::vector<float> logits = Logits(*Fresh(), ids, entry);
    ASSERT_EQ(logits.size(), expected.size());
    EXPECT_LT(Deviations(logits, expected), 0.02);
  }
}

TEST_F(Engine, RewindReachesTheMarkAndTheTokenBeforeIt) {
  for (const int64_t mark : {1, 64, 65, 71, 72, 73}) {  // The window, or its start, on each side of a page's edge.
    for (const int64_t to : {mark, mark - 1}) {
      SCOPED_TRACE(Cat("from mark ", mark, " to ", to));
      Converse(mark);
      model_->Rewind(to);
      ASSERT_EQ(length(), to);
      ExpectSameAsFresh();
    }
  }
}

TEST_F(Engine, AReplyCanBeRegeneratedAgainAndAgain) {
  Converse(71);
  for (int variant = 2; variant < 5; ++variant) {
    model_->Rewind(70);
    ASSERT_EQ(length(), 70);
    ASSERT_OK(model_->Extend(Text(1), {}));
    model_->Mark();
    ASSERT_OK(model_->Extend(Text(160, variant), {}));
  }
  ExpectSameAsFresh();
}

TEST_F(Engine, RewindGoesFurtherBackOnlyWhereKeysAreForgotten) {
  struct Case {
    int64_t asked, reached;
  };
  for (const auto [asked, reached] : {Case{240, 240}, Case{150, 100}, Case{30, 0}}) {
    SCOPED_TRACE(asked);
    Converse(100);
    model_->Rewind(asked);
    ASSERT_EQ(length(), reached);
    ExpectSameAsFresh();
  }
}

TEST_F(Engine, AShortRewindIsExactWhereverThePagesEnd) {
  for (const int64_t grown : {72, 79, 86, 87, 136}) {
    SCOPED_TRACE(grown);
    model_ = Fresh();
    ASSERT_OK(model_->Extend(Text(grown), {}));
    model_->Rewind(grown - kShortRewind);
    ASSERT_EQ(length(), grown - kShortRewind);
    ExpectSameAsFresh();
  }
}

TEST_F(Engine, ARefusedRequestLeavesNoTrace) {
  ASSERT_OK(model_->Extend(Text(70), {}));
  EXPECT_THAT(ErrorOf(model_->Extend(Text(187), {})), HasSubstr("257 tokens, and the context holds 256; "));
  for (const int32_t id : {-1, 96}) {
    std::vector<int32_t> ids = Text(40);
    ids.back() = id;
    EXPECT_THAT(ErrorOf(model_->Extend(ids, {})), HasSubstr(Cat("token id ", id, " is outside")));
  }
  ASSERT_EQ(length(), 70);
  ExpectSameAsFresh(186);
}

TEST_F(Engine, AFailingSinkStopsAtAWholeChunk) {
  const auto fail = [](int64_t index, LogitsRow logits) {
    std::ranges::fill(logits.values, NAN);
    return index == 70 ? Invalid("no room") : absl::OkStatus();
  };
  EXPECT_EQ(ErrorOf(model_->Extend(Text(100), {.wanted = 100, .sink = fail})), "no room");
  ASSERT_EQ(length(), 80);
  ExpectSameAsFresh();
}

TEST_F(Engine, AnInterruptedRequestStopsAtAWholeChunk) {
  const auto interrupt = [](int64_t done) {
    if (done == 64) NoteInterrupt(Interrupt::kCtrlC);
  };
  EXPECT_TRUE(absl::IsCancelled(model_->Extend(Text(100), {.progress = interrupt})));
  ClearInterrupt();
  ASSERT_EQ(length(), 64);
  ExpectSameAsFresh();
}

TEST_F(Engine, KeysThatOverflowedDoNotReachTheNextRequest) {
  // Token 0 gets an embedding near the largest bf16, which overflows once it is scaled.
  const schema::Weight& table = *TargetOf(*artifact_).weights()->Get(0);
  ASSERT_THAT(table.name()->str(), HasSubstr("embed_tokens"));
  const size_t offset = artifact_->manifest().weights()->offset() + table.offset();
  const ScratchFolder folder;
  artifact_ = Must(
      Artifact::Open(folder.Write("model.gemcut", Patched(Contents(OldArtifactPath()), offset, uint16_t{0x7F00}))));
  model_ = Fresh();

  ASSERT_OK(model_->Extend(Text(20), {}));
  EXPECT_THAT(ErrorOf(model_->Extend(std::vector<int32_t>(16, 0), {})), HasSubstr("not finite; "));
  ASSERT_EQ(length(), 20);
  ExpectSameAsFresh(3);
  model_->Rewind(0);
  ExpectSameAsFresh(3);
}

TEST_F(Engine, OptionsOutOfRangeNameTheirFlag) {
  EXPECT_THAT(ErrorOf(LoadModel(artifact_, {.context_size = 257})), HasSubstr("`context_size` from 1 to 256"));
  EXPECT_THAT(ErrorOf(LoadModel(artifact_, {.chunk = 0})), HasSubstr("--chunk"));
  EXPECT_THAT(ErrorOf(StartThreads(1025)), HasSubstr("`threads` from 1 to 1024"));
}

}  // namespace
}  // namespace gemcut
