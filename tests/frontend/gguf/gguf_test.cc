// The GGUF container: metadata, parts, damage and limits.

#include "frontend/gguf/gguf.h"

#include "tests/support/writers.h"

namespace gemcut {
namespace {

using testing::ElementsAre;

class Gguf : public testing::Test {
 protected:
  absl::StatusOr<Checkpoint> Open(const std::string& contents) {
    return OpenCheckpoint(folder_.Write("model.gguf", contents));
  }
  std::string ErrorWith(const std::string& key, const std::string& value) {
    GgufWriter writer = model_;
    writer.metadata[key] = value;
    return ErrorOf(Open(writer.Contents()));
  }
  std::string ErrorWithTensor(const GgufWriter::Tensor& tensor) {
    model_.tensors["output.weight"] = tensor;
    return ErrorOf(Open(model_.Contents()));
  }

  ScratchFolder folder_;
  GgufWriter model_ = GgufWriter::Model("llama");
};

TEST_F(Gguf, MetadataOfEveryTypeIsRead) {
  const GgufWriter writer = {.metadata = {{"u8", Raw(0) + Raw<uint8_t>(200)},
                                          {"i8", Raw(1) + Raw<int8_t>(-2)},
                                          {"u16", Raw(2) + Raw<uint16_t>(60000)},
                                          {"i16", Raw(3) + Raw<int16_t>(-3)},
                                          {"u32", U32(4294967295)},
                                          {"u64", Raw(10) + Raw(~uint64_t{0})},
                                          {"i64", Raw(11) + Raw<int64_t>(-5)},
                                          {"f64", Raw(12) + Raw(0.25)},
                                          {"flag", Bool(true)},
                                          {"ids", Array(5, 2, Raw(7) + Raw(-1))},
                                          {"words", Array(8, 3, Sized("é") + Sized("") + Sized("b"))}}};
  const auto file = Must(GgufFile::Open(folder_.Write("vocabulary.gguf", writer.Contents())));
  for (const auto& [key, value] : std::map<std::string, int64_t>{
           {"u8", 200}, {"i8", -2}, {"u16", 60000}, {"i16", -3}, {"u32", 4294967295}, {"i64", -5}}) {
    EXPECT_EQ(Must(file->Get<int64_t>(key)), value);
  }
  EXPECT_EQ(Must(file->Get<float>("f64")), 0.25f);
  EXPECT_EQ(Must(file->Get<float>("i8")), -2);
  EXPECT_TRUE(Must(file->Get<bool>("flag", false)));
  EXPECT_EQ(Must(file->Get<int32_t>("absent", 9)), 9);
  EXPECT_THAT(Must(file->GetArray<int32_t>("ids")), ElementsAre(7, -1));
  EXPECT_THAT(Must(file->GetArray<std::string_view>("words")), ElementsAre("é", "", "b"));

  EXPECT_THAT(ErrorOf(file->Get<int32_t>("u32")), Explains({"vocabulary.gguf", "u32 is not a 32-bit integer"}));
  EXPECT_THAT(ErrorOf(file->Get<int64_t>("u64")), Explains({"u64 is not"}));
  EXPECT_THAT(ErrorOf(file->Get<int32_t>("ids")), Explains({"ids is not"}));
  EXPECT_THAT(ErrorOf(file->GetArray<float>("words")), Explains({"words is not a number array"}));
  EXPECT_THAT(ErrorOf(file->Get<bool>("absent")), Explains({"absent is missing"}));
}

TEST_F(Gguf, AVocabularyOpensAsAFileButNotAsAModel) {
  SKIP_WITHOUT_SHARED_DATA();
  const auto path = SharedData("tokenizers/gguf/ggml-vocab-llama-spm.gguf");
  const auto file = Must(GgufFile::Open(path));
  const auto tokens = Must(file->GetArray<std::string_view>("tokenizer.ggml.tokens"));
  ASSERT_EQ(tokens.size(), 32000);
  EXPECT_EQ(tokens[2], "</s>");
  EXPECT_THAT(ErrorOf(OpenCheckpoint(path)), Explains({"holds no weights"}));
}

TEST_F(Gguf, Version2AndOtherAlignmentsAreRead) {
  model_.version = 2;
  model_.alignment = 4096;
  model_.metadata["general.alignment"] = U32(4096);
  EXPECT_EQ(ValuesOf(Must(Open(model_.Contents())), "embed_tokens.weight")[39], 39);
}

TEST_F(Gguf, WhatIsNotGgufIsCalledWhatItIs) {
  EXPECT_THAT(ErrorOf(Open("")), Explains({"model.gguf is empty"}));
  EXPECT_THAT(ErrorOf(Open("\n<!DOCTYPE html><html>")), Explains({"model.gguf is a web page"}));
  EXPECT_THAT(ErrorOf(Open("version https://git-lfs.github.com/spec/v1\n")), Explains({"model.gguf is a Git LFS"}));
  EXPECT_THAT(ErrorOf(Open("PK\3\4...")), Explains({"not a GGUF file", R"("PK\x03\x04")"}));
  EXPECT_THAT(ErrorOf(Open(GgufWriter{.version = 1}.Contents())), Explains({"GGUF version 1"}));
  EXPECT_THAT(ErrorOf(Open(GgufWriter{.version = 3 << 24}.Contents())), Explains({"big-endian"}));
  EXPECT_THAT(ErrorOf(OpenCheckpoint(folder_.path() / "absent.gguf")), Explains({"absent.gguf", "No such file"}));
}

TEST_F(Gguf, ACutFileIsRefusedWithBothSizes) {
  model_.Add("output.weight", {5, 8});
  const std::string whole = model_.Contents();
  EXPECT_THAT(ErrorOf(Open(whole.substr(0, whole.size() - 200))),
              Explains({"model.gguf", Cat("has ", whole.size() - 200, " bytes but needs at least ", whole.size())}));
  EXPECT_THAT(ErrorOf(Open(whole.substr(0, 20))), Explains({"model.gguf", "has 20 bytes but needs at least 24"}));
}

TEST_F(Gguf, NoCutOrChangedByteCausesACrash) {
  model_.metadata["llama.attention.sliding_window"] = U32(4);
  model_.metadata["llama.attention.sliding_window_pattern"] = Array(7, 2, Raw(true) + Raw(false));
  model_.metadata["tokenizer.ggml.tokens"] = Array(8, 2, Sized("a") + Sized("b"));
  model_.Add("blk.1.attn_qkv.bias", {16});
  model_.Add("rope_freqs.weight", {1}, 1);
  model_.tensors["output.weight"] = {{1, 32}, std::string(18, 'x'), 2};
  ExpectSurvivesDamage(folder_, "model.gguf", model_.Contents(), model_.Header().size());
}

TEST_F(Gguf, CountsAreCheckedBeforeAllocating) {
  const std::string start = "GGUF" + Raw(3);
  const std::string huge = Raw(~uint64_t{0});
  const std::string zero = Raw<uint64_t>(0);
  EXPECT_THAT(ErrorOf(Open(start + huge + zero)), Explains({"tensors, over the limit of 65536"}));
  EXPECT_THAT(ErrorOf(Open(start + zero + huge)), Explains({"metadata keys, over the limit of 65536"}));
  EXPECT_THAT(ErrorWith("x", Raw(8) + huge), Explains({"bytes of header, over the limit of 268435456"}));
  EXPECT_THAT(ErrorWith("x", Array(10, uint64_t{1} << 61, "")), Explains({"array, over the limit of 16777216"}));
  EXPECT_THAT(ErrorWith("x", Array(9, 1, "")), Explains({"nested metadata arrays"}));
  EXPECT_THAT(ErrorWith("x", Raw(13)), Explains({"unknown type 13"}));
  EXPECT_THAT(ErrorWith("general.alignment", U32(0)), Explains({"general.alignment is 0"}));
  EXPECT_THAT(ErrorWith("split.count", U32(60000)), Explains({"60000 parts, over the limit"}));
  const std::string entry = Sized("x") + U32(1);
  EXPECT_THAT(ErrorOf(Open(start + zero + Raw<uint64_t>(2) + entry + entry)), Explains({R"("x" appears twice)"}));
}

TEST_F(Gguf, ImpossibleTensorsAreRefused) {
  EXPECT_THAT(ErrorWithTensor({.shape = {1LL << 32, 1LL << 32}}), Explains({"output.weight", "over the limit"}));
  EXPECT_THAT(ErrorWithTensor({.shape = {-1, -1}}), Explains({"[-1, -1]"}));
  EXPECT_THAT(ErrorWithTensor({.shape = std::vector<int64_t>(9, 1)}), Explains({"9 dimensions"}));
  EXPECT_THAT(ErrorWithTensor({{2, 16}, std::string(18, 0), 2}), Explains({"not whole q4_0 blocks"}));
  EXPECT_THAT(ErrorWithTensor({{5, 8}, "short"}), Explains({"overlaps"}));
}

TEST_F(Gguf, AnUnsupportedTypeIsNamedWithOneToUse) {
  EXPECT_THAT(ErrorWithTensor({{1, 256}, "", 34}), Explains({"tq1_0", "output.weight", "Q4_K_M"}));
  EXPECT_THAT(ErrorWithTensor({{1, 256}, "", 24}), Explains({"type i8", "Q8_0"}));
  EXPECT_THAT(ErrorWithTensor({{1, 256}, "", 999}), Explains({"type number 999"}));
}

TEST_F(Gguf, TypeNumbersAreThoseOfGgml) {
  const std::map<uint32_t, std::string> types = {
      {0, "f32"},     {1, "f16"},    {2, "q4_0"},   {3, "q4_1"},  {6, "q5_0"},     {7, "q5_1"},    {8, "q8_0"},
      {12, "q4_k"},   {13, "q5_k"},  {14, "q6_k"},  {30, "bf16"}, {10, "q2_k"},    {11, "q3_k"},   {20, "iq4_nl"},
      {23, "iq4_xs"}, {39, "mxfp4"}, {40, "nvfp4"}, {43, "f8"},   {16, "iq2_xxs"}, {17, "iq2_xs"}, {18, "iq3_xxs"},
      {19, "iq1_s"},  {21, "iq3_s"}, {22, "iq2_s"}, {29, "iq1_m"}};
  for (const auto& [number, name] : types) {
    model_.tensors["output.weight"] = {{1, 256}, std::string(1024, 0), number};
    EXPECT_EQ(Must(Open(model_.Contents())).tensors.at("lm_head.weight").encoding->name, name);
  }
}

class SplitGguf : public Gguf {
 protected:
  SplitGguf() {
    parts_ = {model_, {}, {}};
    parts_[1].Add("blk.0.attn_norm.weight", {8}, 100);
    parts_[2].Add("output_norm.weight", {8}, 200);
    for (int i = 0; i < 3; ++i) {
      parts_[i].metadata.insert({{"split.no", U32(i)}, {"split.count", U32(3)}, {"split.tensors.count", U32(3)}});
      folder_.Write(Part(i + 1), parts_[i].Contents());
    }
  }
  std::filesystem::path Part(int number) { return folder_.path() / Cat("my model-0000", number, "-of-00003.gguf"); }

