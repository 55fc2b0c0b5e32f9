// config.json: as text, and as a description of a model.

#include "frontend/huggingface/config.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "frontend/checkpoint/json_file.h"
#include "tests/support/writers.h"

namespace gemcut {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::FloatEq;
using testing::Pointwise;

absl::StatusOr<json> ReadJson(std::string_view text) {
  const ScratchFolder folder;
  return ReadJsonFile(folder.Write("config.json", text));
}

absl::StatusOr<HfConfig> ReadConfigFile(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const Settings settings, Settings::FromJsonFile(path));
  return ReadHfConfig(settings, models::Registry());
}

absl::StatusOr<HfConfig> ReadConfig(std::string_view text) {
  const ScratchFolder folder;
  return ReadConfigFile(folder.Write("config.json", text));
}

std::vector<float> NumbersOf(const LayerConfig& layer) {
  std::vector<float> numbers;
  for (const int64_t size :
       {layer.query_heads, layer.kv_heads, layer.head_dim, layer.feed_forward_size, layer.window}) {
    numbers.push_back(size);
  }
  numbers.insert(numbers.end(), {layer.query_scale, layer.score_cap});
  return numbers;
}

TEST(JsonFile, ReadsTheSameHoweverItWasSaved) {
  const json expected = {{"name", "é😀"}};
  EXPECT_EQ(Must(ReadJson("\xEF\xBB\xBF{\r\n\"name\": \"é😀\"\r\n}\r\n")), expected);
  std::string little, big;
  for (const char16_t unit : std::u16string_view(u"\uFEFF{\"name\":\r\n\"é😀\"}")) {
    little += Raw(unit);
    big += Raw<uint16_t>(unit << 8 | unit >> 8);
  }
  for (const std::string& marked : {little, big}) {
    EXPECT_EQ(Must(ReadJson(marked)), expected);
    EXPECT_THAT(ErrorOf(ReadJson(marked.substr(2))), Explains({"config.json", "save it as UTF-8"}));
  }
}

TEST(JsonFile, PythonsConstantsBecomeStringsAndStringsAreLeftAlone) {
  EXPECT_EQ(Must(ReadJson(R"({"a": [NaN, -Infinity,Infinity, -1], "b": "\" NaN \\", "c": NaN})")).dump(),
            R"({"a":["NaN","-Infinity","Infinity",-1],"b":"\" NaN \\","c":"NaN"})");
  EXPECT_OK(ReadJson(Cat("{\"a\": \"", std::string(100, '['), "\"}")));
}

TEST(JsonFile, AnErrorNamesTheFileAndTheLine) {
  EXPECT_THAT(ErrorOf(ReadJson("{\r\n\"a\": 1\r\n\"b\": 2\r\n}")), Explains({"config.json", "syntax error at line 3"}));
  EXPECT_THAT(ErrorOf(ReadJson("{\n\"a\": \"caf\xE9\"}")), Explains({"not UTF-8 text: line 2"}));
  EXPECT_THAT(ErrorOf(ReadJson("{\n\"a\": \"b\\")), Explains({"cut short at line 2"}));
  EXPECT_THAT(ErrorOf(ReadJson("[1]")), Explains({"not an object"}));
  EXPECT_THAT(ErrorOf(ReadJson(R"({"a": 1e999})")), Explains({"too large"}));
  EXPECT_THAT(ErrorOf(ReadJson("<!doctype html>")), Explains({"web page"}));
}

TEST(JsonFile, SizeAndNestingAreLimited) {
  const auto nested = [](int depth) {
    return Cat("{\"a\":", std::string(depth - 1, '['), std::string(depth - 1, ']'), "}");
  };
  EXPECT_OK(ReadJson(nested(64)));
  EXPECT_THAT(ErrorOf(ReadJson(nested(65))), Explains({"limit of 64"}));
  const ScratchFolder folder;
  EXPECT_THAT(ErrorOf(ReadJsonFile(folder.Write("big.json", "{  }"), 3)), Explains({"big.json", "limit of 3 bytes"}));
}

