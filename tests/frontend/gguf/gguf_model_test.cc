// The model that a GGUF file's metadata and tensor names describe.

#include <cmath>

#include "tests/support/writers.h"

namespace gemcut {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

absl::StatusOr<Checkpoint> Open(const GgufWriter& writer) { return writer.Open(); }

GgufWriter Model(const std::string& architecture, const std::map<std::string, std::string>& metadata = {}) {
  return GgufWriter::Model(architecture).With(metadata);
}

ModelConfig ConfigOf(const std::string& architecture, const std::map<std::string, std::string>& metadata = {}) {
  return Must(Open(Model(architecture, metadata))).config;
}

TEST(GgufModel, ATrainedLlamaHasItsPublishedSizes) {
  SKIP_WITHOUT_SHARED_DATA();
  const Checkpoint checkpoint = Must(OpenCheckpoint(SharedData("models/stories260K.gguf")));
  const ModelConfig& config = checkpoint.config;
  EXPECT_EQ(checkpoint.tensors.size(), 48);
  EXPECT_THAT(checkpoint.tensors.at("layers.4.mlp.down_proj.weight").shape, ElementsAre(64, 172));
  EXPECT_THAT((std::vector<int64_t>{config.hidden_size, config.vocab_size, std::ssize(config.layers)}),
              ElementsAre(64, 512, 5));
  EXPECT_EQ(config.layers[0].query_heads, 8);
  EXPECT_EQ(config.layers[0].kv_heads, 4);
  EXPECT_FALSE(config.tied_head);
  EXPECT_THAT(checkpoint.generation.stop_ids, ElementsAre(2));
}

TEST(GgufModel, LlamaRotatesAdjacentPairsAndHonoursAWindow) {
  const ModelConfig config = ConfigOf("llama");
  EXPECT_TRUE(config.layers[0].rope.adjacent_pairs);
  EXPECT_TRUE(config.tied_head);
  EXPECT_EQ(config.activation, Activation::kSilu);
  EXPECT_EQ(config.epsilon, 1e-5f);
  EXPECT_THAT(WindowsOf(config), ElementsAre(0, 0));
  EXPECT_THAT(WindowsOf(ConfigOf("llama", {{"attention.sliding_window", U32(8)}})), ElementsAre(8, 8));
  EXPECT_EQ(ConfigOf("mistral3").family, "llama");
}

// The sizes are those of the published configs.
TEST(GgufModel, TheFirstMistralGetsTheWindowThatItsFileLacks) {
  const auto window_with = [](const std::map<std::string, std::string>& changes) {
    const GgufWriter writer = Model("llama", {{"block_count", U32(32)},
                                              {"embedding_length", U32(4096)},
                                              {"feed_forward_length", U32(14336)},
                                              {"context_length", U32(32768)},
                                              {"attention.head_count", U32(32)},
                                              {"attention.head_count_kv", U32(8)}})
                                  .With(changes);
    const std::vector<int64_t> windows = WindowsOf(Must(writer.Open()).config);
    EXPECT_THAT(windows, testing::Each(windows.front()));
    return windows.front();
  };
  EXPECT_EQ(window_with({}), 4096);
  EXPECT_EQ(window_with({{"rope.freq_base", F32(1e4)}, {"context_length", U32(8192)}}), 4096);  // OpenChat 3.5.
  EXPECT_EQ(window_with({{"rope.freq_base", F32(1e6)}}), 0);                                    // v0.2 and v0.3.
  EXPECT_EQ(window_with({{"rope.freq_base", F32(5e5)}}), 0);                                    // Llama 3 8B.
  EXPECT_EQ(window_with({{"block_count", U32(48)}}), 0);                                        // SOLAR.
  EXPECT_EQ(window_with({{"rope.scaling.type", String("yarn")}, {"rope.scaling.factor", F32(8)}}), 0);
  EXPECT_EQ(window_with({{"attention.sliding_window", U32(0)}}), 0);

  GgufWriter pruned = Model("llama", {{"context_length", U32(8192)}});
  for (const auto& [name, window] : {std::pair("mistralai_mistral-7b-instruct-v0.1", 4096),
                                     std::pair("OpenChat 3.5 0106", 4096), std::pair("openchat_8192", 0)}) {
    pruned.metadata["general.name"] = String(name);
    EXPECT_THAT(WindowsOf(Must(pruned.Open()).config), testing::Each(window)) << name;
  }
}

TEST(GgufModel, ATowerInsideIsSkippedUnlessItsConverterLeftOutTheScaling) {
  const auto with_tower = [](GgufWriter writer) {
    for (const char* name : {"v.blk.9.attn_q.weight", "a.conv1d.0.weight", "mm.input_projection.weight"}) {
      writer.Add(name, {2});
    }
    return writer.Open();
  };
  EXPECT_THAT(NamesOf(Must(with_tower(Model("mistral3")))), ElementsAre("embed_tokens.weight"));
  EXPECT_OK(with_tower(Model("gemma3", {{"rope.scaling.factor", F32(8)}})));
  EXPECT_THAT(ErrorOf(with_tower(Model("gemma3"))), Explains({"Ollama's own layout", "vision tower"}));
}

TEST(GgufModel, SideFilesAreKnownByTheirHeaders) {
  const ScratchFolder folder;
  GgufWriter next_layer = Model("llama"), tables = Model("llama"), statistics = Model("llama"),
             adapter = Model("llama");
  next_layer.Add("blk.2.attn_q.weight", {8, 8});
  tables.tensors.clear();
  statistics.metadata["general.type"] = String("imatrix");
  const auto projector = folder.Write("a.gguf", Model("clip").Contents());
  folder.Write("b.gguf", Model("dflash").Contents());
  folder.Write("c.gguf", Model("novel", {{"target_layers", U32(1)}}).Contents());
  folder.Write("d.gguf", next_layer.Contents());
  folder.Write("e.gguf", tables.Contents());
  folder.Write("f.gguf", statistics.Contents());
  folder.Write("the model.gguf", Model("llama").Contents());
  EXPECT_EQ(Must(OpenCheckpoint(folder.path())).name, "the model");
  EXPECT_THAT(ErrorOf(OpenCheckpoint(projector)), Explains({"is a projector"}));

  adapter.metadata["general.type"] = String("adapter");
  EXPECT_THAT(ErrorOf(OpenCheckpoint(folder.Write("g.gguf", adapter.Contents()))), Explains({"LoRA", "--lora"}));
  EXPECT_THAT(ErrorOf(OpenCheckpoint(folder.path())), Explains({"LoRA adapter g.gguf", "name the model.gguf"}));
  std::filesystem::remove(folder.path() / "g.gguf");
  folder.Write("adapter_config.json", "{}");
  EXPECT_THAT(ErrorOf(OpenCheckpoint(folder.path())), Explains({"adapter_config.json", "name the model.gguf"}));
  EXPECT_EQ(Must(OpenCheckpoint(folder.path() / "the model.gguf")).name, "the model");
}

TEST(GgufModel, AStatedHeadSizeIsUsed) {
  const LayerConfig layer =
      ConfigOf("llama", {{"embedding_length", U32(80)}, {"attention.key_length", U32(16)}}).layers[0];
  EXPECT_EQ(layer.head_dim, 16);
  EXPECT_EQ(layer.rope.frequencies.size(), 8);
  EXPECT_EQ(layer.query_scale, 0.25f);
}

TEST(GgufModel, GemmasGainsAlreadyHaveTheirOne) {
  for (const char* architecture : {"gemma", "gemma2", "gemma3"}) {
    const ModelConfig config = ConfigOf(architecture);
    EXPECT_EQ(config.family, architecture);
    EXPECT_EQ(config.gain_offset, 0);
    EXPECT_EQ(config.activation, Activation::kGeluTanh);
    EXPECT_FALSE(config.layers[0].rope.adjacent_pairs);
  }
}

TEST(GgufModel, Gemma2AlternatesAndHasBothCaps) {
  const ModelConfig config = ConfigOf("gemma2");
  EXPECT_THAT(WindowsOf(config), ElementsAre(4096, 0));
  EXPECT_EQ(config.layers[1].score_cap, 50);
  EXPECT_EQ(config.logit_cap, 30);
  const ModelConfig stated =
      ConfigOf("gemma2", {{"attn_logit_softcapping", F32(5)}, {"final_logit_softcapping", F32(3)}});
  EXPECT_EQ(stated.layers[0].score_cap, 5);
  EXPECT_EQ(stated.logit_cap, 3);
}

TEST(GgufModel, Gemma3ScalesOnlyItsGlobalLayers) {
  const ModelConfig config = ConfigOf("gemma3", {{"block_count", U32(7)},
                                                 {"attention.key_length", U32(4)},
                                                 {"attention.sliding_window", U32(8)},
                                                 {"rope.freq_base", F32(1e6)},
                                                 {"rope.scaling.type", String("linear")},
                                                 {"rope.scaling.factor", F32(8)}});
  EXPECT_THAT(WindowsOf(config), ElementsAre(8, 8, 8, 8, 8, 0, 8));
  EXPECT_THAT(config.layers[4].rope.frequencies, ElementsAre(1, FloatEq(1e-2)));
  EXPECT_THAT(config.layers[5].rope.frequencies, ElementsAre(0.125, FloatEq(0.125e-3)));
}

TEST(GgufModel, TheWindowPatternIsAPeriodOrAList) {
  const auto windows = [](const std::string& pattern) {
    return WindowsOf(
        ConfigOf("gemma3", {{"attention.sliding_window", U32(8)}, {"attention.sliding_window_pattern", pattern}}));
  };
  EXPECT_THAT(windows(U32(2)), ElementsAre(8, 0));
  EXPECT_THAT(windows(Array(7, 2, Raw(false) + Raw(true))), ElementsAre(0, 8));
}

TEST(GgufModel, Only27BGemmasScaleScoresByWidthOverHeads) {
  const auto scalar = [](const char* architecture, uint32_t layers, uint32_t width) {
    const float scale = ConfigOf(architecture, {{"block_count", U32(layers)},
                                                {"embedding_length", U32(width)},
                                                {"attention.head_count", U32(32)},
                                                {"attention.key_length", U32(128)}})
                            .layers[0]
                            .query_scale;
    return 1 / (scale * scale);
  };
  EXPECT_FLOAT_EQ(scalar("gemma2", 46, 4608), 144);
  EXPECT_FLOAT_EQ(scalar("gemma3", 62, 5376), 168);
  EXPECT_FLOAT_EQ(scalar("gemma3", 46, 5376), 128);
  EXPECT_FLOAT_EQ(ConfigOf("gemma2", {{"attention.scale", F32(0.3f)}}).layers[0].query_scale, 0.3f);
}

TEST(GgufModel, RopeFreqsDivideTheFrequencies) {
  GgufWriter writer = Model("llama", {{"attention.key_length", U32(4)}});
  writer.Add("rope_freqs.weight", {2}, 4);
  const Checkpoint checkpoint = Must(Open(writer));
  EXPECT_THAT(checkpoint.config.layers[1].rope.frequencies, ElementsAre(0.25, FloatEq(0.002)));
  EXPECT_THAT(NamesOf(checkpoint), ElementsAre("embed_tokens.weight"));
  writer.Add("rope_freqs.weight", {3}, 4);
  EXPECT_THAT(ErrorOf(Open(writer)), Explains({"3 RoPE divisors"}));
  writer.Add("rope_freqs.weight", {2}, 0);
  EXPECT_THAT(ErrorOf(Open(writer)), Explains({"rope_freqs.weight", "positive"}));
}

TEST(GgufModel, FfnNormIsNamedForItsPlaceInEachFamily) {
  for (const auto& [architecture, name] :
       std::map<std::string, std::string>{{"llama", "layers.1.post_attention_layernorm.weight"},
                                          {"gemma", "layers.1.post_attention_layernorm.weight"},
                                          {"gemma2", "layers.1.pre_feedforward_layernorm.weight"},
                                          {"gemma3", "layers.1.pre_feedforward_layernorm.weight"}}) {
    GgufWriter writer = Model(architecture);
    writer.Add("blk.1.ffn_norm.weight", {8});
    EXPECT_EQ(Must(Open(writer)).tensors.at(name).source_name, "blk.1.ffn_norm.weight");
  }
}

TEST(GgufModel, FusedQkvBecomesThreeRangesOfRows) {
  GgufWriter writer = Model("llama");
  writer.Add("blk.0.attn_qkv.weight", {16, 8});
  writer.Add("blk.0.attn_qkv.bias", {16});
  const Checkpoint checkpoint = Must(Open(writer));
  EXPECT_THAT(checkpoint.tensors.at("layers.0.self_attn.q_proj.weight").shape, ElementsAre(8, 8));
  EXPECT_THAT(checkpoint.tensors.at("layers.0.self_attn.v_proj.weight").shape, ElementsAre(4, 8));
  EXPECT_EQ(ValuesOf(checkpoint, "layers.0.self_attn.k_proj.weight").front(), 64);
  EXPECT_EQ(ValuesOf(checkpoint, "layers.0.self_attn.v_proj.weight").back(), 127);
  EXPECT_THAT(ValuesOf(checkpoint, "layers.0.self_attn.k_proj.bias"), ElementsAre(8, 9, 10, 11));
  writer.Add("blk.0.attn_q.weight", {8, 8});
  EXPECT_THAT(ErrorOf(Open(writer)), Explains({"q_proj.weight", "twice"}));
  writer.Add("blk.0.attn_qkv.bias", {15});
  EXPECT_THAT(ErrorOf(Open(writer)), Explains({"attn_qkv.bias", "16 rows"}));
}

TEST(GgufModel, Gpt2KeepsItsFusedAttentionUntransposed) {
  GgufWriter writer =
      Model("gpt2", {{"attention.layer_norm_epsilon", F32(1e-3f)}, {"attention.head_count_kv", U32(4)}});
  writer.Add("blk.0.attn_qkv.weight", {24, 8});
  writer.Add("position_embd.weight", {64, 8});
  writer.Add("output_norm.bias", {8});
  const Checkpoint checkpoint = Must(Open(writer));
  EXPECT_THAT(NamesOf(checkpoint), ElementsAre("h.0.attn.c_attn.weight", "ln_f.bias", "wpe.weight", "wte.weight"));
  EXPECT_FALSE(checkpoint.tensors.at("h.0.attn.c_attn.weight").transposed);
  EXPECT_EQ(checkpoint.config.epsilon, 1e-3f);
  EXPECT_THAT(checkpoint.config.layers[0].rope.frequencies, testing::IsEmpty());
}

TEST(GgufModel, Gpt2HasNoOtherSizesOfAttention) {
  GgufWriter writer =
      Model("gpt2", {{"attention.layer_norm_epsilon", F32(1e-3f)}, {"attention.head_count_kv", U32(2)}});
  EXPECT_THAT(ErrorOf(Open(writer)), Explains({"as wide as the model"}));
  writer.With({{"attention.head_count_kv", U32(4)}, {"attention.key_length", U32(4)}});
  EXPECT_THAT(ErrorOf(Open(writer)), Explains({"as wide as the model"}));
}

TEST(GgufModel, SamplingAndStopIdsAreRead) {
  GgufWriter writer = Model("llama");
  writer.metadata.insert({{"general.sampling.temp", F32(0.5)},
                          {"general.sampling.top_k", U32(64)},
                          {"general.sampling.min_p", F32(0.25)},
                          {"general.sampling.penalty_repeat", F32(1.5)},
                          {"general.sampling.penalty_last_n", U32(9)},
                          {"tokenizer.ggml.eos_token_id", U32(3)},
                          {"tokenizer.ggml.eot_token_id", U32(1)},
                          {"tokenizer.ggml.eom_token_id", U32(4294967295)},
                          {"tokenizer.ggml.suppress_tokens", Array(5, 2, Raw(4) + Raw(5))}});
  EXPECT_THAT(Must(Open(writer)).generation,
              testing::FieldsAre(0.5f, std::nullopt, 0.25f, 1.5f, 64, ElementsAre(1, 3), ElementsAre(4), 9));
}

TEST(GgufModel, YarnAndGrowingQueriesMatchTheirFolder) {
  const std::map<std::string, std::string> yarn = {{"attention.key_length", U32(32)},
                                                   {"rope.scaling.type", String("yarn")},
                                                   {"rope.scaling.factor", F32(4)},
                                                   {"rope.scaling.original_context_length", U32(2048)},
                                                   {"rope.scaling.yarn_beta_fast", F32(16)}};
  const ScratchFolder folder;
  folder.Write("model.safetensors", Safetensors({"embed_tokens.weight"}));
  folder.Write("config.json", R"({"model_type": "qwen2", "head_dim": 32, "max_position_embeddings": 64,
      "rope_scaling": {"type": "yarn", "factor": 4, "original_max_position_embeddings": 2048, "beta_fast": 16}})");
  const ModelConfig qwen = ConfigOf("qwen2", yarn);
  EXPECT_EQ(qwen.layers[0].rope.frequencies, Must(OpenCheckpoint(folder.path())).config.layers[0].rope.frequencies);
  EXPECT_FLOAT_EQ(qwen.layers[0].query_scale, std::pow(1 + 0.1 * std::log(4), 2) / std::sqrt(32));
  EXPECT_THAT(qwen.query_growth, testing::IsEmpty());

