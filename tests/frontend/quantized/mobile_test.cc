// Gemma 4's mobile QAT format.

#include <cmath>

#include "tests/frontend/quantized/packed_folder.h"

namespace gemcut {
namespace {

using testing::ElementsAre;

class MobileQat : public PackedFolder {
 protected:
  MobileQat() {
    SetRules("");
    Set("weight", "U8", {2, 32}, "\xF0\x79");
    Set("weight_scale", "F32", {2, 1}, Floats({0.5, 3}));
  }
  void SetRules(const std::string& rules) {
    quantization_ = Cat(R"("quant_method": "gemma", "module_quant_configs": {)", rules, "}");
  }
};

TEST_F(MobileQat, NeighboursShareAByteLowestBitsFirst) {
  EXPECT_TRUE(Must(Open()).config.packed_qat);
  EXPECT_EQ(Form("weight"), "2x64 i4");
  EXPECT_THAT(Slice(Values("weight"), 0, 4), ElementsAre(-8, 7, 1, -1));
  EXPECT_EQ(Form("weight_scale"), "2 f32");
  EXPECT_THAT(Values("weight_scale"), ElementsAre(0.5, 3));

  SetRules(R"("up_proj$": {"num_bits": 2})");
  Set("weight", "U8", {2, 16}, "\xE4");
  EXPECT_THAT(Slice(Values("weight"), 0, 4), ElementsAre(-2, -1, 0, 1));

  SetRules(R"("up_proj$": {"num_bits": 8})");
  Set("weight", "I8", {2, 64}, "\x80\x7F\xFF\x01");
  EXPECT_THAT(Slice(Values("weight"), 0, 4), ElementsAre(-128, 127, -1, 1));
}

TEST_F(MobileQat, AStepOfZeroIsNoStepAndCacheScalesAreDropped) {
  Set("input_activation_scale", "F32", {}, Floats({0.25}));
  Set("output_activation_scale", "F32", {}, Floats({0}));
  SetTensor("model.layers.0.self_attn.k_cache_scale", "F32", {}, Floats({1}));
  EXPECT_EQ(Form("input_step"), "1 f32");
  EXPECT_THAT(Values("input_step"), ElementsAre(0.25));
  EXPECT_EQ(Form("output_step"), "absent");
  EXPECT_EQ(Must(Open()).tensors.size(), 4);
}

TEST_F(MobileQat, ATableHasAScaleForEachPartOfARow) {
  tensors_.erase("model.embed_tokens.weight");
  SetTensor("model.embed_tokens.embedding_quantized", "U8", {3, 32}, "\x98");
  EXPECT_THAT(Error(), Explains({"embed_tokens.embedding_scale", "is missing"}));
  SetTensor("model.embed_tokens.embedding_scale", "F32", {3, 5}, Floats({1}));
  EXPECT_THAT(Error(), Explains({"embedding_scale", "[3, 5]", "equal part"}));
  SetTensor("model.embed_tokens.embedding_scale", "F32", {3, 2}, Floats({1}));
  const Checkpoint checkpoint = Must(Open());
  EXPECT_THAT(checkpoint.tensors.at("embed_tokens.weight").shape, ElementsAre(3, 64));
  EXPECT_THAT(checkpoint.tensors.at("embed_tokens.weight_scale").shape, ElementsAre(3, 2));
}

TEST_F(MobileQat, TheEarliestMatchWinsAndThenTheFirstListed) {
  for (const char* rules : {
           R"("mlp": {"num_bits": 2}, "layers": {"num_bits": 4})",
           R"("layers\\.\\d": {"num_bits": 4}, "layers\\.0": {"num_bits": 2})",
           R"x("layers\\.0\\.(?!mlp)": {"num_bits": 2}, "mlp": {"num_bits": 4})x",
           R"("^mlp": {"num_bits": 2}, "proj.weight": {"num_bits": 2})",
           R"("\u006dlp|[{\":]": {}, "mlp": {"num_bits": 2})",
       }) {
    SetRules(rules);
    EXPECT_EQ(Form("weight"), "2x64 i4") << rules;
  }
}

TEST_F(MobileQat, AWidthThatTheStoredRowsContradictIsNamed) {
  SetRules(R"("layers\\.0": {"num_bits": 2}, "layers\\.\\d": {"num_bits": 4})");
  EXPECT_THAT(Error(), Explains({"up_proj.weight", "rows of 32", "64 weights of 2 bits", "module_quant_configs"}));
  SetRules("");
  Set("weight", "I8", {2, 32}, "a");
  EXPECT_THAT(Error(), Explains({"up_proj.weight", "I8", "4 bits"}));
}

TEST_F(MobileQat, ExpertsAreRefused) {
  SetTensor("model.layers.0.mlp.experts.0.up_proj.weight", "U8", {2, 32}, "a");
  EXPECT_THAT(Error(), Explains({"mobile QAT for experts"}));
}

TEST_F(MobileQat, BadRulesAreRefused) {
  SetRules(R"("mlp": {"num_bits": 3})");
  EXPECT_THAT(Error(), Explains({"config.json", "3-bit"}));
  SetRules(R"("mlp(": {})");
  EXPECT_THAT(Error(), Explains({"mlp(", "not a regular expression"}));
  SetRules(R"("mlp": 4)");
  EXPECT_THAT(Error(), Explains({"module_quant_configs.mlp", "an object"}));
  SetRules(Cat("\"", std::string(5000, 'a'), "\": {}"));
  EXPECT_THAT(Error(), Explains({"5000 bytes of pattern", "limit"}));
  std::string many = R"("": {})";
  for (int i = 0; i < 1024; ++i) many += Cat(", \"", i, "\": {}");
  SetRules(many);
  EXPECT_THAT(Error(), Explains({"1025 module_quant_configs", "limit"}));
}

TEST_F(MobileQat, APatternThatBacktracksWithoutEndIsStopped) {
  SetRules(R"("(.|.|.)*\\d\\d": {})");
  EXPECT_THAT(Error(), Explains({"module_quant_configs", "too long"}));
}

TEST_F(MobileQat, BadScalesAreNamed) {
  for (const float bad : {-1.0f, NAN, INFINITY}) {
    Set("output_activation_scale", "F32", {}, Floats({bad}));
    EXPECT_THAT(Error(), Explains({"up_proj.output_activation_scale", bad < 0 ? "negative" : "not finite"}));
  }
  Set("output_activation_scale", "F32", {2}, Floats({1}));
  EXPECT_THAT(Error(), Explains({"output_activation_scale", "[2]", "one number"}));
  Set("weight_scale", "F32", {2, 1}, Floats({1, NAN}));
  EXPECT_THAT(Error(), Explains({"up_proj.weight_scale", "not finite"}));
  Set("weight_scale", "F32", {1, 2}, Floats({1}));
  EXPECT_THAT(Error(), Explains({"weight_scale", "[1, 2]", "[2, 1]"}));
  Set("weight_scale", "F32", {2, 0}, "");
  EXPECT_THAT(Error(), Explains({"weight_scale", "is empty"}));
  Erase("weight_scale");
  EXPECT_THAT(Error(), Explains({"weight_scale", "is missing"}));
}

}  // namespace
}  // namespace gemcut