void ExpectMatches(const HfConfig& config, const json& expected) {
  const ModelConfig& model = config.model;
  EXPECT_EQ(model.hidden_size, expected["hidden_size"].get<int64_t>());
  EXPECT_EQ(model.context_length, expected["context_length"].get<int64_t>());
  EXPECT_EQ(model.epsilon, expected["epsilon"].get<float>());
  EXPECT_EQ(model.logit_cap, expected["logit_cap"].get<float>());
  EXPECT_EQ(model.tied_head, expected["tied_head"].get<bool>());
  const std::map<std::string, Activation> activations = {
      {"silu", Activation::kSilu}, {"tanh", Activation::kGeluTanh}, {"erf", Activation::kGeluErf}};
  EXPECT_EQ(model.activation, activations.at(expected["activation"]));
  EXPECT_EQ(config.eos_ids, expected["eos_ids"].get<std::vector<int64_t>>());
  EXPECT_EQ(model.per_layer_size, expected["per_layer_size"].get<int64_t>());
  EXPECT_THAT(expected["experts"].get<std::vector<int64_t>>(),
              ElementsAre(model.experts.count, model.experts.chosen, model.experts.width));
  EXPECT_THAT(model.query_growth, Pointwise(FloatEq(), expected["growth"].get<std::vector<float>>()));
  ASSERT_EQ(model.layers.size(), expected["layers"].size());
  for (size_t i = 0; i < model.layers.size(); ++i) {
    const json& frequencies = expected["frequencies"][expected["sliding"][i].get<int>()];
    ASSERT_EQ(NumbersOf(model.layers[i]), expected["layers"][i].get<std::vector<float>>()) << i;
    ASSERT_THAT(model.layers[i].rope.frequencies, Pointwise(FloatEq(), frequencies.get<std::vector<float>>())) << i;
    ASSERT_THAT(expected["keys"][i].get<std::vector<int64_t>>(),
                ElementsAre(model.layers[i].keys_as_values, model.layers[i].kv_source.value_or(-1)))
        << i;
    ASSERT_FALSE(model.layers[i].rope.adjacent_pairs);
  }
}

TEST(HfConfig, DefaultsAndEveryFormOfRopeMatchTransformers) {
  std::ifstream lines(Fixture("checkpoint/configs.jsonl"));
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) {
    const json expected = json::parse(line);
    SCOPED_TRACE(expected["config"].dump());
    ExpectMatches(Must(ReadConfig(expected["config"].dump())), expected);
  }
  EXPECT_GT(count, 45);
}

TEST(HfConfig, AStatedHeadSizeIsUsed) {
  const LayerConfig layer = Must(ReadConfig(R"({"model_type": "mistral", "hidden_size": 80.0, "head_dim": 16,
      "num_attention_heads": 4, "num_key_value_heads": null})"))
                                .model.layers[0];
  EXPECT_THAT(NumbersOf(layer), ElementsAre(4, 4, 16, 14336, 4096, 0.25, 0));
  EXPECT_EQ(layer.rope.frequencies.size(), 8);
}

TEST(HfConfig, ASparseNestedGemma3EqualsItsFullTwin) {
  const ModelConfig sparse = Must(ReadConfig(R"({"model_type": "gemma3", "text_config": {"hidden_size": 2560,
      "intermediate_size": 10240, "num_hidden_layers": 7, "sliding_window": 1024,
      "rope_scaling": {"factor": 8.0, "rope_type": "linear"}}})"))
                                 .model;
  const ModelConfig full = Must(ReadConfig(R"({"model_type": "gemma3_text", "hidden_size": 2560,
      "intermediate_size": 10240, "num_hidden_layers": 7, "sliding_window": 1024, "num_attention_heads": 8,
      "num_key_value_heads": 4, "head_dim": 256, "query_pre_attn_scalar": 256,
      "layer_types": ["sliding_attention", "sliding_attention", "sliding_attention", "sliding_attention",
                      "sliding_attention", "full_attention", "sliding_attention"],
      "rope_parameters": {"full_attention": {"factor": 8.0, "rope_type": "linear", "rope_theta": 1e6},
                          "sliding_attention": {"rope_type": "default", "rope_theta": 1e4}}})"))
                               .model;
  ASSERT_THAT(WindowsOf(sparse), ElementsAre(1024, 1024, 1024, 1024, 1024, 0, 1024));
  for (size_t i = 0; i < sparse.layers.size(); ++i) {
    EXPECT_EQ(NumbersOf(sparse.layers[i]), NumbersOf(full.layers.at(i)));
    EXPECT_EQ(sparse.layers[i].rope.frequencies, full.layers.at(i).rope.frequencies);
  }
}