  GgufWriter writer = Model("mistral3", yarn);
  writer.With({{"rope.scaling.yarn_log_multiplier", F32(1)}, {"attention.temperature_scale", F32(0.5f)}});
  const ModelConfig ministral = Must(Open(writer)).config;
  EXPECT_FLOAT_EQ(ministral.layers[0].query_scale, 1 / std::sqrt(32));
  EXPECT_EQ(ministral.query_growth_period, 2048);
  EXPECT_THAT(ministral.query_growth, ElementsAre(1, FloatEq(1.3465736f), FloatEq(1.5493062f), FloatEq(1.6931472f)));
}

TEST(GgufModel, QwenRotatesHalvesAndHasAWindowOnlyWithAPattern) {
  const ModelConfig config = ConfigOf("qwen3", {{"attention.sliding_window", U32(8)}});
  EXPECT_EQ(config.family, "qwen3");
  EXPECT_FALSE(config.layers[0].rope.adjacent_pairs);
  EXPECT_THAT(WindowsOf(config), ElementsAre(0, 0));
  EXPECT_THAT(WindowsOf(ConfigOf("qwen2", {{"attention.sliding_window", U32(8)},
                                           {"attention.sliding_window_pattern", Array(7, 2, Raw(false) + Raw(true))}})),
              ElementsAre(0, 8));
}