  std::vector<GgufWriter> parts_;
};

TEST_F(SplitGguf, LoadsWholeFromAnyPartOrItsFolder) {
  const std::string fingerprint = Must(OpenCheckpoint(Part(1))).fingerprint;
  for (const auto& path : {Part(1), Part(2), Part(3), folder_.path()}) {
    const Checkpoint checkpoint = Must(OpenCheckpoint(path));
    EXPECT_EQ(checkpoint.name, "my model");
    EXPECT_EQ(checkpoint.gguf->path(), Part(1));
    EXPECT_EQ(checkpoint.fingerprint, fingerprint);
    EXPECT_EQ(ValuesOf(checkpoint, "layers.0.input_layernorm.weight")[1], 101);
    EXPECT_EQ(ValuesOf(checkpoint, "norm.weight")[1], 201);
  }
}

TEST_F(SplitGguf, AMissingPartIsNamed) {
  std::filesystem::remove(Part(3));
  EXPECT_THAT(ErrorOf(OpenCheckpoint(Part(1))), Explains({Part(3), "part 3 of 3", "missing"}));
}

TEST_F(SplitGguf, PartsJoinedByHandNameThePartNeeded) {
  EXPECT_THAT(ErrorOf(Open(parts_[0].Contents() + parts_[1].Contents() + parts_[2].Contents())),
              Explains({"joined", "model-00002-of-00003.gguf"}));
}

TEST_F(SplitGguf, APartFromElsewhereIsNoticed) {
  folder_.Write(Part(2), parts_[2].Contents());
  EXPECT_THAT(ErrorOf(OpenCheckpoint(Part(1))), Explains({Part(2), "holds part 3 of 3"}));
  parts_[1].Add("blk.1.attn_norm.weight", {8});
  folder_.Write(Part(2), parts_[1].Contents());
  EXPECT_THAT(ErrorOf(OpenCheckpoint(Part(1))), Explains({"expects 3 tensors", "hold 4"}));
}

TEST_F(Gguf, AMergedFileIsWhole) { EXPECT_EQ(ErrorWith("split.count", U32(0)), "OK"); }

TEST_F(Gguf, AFolderMeansItsOnlyModel) {
  folder_.Write("config.json", "{}");
  folder_.Write("mmproj-F16.gguf", "");
  folder_.Write("mtp-a.gguf", "");
  folder_.Write("._a.gguf", "");
  const auto path = folder_.Write("a.gguf", model_.Contents());
  EXPECT_EQ(Must(OpenCheckpoint(folder_.path())).path, path);
  folder_.Write("b.gguf", model_.Contents());
  EXPECT_THAT(ErrorOf(OpenCheckpoint(folder_.path())), Explains({"several", "a.gguf, b.gguf"}));
}

}  // namespace
}  // namespace gemcut