TEST(HfConfig, ReleasedConfigsGiveTheirPublishedSizes) {
  SKIP_WITHOUT_SHARED_DATA();
  // Width, layers, context, MLP width, heads, KV heads, head size, window, then what scores are divided by, squared.
  const std::map<std::string, std::vector<int64_t>> sizes = {
      {"gemma-2-2b", {2304, 26, 8192, 9216, 8, 4, 256, 4096, 256}},
      {"gemma-2-2b-it", {2304, 26, 8192, 9216, 8, 4, 256, 4096, 256}},
      {"gemma-3-270m-it", {640, 18, 32768, 2048, 4, 1, 256, 512, 256}},
      {"gemma-3-1b-it", {1152, 26, 32768, 6912, 4, 1, 256, 512, 256}},
      {"gemma-3-27b-it", {5376, 62, 131072, 21504, 32, 16, 128, 1024, 168}},
      {"llama-3.2-1b-instruct", {2048, 16, 131072, 8192, 32, 8, 64, 0, 64}},
      {"mistral-7b-v0.1", {4096, 32, 32768, 14336, 32, 8, 128, 4096, 128}},
      {"mistral-7b-instruct-v0.3", {4096, 32, 32768, 14336, 32, 8, 128, 0, 128}},
      {"mistral-nemo-instruct-2407", {5120, 40, 131072, 14336, 32, 8, 128, 0, 128}},
      {"mixtral-8x7b-v0.1", {4096, 32, 32768, 14336, 32, 8, 128, 0, 128}},
      {"gemma-4-E2B-it", {1536, 35, 131072, 6144, 8, 1, 256, 512, 1}},
      {"gemma-4-E4B-it", {2560, 42, 131072, 10240, 8, 2, 256, 512, 1}},
      {"gemma-4-26B-A4B", {2816, 30, 262144, 2112, 16, 8, 256, 1024, 1}},
      {"gemma-4-31B-it", {5376, 60, 262144, 21504, 32, 16, 256, 1024, 1}},
      {"qwen3-0.6b", {1024, 28, 40960, 3072, 16, 8, 128, 0, 128}},
      {"qwen3-4b", {2560, 36, 40960, 9728, 32, 8, 128, 0, 128}},
      {"devstral-small-2-24b", {5120, 40, 393216, 32768, 32, 8, 128, 0, 128}},
      {"bge-large-en", {1024, 24, 512, 4096, 16, 16, 64, 0, 64}},
  };
  for (const auto& [name, expected] : sizes) {
    const ModelConfig model = Must(ReadConfigFile(SharedData("configs") / name / "config.json")).model;
    const LayerConfig& layer = model.layers[0];
    EXPECT_THAT(expected, ElementsAre(model.hidden_size, std::ssize(model.layers), model.context_length,
                                      layer.feed_forward_size, layer.query_heads, layer.kv_heads, layer.head_dim,
                                      layer.window, std::lround(1 / (layer.query_scale * layer.query_scale))))
        << name;
  }
}

