// Gemma 4 in both formats. config_test.cc compares its config.json with transformers'.

#include "tests/support/writers.h"

namespace gemcut {
namespace {

using testing::ElementsAre;

// Layers slide and are global in turn, and the last two share keys and values.
GgufWriter Gemma4() {
  GgufWriter writer = GgufWriter::Model("gemma4");
  writer.With({
      {"block_count", U32(4)},
      {"feed_forward_length", Array(5, 4, Raw(12) + Raw(12) + Raw(24) + Raw(24))},
      {"attention.head_count_kv", Array(5, 4, Raw(2) + Raw(1) + Raw(2) + Raw(1))},
      {"attention.key_length", U32(16)},
      {"attention.key_length_swa", U32(4)},
      {"attention.sliding_window", U32(8)},
      {"attention.sliding_window_pattern", Array(7, 4, Raw(true) + Raw(false) + Raw(true) + Raw(false))},
      {"attention.shared_kv_layers", U32(2)},
      {"embedding_length_per_layer_input", U32(3)},
      {"rope.freq_base", F32(256)},
      {"rope.freq_base_swa", F32(16)},
  });
  std::string divisors = Raw(1.0f) + Raw(1.0f);
  for (int i = 0; i < 6; ++i) divisors += Raw(1e30f);
  writer.tensors["rope_freqs.weight"] = {{8}, divisors};
  return writer;
}

absl::StatusOr<Checkpoint> OpenFolder(const std::vector<Counted>& tensors) {
  const ScratchFolder folder;
  folder.Write("config.json", R"({"model_type": "gemma4", "text_config": {"num_hidden_layers": 2}})");
  return OpenCheckpoint(folder.Write("model.safetensors", SafetensorsOf(tensors)));
}

TEST(Gemma4, GgufLayersHaveTheirOwnSizesAndSources) {
  const ModelConfig config = Must(Gemma4().Open()).config;
  EXPECT_EQ(config.family, "gemma4");
  EXPECT_EQ(config.per_layer_size, 3);
  std::vector<std::vector<int64_t>> layers;
  for (const LayerConfig& layer : config.layers) {
    layers.push_back(
        {layer.kv_heads, layer.head_dim, layer.feed_forward_size, layer.window, layer.kv_source.value_or(-1)});
    EXPECT_EQ(layer.query_scale, 1);
  }
  EXPECT_THAT(layers, ElementsAre(ElementsAre(2, 4, 12, 8, -1), ElementsAre(1, 16, 12, 0, -1),
                                  ElementsAre(2, 4, 24, 8, 0), ElementsAre(1, 16, 24, 0, 1)));
}

TEST(Gemma4, GgufDivisorsStopPairsExactlyAndOnGlobalLayersOnly) {
  const ModelConfig config = Must(Gemma4().Open()).config;
  EXPECT_THAT(config.layers[0].rope.frequencies, ElementsAre(1, 0.25f));
  EXPECT_THAT(config.layers[1].rope.frequencies, ElementsAre(1, 0.5f, 0, 0, 0, 0, 0, 0));
}

TEST(Gemma4, AGlobalLayerWithoutValuesInGgufUsesItsKeys) {
  GgufWriter writer = Gemma4();
  std::vector<bool> keys_as_values;
  for (const LayerConfig& layer : Must(writer.Open()).config.layers) keys_as_values.push_back(layer.keys_as_values);
  EXPECT_THAT(keys_as_values, ElementsAre(false, true, false, false));
  writer.Add("blk.1.attn_v.weight", {16, 8});
  EXPECT_FALSE(Must(writer.Open()).config.layers[1].keys_as_values);
}

TEST(Gemma4, BothFormatsGiveTheSameKeys) {
  const std::vector<std::pair<std::string, std::string>> names = {
      {"embed_tokens_per_layer.weight", "per_layer_token_embd.weight"},
      {"per_layer_model_projection.weight", "per_layer_model_proj.weight"},
      {"per_layer_projection_norm.weight", "per_layer_proj_norm.weight"},
      {"layers.1.per_layer_input_gate.weight", "blk.1.inp_gate.weight"},
      {"layers.1.per_layer_projection.weight", "blk.1.proj.weight"},
      {"layers.1.post_per_layer_input_norm.weight", "blk.1.post_norm.weight"},
      {"layers.1.pre_feedforward_layernorm_2.weight", "blk.1.pre_ffw_norm_2.weight"},
      {"layers.1.post_feedforward_layernorm_1.weight", "blk.1.post_ffw_norm_1.weight"},
      {"layers.1.post_feedforward_layernorm_2.weight", "blk.1.post_ffw_norm_2.weight"},
      {"layers.1.layer_scalar", "blk.1.layer_output_scale.weight"},
      {"layers.1.router.proj.weight", "blk.1.ffn_gate_inp.weight"},
      {"layers.1.router.scale", "blk.1.ffn_gate_inp.scale"},
      {"layers.1.router.per_expert_scale", "blk.1.ffn_down_exps.scale"},
  };
  GgufWriter writer = Gemma4();
  std::vector<Counted> tensors = {{"model.language_model.embed_tokens.weight", {5, 8}},
                                  {"model.audio_tower.layers.0.feed_forward1.ffw_layer_1.input_max", {}}};
  for (size_t i = 0; i < names.size(); ++i) {
    tensors.push_back({"model.language_model." + names[i].first, {1}, static_cast<float>(i)});
    writer.Add(names[i].second, {1}, i);
  }
  for (const Checkpoint& checkpoint : {Must(OpenFolder(tensors)), Must(writer.Open())}) {
    EXPECT_EQ(checkpoint.tensors.size(), names.size() + 1);
    EXPECT_EQ(checkpoint.config.gain_offset, 0);
    for (size_t i = 0; i < names.size(); ++i) EXPECT_THAT(ValuesOf(checkpoint, names[i].first), ElementsAre(i));
  }
}

TEST(Gemma4, ALayerScalarWithoutAnAxisGetsOne) {
  const Checkpoint checkpoint = Must(OpenFolder({{"embed_tokens.weight", {5, 8}}, {"layers.0.layer_scalar", {}}}));
  EXPECT_THAT(checkpoint.tensors.at("layers.0.layer_scalar").shape, ElementsAre(1));
}

TEST(Gemma4, AFolderWithoutGenerationConfigHasAllThreeStopIds) {
  EXPECT_THAT(Must(OpenFolder({{"embed_tokens.weight", {262144, 1}}})).generation.stop_ids, ElementsAre(1, 50, 106));
  // In a vocabulary that is not Google's, those numbers mean nothing.
  EXPECT_THAT(Must(OpenFolder({{"embed_tokens.weight", {200, 1}}})).generation.stop_ids, ElementsAre(1));
}

TEST(Gemma4, GgufStopsOnItsThreeTokensAndNotOnAnotherModelsEnd) {
  GgufWriter writer = Gemma4();
  writer.metadata["tokenizer.ggml.tokens"] =
      Array(8, 5, Sized("</s>") + Sized("<eos>") + Sized("<|tool_response>") + Sized("<image|>") + Sized("<turn|>"));
  writer.metadata["tokenizer.ggml.eos_token_id"] = U32(4);
  writer.metadata["tokenizer.ggml.suppress_tokens"] = Array(5, 1, Raw(3));
  const GenerationConfig generation = Must(writer.Open()).generation;
  EXPECT_THAT(generation.stop_ids, ElementsAre(1, 2, 4));
  EXPECT_THAT(generation.suppressed_ids, ElementsAre(3));
}

TEST(Gemma4, GgufListsMustFitTheLayers) {
  const auto error_with = [](const std::string& key, const std::string& value) {
    return ErrorOf(Gemma4().With({{key, value}}).Open());
  };
  EXPECT_THAT(error_with("attention.head_count_kv", Array(5, 1, Raw(2))), Explains({"for each of 4 layers"}));
  EXPECT_THAT(error_with("feed_forward_length", Array(5, 4, std::string(16, 0))), Explains({"a size from 1"}));
  EXPECT_THAT(error_with("attention.sliding_window_pattern", Array(7, 1, Raw(true))), Explains({"1 layer types"}));
  EXPECT_THAT(error_with("attention.key_length", U32(8)), Explains({"8 RoPE divisors for heads of size 8"}));
  EXPECT_THAT(error_with("rope.dimension_count_swa", U32(2)), Explains({"dimension_count_swa of 2"}));
}

TEST(Gemma4, AGgufSurvivesDamage) {
  GgufWriter writer = Gemma4();
  writer.With({{"expert_count", U32(2)}, {"expert_used_count", U32(1)}, {"expert_feed_forward_length", U32(1)}});
  writer.Add("blk.0.ffn_gate_up_exps.weight", {2, 2, 2});
  writer.Add("blk.0.ffn_gate_up_exps.scale", {2});
  ExpectSurvivesDamage(ScratchFolder(), "model.gguf", writer.Contents(), writer.Header().size());
}

}  // namespace
}  // namespace gemcut