TEST(GgufModel, Qwen2NeedsItsBiases) {
  GgufWriter writer = Model("qwen2");
  writer.Add("blk.1.attn_k.weight", {4, 8});
  EXPECT_THAT(ErrorOf(Open(writer)), Explains({"model.gguf", "layers.1.self_attn.k_proj.bias"}));
  writer.Add("blk.1.attn_k.bias", {4});
  EXPECT_OK(Open(writer));
}

TEST(GgufModel, AWeightsScaleIsKeptAndAnInputsIsNot) {
  GgufWriter writer = Model("llama");
  writer.Add("blk.0.attn_qkv.weight", {16, 8});
  writer.Add("blk.0.attn_qkv.scale", {1}, 3);
  writer.Add("blk.0.attn_qkv.input_scale", {1});
  const Checkpoint checkpoint = Must(Open(writer));
  EXPECT_EQ(checkpoint.tensors.size(), 7);
  for (const char* name : {"q", "k", "v"}) {
    EXPECT_THAT(ValuesOf(checkpoint, Cat("layers.0.self_attn.", name, "_proj.weight_scale")), ElementsAre(3));
  }
}

TEST(GgufModel, WhatWouldChangeTheMathsIsRefusedByName) {
  const auto expect_refused = [](const std::string& key, const std::string& value, const std::string& cause) {
    EXPECT_THAT(ErrorOf(Open(Model("llama", {{key, value}}))), Explains({"model.gguf", cause}));
  };
  expect_refused("expert_count", U32(8), "expert_used_count is missing");
  expect_refused("attention.causal", Bool(false), "bidirectional");
  expect_refused("rope.scaling.type", String("longrope"), "longrope");
  expect_refused("rope.scaling.attn_factor", F32(2), "attention factor");
  expect_refused("rope.global.freq_base", F32(1e6), "RoPE keys");
  expect_refused("rope.scaling_beta", F32(0.1), "Ollama's own layout");
  expect_refused("rope.dimension_count", U32(1), "rope.dimension_count of 1");
  expect_refused("attention.value_length", U32(4), "value_length of 4");
  expect_refused("hidden_activation", String("relu"), "relu");
  expect_refused("block_count", U32(0), "llama.block_count is 0");
  expect_refused("feed_forward_length", Array(4, 1, Raw(8)), "feed_forward_length does not list");
  expect_refused("rope.freq_base", F32(std::nanf("")), "freq_base is nan");
  expect_refused("attention.head_count_kv", U32(3), "4 query heads do not divide among 3");
  EXPECT_THAT(ErrorOf(Open(Model("qwen3moe"))), Explains({"qwen3moe"}));
  EXPECT_THAT(ErrorOf(Open(Model("qwen3", {{"expert_count", U32(8)}}))), Explains({"mixture of experts"}));
  GgufWriter rotated = Model("qwen3");
  rotated.metadata["prism.hadamard.version"] = U32(1);
  EXPECT_THAT(ErrorOf(Open(rotated)), Explains({"rotated weights"}));
  EXPECT_THAT(ErrorOf(Open(Model("qwen3\x1b[2J"))), Explains({R"(the architecture "qwen3\x1b[2J")"}));

  for (const char* name : {"blk.0.attn_q_norm.weight", "blk.0.attn_norm.bias", "blk.0.ffn_up.scale",
                           "rope_factors_long.weight", "blk.2.ffn_up.weight"}) {
    GgufWriter writer = Model("llama");
    writer.Add(name, {2});
    EXPECT_THAT(ErrorOf(Open(writer)), Explains({name}));
  }
}

TEST(GgufModel, TheFingerprintFollowsMetadataAndWeights) {
  GgufWriter writer = Model("llama");
  const std::string original = Must(Open(writer)).fingerprint;
  EXPECT_EQ(Must(Open(writer)).fingerprint, original);
  EXPECT_NE(Must(Open(Model("llama", {{"rope.freq_base", F32(5)}}))).fingerprint, original);
  writer.Add("token_embd.weight", {5, 8}, 1);
  EXPECT_NE(Must(Open(writer)).fingerprint, original);
}

}  // namespace
}  // namespace gemcut
