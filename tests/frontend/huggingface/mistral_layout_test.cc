// params.json and consolidated.safetensors. tests/models/test_mistral_layout.py checks their logits.

#include <nlohmann/json.hpp>

#include "tests/frontend/quantized/packed_folder.h"

namespace gemcut {
namespace {

class MistralLayout : public testing::Test {
 protected:
  MistralLayout() { folder_.Write("consolidated.safetensors", Safetensors({"tok_embeddings.weight"})); }

  absl::StatusOr<Checkpoint> Open(std::string_view changes = "{}") const {
    nlohmann::json params = {{"dim", 64},       {"n_layers", 4},    {"hidden_dim", 96}, {"n_heads", 4},
                             {"n_kv_heads", 2}, {"norm_eps", 1e-5}, {"vocab_size", 2},  {"q_lora_rank", nullptr}};
    params.merge_patch(nlohmann::json::parse(changes));
    folder_.Write("params.json", params.dump());
    return OpenCheckpoint(folder_.path());
  }

  ScratchFolder folder_;
};

TEST_F(MistralLayout, MeansWhatTheConfigOfMinistral3Does) {
  const ModelConfig own = Must(Open(R"({"rope_theta": 1e6, "max_position_embeddings": 262144, "tied_embeddings": true,
      "llama_4_scaling": {"original_max_position_embeddings": 16384, "beta": 0.1}, "use_biases": false, "causal": true,
      "yarn": {"original_max_position_embeddings": 16384, "factor": 16, "apply_scale": false, "beta": 32, "alpha": 1},
      "vision_encoder": {"hidden_size": 8}})"))
                              .config;
  // That class has those values as its defaults. Its layout is preferred.
  folder_.Write("config.json", R"({"model_type": "ministral3", "head_dim": 16, "tie_word_embeddings": true})");
  EXPECT_EQ(Must(Open()).config.layers.size(), 4);
  folder_.Write("model.safetensors", Safetensors({"model.embed_tokens.weight"}));
  const ModelConfig theirs = Must(Open()).config;
  EXPECT_EQ(own.layers[0].rope.frequencies, theirs.layers[0].rope.frequencies);
  EXPECT_EQ(own.layers[0].query_scale, theirs.layers[0].query_scale);
  EXPECT_EQ(own.query_growth, theirs.query_growth);
  EXPECT_EQ(own.context_length, theirs.context_length);
  EXPECT_TRUE(own.tied_head && own.layers[0].rope.adjacent_pairs && !theirs.layers[0].rope.adjacent_pairs);
}

TEST_F(MistralLayout, AWindowWithNoBaseIsTheFirstModels) {
  const auto frequencies = [&](std::string_view changes) {
    return Must(Open(changes)).config.layers[3].rope.frequencies;
  };
  EXPECT_EQ(frequencies(R"({"sliding_window": 4096})"), frequencies(R"({"rope_theta": 1e4})"));
  EXPECT_EQ(frequencies("{}"), frequencies(R"({"rope_theta": 1e6})"));
  EXPECT_EQ(Must(Open(R"({"_sliding_window": 7})")).config.layers[3].window, 7);
}

TEST_F(MistralLayout, ShardsComeFromTheIndexAndTowersAreSkipped) {
  std::filesystem::rename(folder_.path() / "consolidated.safetensors", folder_.path() / "consolidated-1.safetensors");
  EXPECT_THAT(ErrorOf(Open()), Explains({"Mistral's own layout", "index"}));
  folder_.Write("consolidated-2.safetensors",
                Safetensors({"output.weight", "vision_encoder.transformer.layers.0.attention.wq.weight"}));
  folder_.Write("consolidated.safetensors.index.json",
                R"({"weight_map": {"a": "consolidated-1.safetensors", "b": "consolidated-2.safetensors"}})");
  EXPECT_THAT(NamesOf(Must(Open())), testing::ElementsAre("embed_tokens.weight", "lm_head.weight"));
}

TEST_F(MistralLayout, MistralFinetunesWeightsRunOnceTheyAreMerged) {
  constexpr const char* kLora = R"({"lora": {"enable": true, "rank": 64, "dropout": 0.0, "scaling": 2.0}})";
  EXPECT_THAT(NamesOf(Must(Open(kLora))), testing::ElementsAre("embed_tokens.weight"));
  folder_.Write("consolidated.safetensors",
                Safetensors({"tok_embeddings.weight", "layers.0.attention.wq.lora_A.weight"}));
  EXPECT_THAT(ErrorOf(Open(kLora)), Explains({"LoRA adapter among its weights"}));
  std::filesystem::rename(folder_.path() / "consolidated.safetensors", folder_.path() / "lora.safetensors");
  EXPECT_THAT(ErrorOf(Open(kLora)), Explains({"LoRA adapter and no whole model"}));
}

TEST_F(MistralLayout, Fp8HasAScaleForEachTensor) {
  folder_.Write("consolidated.safetensors", Safetensors(R"({
      "tok_embeddings.weight": {"dtype": "F32", "shape": [1, 1], "data_offsets": [0, 4]},
      "layers.0.attention.wq.qscale_weight": {"dtype": "F32", "shape": [], "data_offsets": [4, 8]},
      "layers.0.attention.wq.qscale_act": {"dtype": "F32", "shape": [], "data_offsets": [8, 12]},
      "layers.0.attention.wq.weight": {"dtype": "F8_E4M3", "shape": [1, 2], "data_offsets": [12, 14]}})",
                                                        Floats({1, 3, 5}) + "\x38\x40"));
  const Checkpoint checkpoint =
      Must(Open(R"({"quantization": {"qformat_weight": "fp8_e4m3", "qscheme_act": "TENSOR"}})"));
  EXPECT_THAT(ValuesOf(checkpoint, "layers.0.self_attn.q_proj.weight"), testing::ElementsAre(1, 2));
  EXPECT_THAT(ValuesOf(checkpoint, "layers.0.self_attn.q_proj.weight_scale"), testing::ElementsAre(3));
}

TEST_F(MistralLayout, WhatIsWrongOrUnknownIsNamed) {
  const std::map<std::string, std::string> causes = {
      {R"({"dim": null})", "dim is missing"},
      {R"({"n_heads": 0})", "n_heads is 0"},
      {R"({"model_type": "mamba"})", "mamba"},
      {R"({"causal": false})", "bidirectional"},
      {R"({"q_lora_rank": 1024})", "q_lora_rank"},
      {R"({"use_biases": true})", "use_biases"},
      {R"({"moe": {"num_experts": 8, "num_experts_per_tok": 2, "num_shared_experts": 1}})", "moe.num_shared_experts"},
      {R"({"moe": 8})", "moe is 8"},
      {R"({"sliding_window": [8, null, 8]})", "3 entries"},
      {R"({"sliding_window": [8, 16]})", "several sizes"},
      {R"({"sliding_window": ["wide", null]})", "sliding_window is"},
      {R"({"yarn": {"factor": 2}})", "yarn.original_max_position_embeddings is missing"},
      {R"({"quantization": {"qformat_weight": "int4"}})", "int4"}};
  for (const auto& [changes, cause] : causes) EXPECT_THAT(ErrorOf(Open(changes)), Explains({"params.json", cause}));
  std::filesystem::remove(folder_.path() / "consolidated.safetensors");
  EXPECT_THAT(ErrorOf(Open()), Explains({"no consolidated.safetensors", "download"}));
}

}  // namespace
}  // namespace gemcut