TEST(HfConfig, ReleasedGemma4LayersDifferAsPublished) {
  SKIP_WITHOUT_SHARED_DATA();
  const auto read = [](const char* name) {
    return Must(ReadConfigFile(SharedData("configs") / name / "config.json")).model;
  };
  const ModelConfig e2b = read("gemma-4-E2B-it");
  EXPECT_THAT(NumbersOf(e2b.layers[14]), ElementsAre(8, 1, 512, 6144, 0, 1, 0));
  EXPECT_THAT(NumbersOf(e2b.layers[15]), ElementsAre(8, 1, 256, 12288, 512, 1, 0));
  EXPECT_EQ(e2b.layers[14].kv_source, std::nullopt);
  EXPECT_EQ(e2b.layers[15].kv_source, 13);
  EXPECT_EQ(e2b.layers[34].kv_source, 14);
  EXPECT_EQ(std::ranges::count(e2b.layers[4].rope.frequencies, 0.0f), 192);
  EXPECT_EQ(e2b.per_layer_size, 256);
  EXPECT_EQ(e2b.gain_offset, 0);
  EXPECT_EQ(e2b.logit_cap, 30);
  EXPECT_EQ(read("gemma-4-E4B-it").layers[24].kv_source, 22);
  const ModelConfig moe = read("gemma-4-26B-A4B");
  EXPECT_THAT(moe.experts, testing::FieldsAre(128, 8, 704));
  EXPECT_THAT(NumbersOf(moe.layers[5]), ElementsAre(16, 2, 512, 2112, 0, 1, 0));
  EXPECT_TRUE(moe.layers[5].keys_as_values);
  EXPECT_FALSE(moe.layers[4].keys_as_values);
  EXPECT_EQ(read("gemma-4-31B-it").layers[59].kv_heads, 4);
}

TEST(HfConfig, AWrappersTypeMayStandOverFlatKeys) {
  const ModelConfig model =
      Must(ReadConfig(R"({"model_type": "gemma4", "hidden_size": 64, "num_hidden_layers": 2, "global_head_dim": 16})"))
          .model;
  EXPECT_EQ(model.family, "gemma4");
  EXPECT_EQ(model.layers.at(1).head_dim, 16);
}

TEST(HfConfig, YarnAddedToAConfigLengthensItsContext) {
  EXPECT_EQ(Must(ReadConfig(R"({"model_type": "qwen3", "max_position_embeddings": 40960,
      "rope_scaling": {"type": "yarn", "factor": 4, "original_max_position_embeddings": 32768}})"))
                .model.context_length,
            131072);
}

void ExpectRefused(const std::string& type, const std::string& members, const std::string& cause) {
  EXPECT_THAT(ErrorOf(ReadConfig(Cat("{\"model_type\": \"", type, "\", ", members, "}"))),
              Explains({"config.json", cause}));
}

TEST(HfConfig, WhatWouldChangeTheMathsIsRefusedByName) {
  ExpectRefused("llama", R"("rope_scaling": {"type": "longrope", "factor": 4, "partial_rotary_factor": 0.5})",
                R"(RoPE type "longrope")");
  ExpectRefused("gemma3_text", R"("rope_parameters": {"sliding_attention": {"rope_type": "dynamic"}})", "dynamic");
  ExpectRefused("gemma3_text", R"("rope_parameters": {"rope_theta": 5})", "keyed by full_attention");
  ExpectRefused("gemma2", R"("rope_parameters": {"full_attention": {"rope_theta": 5}})", "each type of layer");
  for (const std::string type : {"t5gemma", "gemma5_assistant", "qwen3_moe"}) {
    ExpectRefused(type, R"("hidden_size": 64)", Cat("the model type \"", type, "\""));
  }
  ExpectRefused("mistral3", R"("text_config": {"model_type": "mistral4"})", "mistral4");
  ExpectRefused("gemma4_text", R"("use_bidirectional_attention": "all")", "bidirectional");
  ExpectRefused("gemma4_text", R"("per_layer_config": {"5": {"sliding_window": 8}})", "sliding_window");
  ExpectRefused("gemma4_text", R"("rope_scaling": {"type": "linear", "factor": 2})", "rope_scaling in Gemma 4");
  ExpectRefused("bert", R"("position_embedding_type": "relative_key")", "relative_key");
  ExpectRefused("bert", R"("is_decoder": true)", "decoder");
  ExpectRefused("bert", R"("architectures": ["BertForSequenceClassification"])", "several labels");
  ExpectRefused("llama", R"("partial_rotary_factor": 0.5)", "partial_rotary_factor");
  ExpectRefused("llama", R"("hidden_act": "relu")", R"(activation "relu")");
  ExpectRefused("gemma2", R"("use_bidirectional_attention": true)", "bidirectional");
  ExpectRefused("mistral", R"("layer_types": ["chunked_attention"])", "chunked_attention");
  ExpectRefused("gpt2", R"("add_cross_attention": true)", "cross-attention");
  ExpectRefused("llama", R"("per_layer_config": {"1": {"head_dim": 8}})", "per_layer_config");
}

