// AWQ, GPTQ and MLX: what their libraries' own checkpoints in tests/fixtures/packed do not show.

#include <cmath>

#include "tests/frontend/quantized/packed_folder.h"

namespace gemcut {
namespace {

constexpr const char* kHalfOne = "\x01\x3C";  // 1 + 2^-10, which needs every bit of an f16.
constexpr float kHalfOneValue = 1 + 0x1p-10f;

// Eight rows of 64 codes, which are all 5, in two groups.
class Gptq : public PackedFolder {
 protected:
  Gptq() {
    quantization_ = R"("quant_method": "gptq", "bits": 4)";
    Set("qweight", "I32", {8, 8}, "\x55");
    Set("qzeros", "I32", {2, 1}, "\x77");
    Set("scales", "F16", {2, 8}, kHalfOne);
  }

  std::vector<float> ZeroPoints() {
    const std::vector<float> values = Values("weight");
    std::vector<float> points(8);
    for (int row = 0; row < 8; ++row) points[row] = 5 - values[64 * row] / kHalfOneValue;
    return points;
  }
};

TEST_F(Gptq, EachFormatAndLibraryHasItsOwnZeroPoints) {
  EXPECT_EQ(Form("weight"), "8x64 i4_f16");
  Set("qzeros", "I32", {2, 1}, Raw(0x7777'E2F0));
  EXPECT_THAT(ZeroPoints(), testing::ElementsAre(1, 0, 3, 15, 8, 8, 8, 8));
  quantization_ += R"(, "meta": {"quantizer": "gptqmodel:1.0.0"})";
  EXPECT_THAT(ZeroPoints(), testing::ElementsAre(1, 0, 4, 15, 8, 8, 8, 8));
  quantization_ += R"(, "checkpoint_format": "gptq_v2")";
  EXPECT_THAT(ZeroPoints(), testing::ElementsAre(0, 15, 2, 14, 7, 7, 7, 7));
}

TEST_F(Gptq, TheLastGroupMayBeShort) {
  Set("qweight", "I32", {12, 8}, "\x55");
  Set("qzeros", "I32", {2, 1}, Raw(0x7777'7777) + Raw(0));
  std::string groups;
  for (int column = 0; column < 96; ++column) groups += Raw(column / 64);
  Set("g_idx", "I32", {96}, groups);
  const std::vector<float> values = Values("weight");
  for (int i = 0; i < 96; ++i) ASSERT_EQ(values[i], (i < 64 ? -3 : 4) * kHalfOneValue) << i;
  EXPECT_EQ(Form("input_order"), "absent");
}

TEST_F(Gptq, AnExpertInOrderStacksWithOneThatIsNotAndLosesItsZeroBias) {
  model_ = R"("model_type": "mixtral", "num_local_experts": 2)";
  quantization_ += R"(, "desc_act": true)";
  std::string in_order;
  for (int column = 0; column < 64; ++column) in_order += Raw(column / 32);
  for (const int expert : {0, 1}) {
    const std::string module = Cat("model.layers.0.block_sparse_moe.experts.", expert, ".w2.");
    for (const char* name : {"qweight", "qzeros", "scales"})
      tensors_[module + name] = tensors_[Cat(kModule, ".", name)];
    SetTensor(module + "g_idx", "I32", {64}, expert == 0 ? in_order : Raw(1) + Raw(0));
    SetTensor(module + "bias", "F16", {8}, Raw(0));
  }
  for (const char* name : {"qweight", "qzeros", "scales"}) Erase(name);
  const std::vector<float> orders = ValuesOf(Must(Open()), "layers.0.mlp.experts.down_proj.input_order");
  EXPECT_THAT(Slice(orders, 62, 4), testing::ElementsAre(62, 63, 1, 3));
  SetTensor("model.layers.0.block_sparse_moe.experts.1.w2.bias", "F16", {8}, kHalfOne);
  EXPECT_THAT(Error(), Explains({"experts.1.w2.bias"}));
}

TEST_F(Gptq, BadTensorsAreNamed) {
  for (const int group : {-1, 2}) {
    Set("g_idx", "I32", {64}, Raw(group));
    EXPECT_THAT(Error(), Explains({"g_idx", Cat("names group ", group), "have 2"}));
  }
  Set("g_idx", "I32", {64}, Raw(0) + Raw(0) + Raw(0) + Raw(1));
  EXPECT_THAT(Error(), Explains({"groups of 16", "multiple of 32"}));
  Set("g_idx", "I32", {32}, Raw(0));
  EXPECT_THAT(Error(), Explains({"g_idx", "[32]", "not [64]"}));
  Erase("g_idx");
  quantization_ += R"(, "desc_act": true)";
  EXPECT_THAT(Error(), Explains({"g_idx", "is missing", "desc_act"}));
  Set("qzeros", "I32", {2, 4}, Raw(0));
  EXPECT_THAT(Error(), Explains({"GPTQ with 16 bits"}));
  Set("scales", "F16", {8, 2}, kHalfOne);
  EXPECT_THAT(Error(), Explains({"scales", "[8, 2]", "not [2, 8]"}));
  Set("qweight", "I16", {8, 8}, "\x55");
  EXPECT_THAT(Error(), Explains({"qweight", "I16"}));
}

TEST_F(Gptq, AConfigThatNamesNoQuantizationIsTheCause) {
  quantization_ = "";
  EXPECT_THAT(Error(), Explains({"config.json names no quantization", "up_proj.qweight", "quantize_config.json"}));
}

TEST_F(Gptq, AFileCannotBringItsOwnOrder) {
  SetTensor("model.layers.0.mlp.gate_proj.input_order", "F32", {64}, Floats({1e9}));
  EXPECT_THAT(Error(), Explains({"gate_proj.input_order", "no packed weight"}));
}

TEST_F(Gptq, OtherPackingsAreRefusedByName) {
  const std::map<std::string, std::string> causes = {{R"("gptq", "checkpoint_format": "marlin")", "marlin"},
                                                     {R"("gptq", "is_marlin_format": true)", "marlin"},
                                                     {R"("gptq", "format": "gptq_p")", "gptq_p"},
                                                     {R"("gptq", "bits": 5)", "5 bits"},
                                                     {R"("gptq", "pack_dtype": "int16")", "int16"},
                                                     {R"("gptq", "rotation": "hadamard")", "rotation"},
                                                     {R"("gptq", "adapter": {"rank": 8})", "adapter"},
                                                     {R"("awq", "version": "GEMV")", "gemv"},
                                                     {R"("awq", "backend": "llm-awq")", "llm-awq"},
                                                     {R"("awq", "bits": 8)", "8 bits"}};
  for (const auto& [settings, cause] : causes) {
    quantization_ = R"("quant_method": )" + settings;
    EXPECT_THAT(Error(), Explains({"config.json", cause, "GGUF"}));
  }
}

TEST_F(PackedFolder, EarlyAwqIsKnownByItsOwnFile) {
  folder_.Write("quant_config.json", R"({"zero_point": true, "q_group_size": 32, "w_bit": 4, "version": "GEMM"})");
  Set("qweight", "I32", {64, 1}, Raw(0x7531'6420));
  Set("qzeros", "I32", {2, 1}, "\xFF");
  Set("scales", "F16", {2, 8}, kHalfOne);
  const std::vector<float> values = Values("weight");
  for (int i = 0; i < 8 * 64; ++i) ASSERT_EQ(values[i] / kHalfOneValue, i / 64 - 15) << i;
  Set("qzeros", "I32", {2, 2}, "\xFF");
  EXPECT_THAT(Error(), Explains({"qzeros", "[2, 2]", "[groups, 1]"}));
  Set("qzeros", "I32", {3, 1}, "\xFF");
  Set("scales", "F16", {3, 8}, kHalfOne);
  EXPECT_THAT(Error(), Explains({"scales", "[3, 8]", "rows of 64"}));
}

// Two rows of 64 codes, which are all 3.
class Mlx : public PackedFolder {
 protected:
  Mlx() {
    Describe(R"("group_size": 64, "bits": 4)");
    Set("weight", "U32", {2, 8}, "\x33");
    Set("scales", "F32", {2, 1}, Floats({1}));
    Set("biases", "F32", {2, 1}, Floats({-8}));
  }
  void Describe(const std::string& settings) {
    model_ = Cat(R"("model_type": "mistral", "quantization": {)", settings, "}");
  }
  static std::string BFloats(float first, float second) { return Raw(first).substr(2) + Raw(second).substr(2); }
};

TEST_F(Mlx, ScalesPastEitherEndOfF16KeepEveryBitBesideAFactor) {
  EXPECT_EQ(Form("weight_scale"), "absent");
  for (const float size : {0x1.FEp-24f, 0x1.FEp-90f, 0x1.FEp20f}) {
    Set("scales", "BF16", {2, 1}, BFloats(size, size * 0x1p20f));
    Set("biases", "BF16", {2, 1}, BFloats(-size * 8, size * 0x1p20f));
    const std::vector<float> values = Values("weight");
    const float factor = Values("weight_scale").front();
    EXPECT_EQ(values[0] * factor, -5 * size);
    EXPECT_EQ(values[64] * factor, 4 * size * 0x1p20f);
  }
}

// mlx-lm gives these to a model that is stored in F32.
TEST_F(Mlx, F32ScalesAndBiasesAreRoundedToElevenBits) {
  Set("scales", "F32", {2, 1}, Floats({0.1}));
  Set("biases", "F32", {2, 1}, Floats({-0.7}));
  EXPECT_EQ(Form("weight_scale"), "absent");
  EXPECT_EQ(Values("weight")[0], 3 * 0x1.998p-4f - 0x1.668p-1f);
  Set("scales", "F32", {2, 1}, Floats({0.1 * 0x1p-20}));
  Set("biases", "F32", {2, 1}, Floats({0}));
  EXPECT_EQ(Values("weight")[0] * Values("weight_scale")[0], 3 * 0x1.998p-24f);
}

TEST_F(Mlx, AModuleWithNoEntryHasTheSchemeThatFillsTheModelsRows) {
  Set("weight", "U32", {2, 16}, "\x33");
  Set("scales", "F32", {2, 2}, Floats({1}));
  Set("biases", "F32", {2, 2}, Floats({-8}));
  EXPECT_EQ(Form("weight"), "2x64 u8");  // The whole model's scheme would make rows of 128.
  EXPECT_THAT(Values("weight"), testing::Each(0x33 - 8));
  Erase("biases");
  Set("scales", "U8", {2, 2}, "\x80");
  EXPECT_EQ(Form("weight"), "2x64 mxfp8");
  EXPECT_THAT(Values("weight"), testing::Each(2 * 0.6875f));
  Set("weight", "U32", {2, 8}, "\x33");
  EXPECT_EQ(Form("weight"), "2x64 mxfp4");
  Set("scales", "U8", {2, 4}, "\x38");
  EXPECT_EQ(Form("weight"), "2x64 nvfp4");
}

TEST_F(Mlx, AConfigThatNamesNoQuantizationIsTheCause) {
  model_ = R"("model_type": "mistral")";
  EXPECT_THAT(Error(), Explains({"config.json names no quantization", "up_proj.scales", "came with these weights"}));
}

TEST_F(Mlx, AModulesEntryIsWholeOrTrue) {
  Describe(Cat(R"("group_size": 32, "bits": 4, "mode": "mxfp4", ")", kModule, R"(": {"bits": 4})"));
  EXPECT_EQ(Form("weight"), "2x64 q4_1");
  Describe(Cat(R"("group_size": 32, "bits": 8, ")", kModule, R"(": true)"));
  EXPECT_EQ(Form("weight"), "2x32 u8");
}

TEST_F(Mlx, BadTensorsAndOtherSchemesAreNamed) {
  Describe(Cat("\"", kModule, R"(": {"group_size": 32, "bits": 4})"));
  EXPECT_THAT(Error(), Explains({"scales", "[2, 1]", "not [2, 2]", "groups of 32"}));
  Describe(Cat("\"", kModule, R"(": {"group_size": 64, "bits": 3})"));
  EXPECT_THAT(Error(), Explains({"weight", "[2, 8]", "3 bits"}));
  Describe(R"("group_size": 64, "bits": 1)");
  EXPECT_THAT(Error(), Explains({"config.json", "affine", "1 bits"}));
  Describe(R"("group_size": 32, "bits": 6, "mode": "mxfp6")");
  EXPECT_THAT(Error(), Explains({"config.json", "mxfp6"}));
  Describe(R"("group_size": 64, "bits": 4)");
  Set("biases", "F32", {2, 1}, Floats({NAN}));
  EXPECT_THAT(Error(), Explains({"biases", "not finite"}));
  Erase("biases");
  EXPECT_THAT(Error(), Explains({"biases", "is missing"}));
  Describe(R"("mode": "mxfp4")");
  Set("scales", "U8", {2, 2}, "\x7F\xFF");
  EXPECT_THAT(Error(), Explains({"scales", "not finite"}));
  Set("scales", "U8", {2, 2}, "\x7F");
  Set("global_scale", "F32", {2}, Floats({1}));
  EXPECT_THAT(Error(), Explains({"global_scale", "does not support"}));
}

TEST_F(PackedFolder, MlxSavesGpt2sLinearsTheOtherWayRound) {
  model_ = R"("model_type": "gpt2", "n_embd": 64, "n_head": 2, "n_layer": 1)";
  tensors_.clear();
  SetTensor("model.wte.weight", "F32", {2, 64}, Floats({1}));
  SetTensor("model.h.0.attn.c_proj.weight", "F32", {64, 64}, Floats({1}));
  for (const bool is_mlx : {false, true}) {
    SetTensor("model.h.0.attn.c_attn.weight", "F32", {is_mlx ? 192 : 64, is_mlx ? 64 : 192}, Floats({1}));
    EXPECT_EQ(Must(Open()).tensors.at("h.0.attn.c_proj.weight").transposed, !is_mlx);
  }
}

}  // namespace
}  // namespace gemcut
