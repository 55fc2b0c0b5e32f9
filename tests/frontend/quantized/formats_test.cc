// NVFP4, W4A16 and FP8 in safetensors, and the formats that are refused.

#include <cmath>

#include "tests/frontend/quantized/packed_folder.h"

namespace gemcut {
namespace {

using testing::ElementsAre;

constexpr const char* kCounting = "\x10\x32\x54\x76\x98\xBA\xDC\xFE";  // The codes 0 to 15.
constexpr const char* kE4m3One = "\x38";
constexpr const char* kE4m3OneToEight = "\x38\x40\x48\x50";  // 1, 2, 4 and 8.

std::string Compressed(const std::string& format, const std::string& weights = "") {
  return Cat(R"("quant_method": "compressed-tensors", "format": ")", format,
             R"(", "config_groups": {"a": {"weights": {)", weights, "}}}");
}

class Nvfp4 : public PackedFolder {
 protected:
  Nvfp4() {
    quantization_ = R"("quant_method": "modelopt", "quant_algo": "NVFP4")";
    Set("weight", "U8", {2, 64}, kCounting);
    Set("weight_scale", "F8_E4M3", {2, 8}, Cat(kE4m3OneToEight, "\x30"));
    Set("weight_scale_2", "F32", {}, Floats({4}));
    Set("input_scale", "F32", {}, Floats({9}));
  }
  void UseCompressedTensors(float global_scale) {
    quantization_ = Compressed("nvfp4-pack-quantized");
    Erase("weight");
    Erase("weight_scale_2");
    Set("weight_packed", "U8", {2, 64}, kCounting);
    Set("weight_global_scale", "F32", {1}, Floats({global_scale}));
  }
};

TEST_F(Nvfp4, NeighboursShareAByteAndEachSixteenAScale) {
  EXPECT_EQ(Form("weight"), "2x128 nvfp4");
  const std::vector<float> values = Values("weight");
  EXPECT_THAT(Slice(values, 0, 16), ElementsAre(0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6));
  for (int group = 0; group < 16; ++group)
    EXPECT_EQ(values[16 * group + 2], std::vector({1., 2., 4., 8., .5})[group % 5]);
  EXPECT_FALSE(Must(Open()).config.packed_qat);
}

TEST_F(Nvfp4, ModelOptMultipliesWhereCompressedTensorsDivides) {
  const std::vector<float> weights = Values("weight");
  EXPECT_THAT(Values("weight_scale"), ElementsAre(4));
  UseCompressedTensors(4);
  EXPECT_EQ(Values("weight"), weights);
  EXPECT_THAT(Values("weight_scale"), ElementsAre(0.25));
  UseCompressedTensors(0);
  EXPECT_THAT(Error(), Explains({"weight_global_scale", "too small"}));
}

TEST_F(Nvfp4, ModelOptsOwnFileIsReadAndFingerprinted) {
  quantization_ = "";
  EXPECT_THAT(Error(), Explains({"up_proj.weight_scale", "config"}));
  folder_.Write("hf_quant_config.json", R"({"quantization": {"quant_algo": "NVFP4"}})");
  EXPECT_EQ(Form("weight"), "2x128 nvfp4");
  const std::string fingerprint = Must(Open()).fingerprint;
  folder_.Write("hf_quant_config.json", R"({"quantization": {"quant_algo": "MIXED_PRECISION"}})");
  EXPECT_NE(Must(Open()).fingerprint, fingerprint);
  folder_.Write("hf_quant_config.json", R"({"quantization": {"quant_algo": "W4A16_AWQ"}})");
  EXPECT_THAT(Error(), Explains({"hf_quant_config.json", "W4A16_AWQ", "GGUF"}));
  folder_.Write("hf_quant_config.json", "{");
  EXPECT_THAT(Error(), Explains({"hf_quant_config.json", "cut short"}));
}

TEST_F(Nvfp4, BadSideTensorsAreNamed) {
  for (const char* bad : {"\x7F", "\xB8"}) {
    Set("weight_scale", "F8_E4M3", {2, 8}, std::string(15, *kE4m3One) + bad);
    EXPECT_THAT(Error(), Explains({"weight_scale", "negative or not finite"}));
  }
  Set("weight_scale", "F8_E4M3", {2, 4}, kE4m3One);
  EXPECT_THAT(Error(), Explains({"weight_scale", "[2, 4]", "each 16 weights of [2, 128]"}));
  Set("weight_scale", "F8_E4M3", {16}, kE4m3One);
  EXPECT_THAT(Error(), Explains({"weight_scale", "[16]", "matrix"}));
  Erase("weight_scale_2");
  EXPECT_THAT(Error(), Explains({"weight_scale_2", "is missing"}));
}

TEST_F(Nvfp4, WhatWouldChangeTheMathsIsRefused) {
  Set("svdquant_lora_a", "F32", {1, 128}, Floats({1}));
  EXPECT_THAT(Error(), Explains({"svdquant_lora_a", "does not support"}));
  Set("weight", "U8", {2, 16}, kCounting);
  Set("weight_scale", "F8_E4M3", {2, 2}, kE4m3One);
  EXPECT_THAT(Error(), Explains({"rows of 32", "multiple of 64", "up_proj"}));
  Set("pre_quant_scale", "F32", {128}, Floats({1}));
  EXPECT_THAT(Error(), Explains({"AWQ", "pre_quant_scale"}));
}

class W4a16 : public PackedFolder {
 protected:
  W4a16() {
    quantization_ = Compressed("pack-quantized");
    Set("weight_packed", "I32", {2, 16}, kCounting);
    SetShape(2, 128);
    Set("weight_scale", "F32", {2, 2}, Floats({1, 2, 3, 4}));
  }
  void SetShape(int64_t rows, int64_t columns) { Set("weight_shape", "I64", {2}, Raw(rows) + Raw(columns)); }
};

TEST_F(W4a16, ALargeGroupRepeatsItsScaleInItsOwnType) {
  const std::map<std::string, std::pair<std::string, std::string>> one_to_four = {
      {"F32", {"f32", Floats({1, 2, 3, 4})}},
      {"F16", {"f16", Raw(0x4400'4200'4000'3C00)}},
      {"BF16", {"bf16", Raw(0x4080'4040'4000'3F80)}}};
  for (const auto& [type, scales] : one_to_four) {
    Set("weight_scale", type, {2, 2}, scales.second);
    EXPECT_EQ(Form("weight"), "2x128 i4_" + scales.first);
    EXPECT_EQ(Form("weight_scale"), "absent");
    const std::vector<float> values = Values("weight");
    for (int i = 0; i < 256; ++i) ASSERT_EQ(values[i], (i % 16 - 8) * (1 + i / 64)) << type << " " << i;
  }
}

TEST_F(W4a16, ScalesForWholeRowsStandBesideTheCodes) {
  Set("weight_scale", "F32", {2, 1}, Floats({5, 6}));
  Set("weight_shape", "I32", {2}, Raw(2) + Raw(128));
  EXPECT_EQ(Form("weight"), "2x128 i4");
  EXPECT_THAT(Values("weight_scale"), ElementsAre(5, 6));
}

// AutoRound makes about half of them so.
TEST_F(W4a16, ScalesMayBeNegative) {
  Set("weight_scale", "F32", {2, 2}, Floats({-1, 2}));
  const std::vector<float> values = Values("weight");
  for (int i = 0; i < 256; ++i) ASSERT_EQ(values[i], (i % 16 - 8) * (i % 128 < 64 ? -1 : 2)) << i;
}

TEST_F(W4a16, ZeroPointsMayBeSignedBytes) {
  Set("weight_zero_point", "I8", {2, 2}, Raw(0));
  EXPECT_EQ(Form("weight"), "2x128 i4_f32");
  Set("weight_zero_point", "I8", {2, 2}, Raw(0x07'00'F8'FF));
  const std::vector<float> values = Values("weight");
  for (int i = 0; i < 256; ++i)
    ASSERT_EQ(values[i], (i % 16 - 8 - std::array{-1, -8, 0, 7}[i / 64]) * (1 + i / 64)) << i;
  Set("weight_zero_point", "I8", {2, 2}, Raw(8));
  EXPECT_THAT(Error(), Explains({"weight_zero_point", "more than 4 bits"}));
  Set("weight_zero_point", "I32", {2, 2}, Raw(0));
  EXPECT_THAT(Error(), Explains({"weight_zero_point", "[2, 2]", "not [1, 2]"}));
  Erase("weight_zero_point");
  quantization_ = Compressed("pack-quantized", R"("symmetric": false)");
  EXPECT_THAT(Error(), Explains({"weight_zero_point", "is missing", "not symmetric"}));
}

TEST_F(W4a16, ActivationOrderSortsTheColumnsByGroup) {
  Set("weight_g_idx", "I32", {128}, Raw(1) + Raw(0));
  const std::vector<float> order = Values("input_order"), values = Values("weight");
  for (int i = 0; i < 128; ++i) {
    const int column = i < 64 ? 2 * i + 1 : 2 * (i - 64);
    ASSERT_EQ(order[i], column);
    ASSERT_EQ(values[128 + i], (column % 16 - 8) * (i < 64 ? 3 : 4));
  }
}

TEST_F(W4a16, OtherWidthsAndGroupsAreRefused) {
  Set("weight_scale", "F32", {2, 8}, Floats({1}));
  EXPECT_THAT(Error(), Explains({"groups of 16", "multiple of 32"}));
  SetShape(2, 125);
  EXPECT_THAT(Error(), Explains({"rows of 125", "multiple of 32"}));
  SetShape(2, 160);
  EXPECT_THAT(Error(), Explains({"3-bit integer weights"}));
}

TEST_F(W4a16, BadSideTensorsAreNamed) {
  Set("weight_scale", "F32", {2, 3}, Floats({1}));
  EXPECT_THAT(Error(), Explains({"weight_scale", "[2, 3]"}));
  for (const int64_t columns : {int64_t{0}, int64_t{-128}, INT64_MAX}) {
    SetShape(2, columns);
    EXPECT_THAT(Error(), Explains({"weight_shape", "does not hold"}));
  }
  Erase("weight_shape");
  EXPECT_THAT(Error(), Explains({"weight_shape", "is missing"}));
  tensors_[Cat(kModule, ".weight_packed")].data.resize(8);
  EXPECT_THAT(Error(), Explains({"weight_packed", "has 8 bytes", "needs 128"}));
}

class Fp8 : public PackedFolder {
 protected:
  Fp8() {
    quantization_ = R"("quant_method": "fp8", "weight_block_size": [2, 256])";
    Set("weight", "F8_E4M3", {3, 384}, kE4m3OneToEight);
    Set("weight_scale_inv", "F32", {2, 2}, Floats({1, 3, 5, 7}));
  }
};

TEST_F(Fp8, BlocksAtTheEdgesMayBeCutShort) {
  EXPECT_EQ(Form("weight"), "3x384 f8_128");
  const std::vector<float> values = Values("weight");
  for (int i = 0; i < 3 * 384; ++i) ASSERT_EQ(values[i], (1 << i % 4) * (1 + 2 * (i % 384 / 256) + 4 * (i / 768))) << i;
}

TEST_F(Fp8, ARowMayEndInHalfABlock) {
  quantization_ = R"("quant_method": "fp8", "weight_block_size": [128, 128])";
  Set("weight", "F8_E4M3", {2, 704}, kE4m3OneToEight);
  Set("weight_scale_inv", "F32", {1, 6}, Floats({1, 3, 5, 7, 9, 11}));
  EXPECT_EQ(Form("weight"), "2x704 f8_64");
  const std::vector<float> values = Values("weight");
  for (int i = 0; i < 2 * 704; ++i) ASSERT_EQ(values[i], (1 << i % 4) * (1 + 2 * (i % 704 / 128))) << i;
  Set("weight", "F8_E4M3", {2, 700}, kE4m3One);
  EXPECT_THAT(Error(), Explains({"rows of 700", "multiple of 64"}));
}

TEST_F(Fp8, OneScaleOrOneForEachRowStandsBesideTheWeights) {
  Set("weight_scale_inv", "BF16", {}, Raw<uint16_t>(0x4040));
  Set("activation_scale", "BF16", {}, Raw<uint16_t>(0x4000));
  Set("bias", "F32", {3}, Floats({7}));
  EXPECT_EQ(Form("weight"), "3x384 f8");
  EXPECT_THAT(Values("weight_scale"), ElementsAre(3));
  EXPECT_THAT(Values("bias"), ElementsAre(7, 7, 7));
  Erase("weight_scale_inv");
  Set("weight_scale", "F32", {3}, Floats({1, 2, 3}));
  EXPECT_THAT(Values("weight_scale"), ElementsAre(1, 2, 3));
}

TEST_F(Fp8, ModelOptsBlockScalesHaveFourAxes) {
  quantization_ = R"("quant_method": "modelopt", "quant_algo": "FP8_PB_WO")";
  Erase("weight_scale_inv");
  Set("weight_scale", "F32", {1, 1, 3, 1}, Floats({1, 3, 5}));
  const std::vector<float> values = Values("weight");
  EXPECT_THAT((std::vector{values[0], values[128], values[384 + 256]}), ElementsAre(1, 3, 5));
}

TEST_F(Fp8, ATablesOneScaleIsGivenToEveryRow) {
  SetTensor("model.embed_tokens.weight", "F8_E4M3", {2, 64}, kE4m3One);
  SetTensor("model.embed_tokens.weight_scale", "F32", {1}, Floats({3}));
  const Checkpoint checkpoint = Must(Open());
  EXPECT_THAT(checkpoint.tensors.at("embed_tokens.weight_scale").shape, ElementsAre(2, 1));
  EXPECT_THAT(ValuesOf(checkpoint, "embed_tokens.weight_scale"), ElementsAre(3, 3));
}

TEST_F(Fp8, AStackOfExpertsHasScalesForEach) {
  model_ = R"("model_type": "mixtral", "num_local_experts": 2)";
  const std::string stack = "model.layers.0.mlp.experts.down_proj";
  SetTensor(stack, "F8_E4M3", {2, 3, 4}, kE4m3One);
  EXPECT_THAT(Error(), Explains({"down_proj.weight_scale_inv", "is missing"}));
  SetTensor(stack + "_scale_inv", "F32", {3, 1, 1}, Floats({3, 5}));
  EXPECT_THAT(Error(), Explains({"down_proj_scale_inv", "[3, 1, 1]", "2 experts"}));
  SetTensor(stack + "_scale_inv", "F32", {2, 1, 1}, Floats({3, 5}));
  SetTensor(stack + "_activation_scale", "F32", {2}, Floats({1}));
  Erase("weight");
  Erase("weight_scale_inv");
  const Checkpoint checkpoint = Must(Open());
  EXPECT_THAT(checkpoint.tensors.at("layers.0.mlp.experts.down_proj.weight").shape, ElementsAre(2, 3, 4));
  EXPECT_THAT(ValuesOf(checkpoint, "layers.0.mlp.experts.down_proj.weight_scale"), ElementsAre(3, 5));
}

TEST_F(Fp8, ASizeOfBlockIsNotGuessed) {
  quantization_ = R"("quant_method": "compressed-tensors", "config_groups": {
      "a": {"weights": {"block_structure": [2, 256]}}, "b": {"weights": {"block_structure": [2, 192]}}})";
  Erase("weight_scale_inv");
  Set("weight_scale", "F32", {2, 2}, Floats({1}));
  EXPECT_THAT(Error(), Explains({"two of the config's sizes"}));
}

TEST_F(Fp8, OtherTypesAndBlocksAreRefused) {
  Set("weight_scale_inv", "F32", {2, 6}, Floats({1}));
  EXPECT_THAT(Error(), Explains({"weight_scale_inv", "[2, 6]", "[3, 384]"}));
  quantization_ = R"("quant_method": "fp8", "weight_block_size": [2, 72])";
  EXPECT_THAT(Error(), Explains({"blocks 72 wide", "multiple of 64"}));
  Set("weight_scale_inv", "F8_E8M0", {2, 6}, "\x7F");
  EXPECT_THAT(Error(), Explains({"scales", "F8_E8M0"}));
  Set("weight", "F8_E5M2", {3, 384}, kE4m3One);
  EXPECT_THAT(Error(), Explains({"F8_E5M2", "GGUF"}));
  quantization_ = R"("quant_method": "fp8", "weight_block_size": [0, 128])";
  EXPECT_THAT(Error(), Explains({"weight_block_size", "two sizes"}));
}

TEST_F(Fp8, WeightsWhoseScalesTheModelWouldMissAreRefused) {
  model_ = R"("model_type": "gpt2", "n_embd": 64, "n_head": 2)";
  EXPECT_THAT(Error(), Explains({"GPT-2", "GGUF"}));
  model_ = R"("model_type": "bert", "num_attention_heads": 2)";
  SetTensor("embeddings.token_type_embeddings.weight", "F8_E4M3", {2, 64}, kE4m3One);
  SetTensor("embeddings.token_type_embeddings.weight_scale", "F32", {1}, Floats({3}));
  EXPECT_THAT(Error(), Explains({"a packed table", "token_type_embeddings"}));
}

TEST_F(Fp8, TowersAreIgnoredWhateverTheirFormat) {
  SetTensor("model.vision_tower.layers.0.mlp.up_proj.weight", "F8_E5M2", {3}, "a");
  SetTensor("model.audio_tower.layers.0.mlp.up_proj.weight_scale", "F32", {}, Floats({NAN}));
  EXPECT_THAT(NamesOf(Must(Open())), ElementsAre("embed_tokens.weight", "layers.0.mlp.up_proj.weight"));
}

TEST_F(PackedFolder, OtherMethodsAndFormatsAreRefusedByName) {
  for (const char* method : {"auto-round", "bitsandbytes", "hqq", "mxfp4"}) {
    quantization_ = Cat(R"("quant_method": ")", method, "\"");
    EXPECT_THAT(Error(), Explains({"config.json", method, "GGUF"}));
  }
  for (const char* format : {"int-quantized", "mxfp4-pack-quantized", "marlin-24", "dense"}) {
    quantization_ = Compressed(format);
    EXPECT_THAT(Error(), Explains({format, "GGUF"}));
  }
  quantization_ = Compressed("pack-quantized") + R"(, "transform_config": {"config_groups": {}})";
  EXPECT_THAT(Error(), Explains({"transform_config"}));
  quantization_ = Compressed("pack-quantized") + R"(, "sparsity_config": {"format": "sparse-24-bitmask"})";
  EXPECT_THAT(Error(), Explains({"sparse-24-bitmask"}));
  quantization_ = R"("bits": 4)";
  EXPECT_THAT(Error(), Explains({"no quant_method"}));
}

// compressed-tensors can save a model before it is compressed: float weights, and the scales that they would get.
TEST_F(PackedFolder, AScaleBesideFloatWeightsIsNotTakenForAFactor) {
  quantization_ = Compressed("pack-quantized");
  Set("weight", "F32", {2, 64}, Floats({1}));
  EXPECT_EQ(Form("weight"), "2x64 f32");
  Set("weight_scale", "F32", {2, 1}, Floats({3}));
  EXPECT_THAT(Error(), Explains({"weight_scale", "no packed weight"}));
}

}  // namespace
}  // namespace gemcut