TEST(HfConfig, AWrongValueIsNamedWithWhatItMustBe) {
  EXPECT_THAT(ErrorOf(ReadConfig("{}")), Explains({"model_type is missing"}));
  ExpectRefused("llama", R"("num_attention_heads": 0)", "num_attention_heads is 0, but must be a whole number from 1");
  ExpectRefused("llama", R"("num_hidden_layers": 1e12)", "to 1024");
  ExpectRefused("llama", R"("hidden_size": 18446744073709551615)", "hidden_size is 18446744073709551615");
  ExpectRefused("llama", R"("hidden_size": 64.5)", "hidden_size is 64.5");
  ExpectRefused("llama", R"("rope_theta": Infinity)", R"(rope_theta is "Infinity")");
  ExpectRefused("llama", R"("rms_norm_eps": -1)", "rms_norm_eps is -1");
  ExpectRefused("llama", R"("eos_token_id": "</s>")", "must be a list of whole numbers");
  ExpectRefused("llama", R"("rope_scaling": {"type": "linear"})", "rope_scaling.factor is missing");
  ExpectRefused("llama", R"("rope_scaling": {"factor": 8})", "rope_scaling.rope_type is missing");
  ExpectRefused("llama", R"("rope_scaling": {"type": "llama3", "factor": 8, "low_freq_factor": 4,
      "high_freq_factor": 4})",
                "not above");
  ExpectRefused("gemma3", R"("text_config": {"head_dim": [8]})", "text_config.head_dim is an array");
  ExpectRefused("gemma3", R"("text_config": 3)", "must be an object");
  ExpectRefused("llama", R"("hidden_size": 100)", "100 does not divide among 32 heads");
  ExpectRefused("llama", R"("num_key_value_heads": 5)", "32 query heads do not divide among 5");
  ExpectRefused("llama", R"("head_dim": 7)", "needs an even one");
  ExpectRefused("llama", R"("hidden_size": 1048576)", "head size is 32768");
  ExpectRefused("gemma2", R"("layer_types": ["full_attention"])", "26 layers but 1 layer types");
  ExpectRefused("gemma4_text", R"("layer_types": [], "num_kv_shared_layers": 3)", "30 layers but 0 layer types");
  ExpectRefused("gemma4_text", R"("num_kv_shared_layers": 31)", "from 0 to 30");
  ExpectRefused("gemma4_text", R"("num_kv_shared_layers": 28)", "layer 5 shares keys and values, but no layer");
  ExpectRefused("gemma4_text", R"("num_kv_shared_layers": 1, "per_layer_config": {"29": {"head_dim": 8}})",
                "layer 23, whose heads differ");
  ExpectRefused("gemma4_text", R"("per_layer_config": {"30": {"head_dim": 8}})", "not one of the layers");
  ExpectRefused("gemma4_text", R"("enable_moe_block": true)", "num_experts is missing");
  ExpectRefused("mixtral", R"("num_experts_per_tok": 9)", "9 experts of only 8");
  ExpectRefused("mixtral", R"("num_local_experts": 1e9)", "to 1024");
  ExpectRefused("qwen2", R"("rope_theta": 1, "rope_scaling": {"type": "yarn", "factor": 2})", "base above 1");
  ExpectRefused("ministral3",
                R"("rope_parameters": {"llama_4_scaling_beta": 0.1, "original_max_position_embeddings": 1})",
                "more than 16384 times");
}

}  // namespace
}  // namespace gemcut
