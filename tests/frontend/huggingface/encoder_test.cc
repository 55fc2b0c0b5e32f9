// BERT and EmbeddingGemma, and the files that say how they give one vector for a text.

#include <set>

#include "absl/strings/str_join.h"
#include "tests/support/writers.h"

namespace gemcut {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class EncoderFolder : public testing::Test {
 protected:
  EncoderFolder() {
    folder_.Write("config.json", R"({"model_type": "bert", "num_hidden_layers": 1, "max_position_embeddings": 6})");
    folder_.Write("model.safetensors", SafetensorsOf({{"embeddings.word_embeddings.weight", {5, 2}},
                                                      {"embeddings.position_embeddings.weight", {6, 2}}}));
    folder_.Write("1_Pooling/config.json", R"({"word_embedding_dimension": 2, "pooling_mode_mean_tokens": true})");
  }

  // Lists the transformer, then these modules, in folders such as 1_Pooling.
  void ListModules(const std::vector<std::string>& types, const std::string& package = "sentence_transformers.models") {
    std::string text = Cat(R"([{"path": "", "type": ")", package, ".Transformer\"}");
    for (size_t i = 0; i < types.size(); ++i) {
      text += Cat(R"(, {"path": ")", i + 1, "_", types[i], R"(", "type": ")", package, ".", types[i], "\"}");
    }
    folder_.Write("modules.json", text + "]");
  }
  void WriteDense(const std::string& name, int64_t outputs, bool biased, float first = 0) {
    folder_.Write(name + "/config.json", Cat(R"({"activation_function": "torch.nn.modules.linear.Identity", "bias": )",
                                             biased ? "true" : "false", R"(, "out_features": )", outputs, "}"));
    folder_.Write(name + "/model.safetensors",
                  SafetensorsOf({{"linear.weight", {outputs, 1}, first}, {"linear.bias", {outputs}, first + 10}}));
  }
  absl::StatusOr<Checkpoint> Open() { return OpenCheckpoint(folder_.path()); }
  absl::StatusOr<Checkpoint> OpenWith(const std::string& name, const std::string& contents) {
    folder_.Write(name, contents);
    return Open();
  }

  ScratchFolder folder_;
};

TEST_F(EncoderFolder, BertWithItsPretrainingHeadsAndOldNames) {
  const Checkpoint checkpoint =
      Must(OpenWith("model.safetensors", SafetensorsOf({
                                             {"bert.embeddings.word_embeddings.weight", {5, 2}},
                                             {"bert.embeddings.token_type_embeddings.weight", {2, 2}, 7},
                                             {"bert.embeddings.position_ids", {1, 6}},
                                             {"bert.embeddings.LayerNorm.gamma", {2}},
                                             {"bert.encoder.layer.0.output.LayerNorm.beta", {2}},
                                             {"bert.pooler.dense.weight", {2, 2}},
                                             {"cls.predictions.transform.LayerNorm.gamma", {2}},
                                         })));
  EXPECT_THAT(NamesOf(checkpoint),
              ElementsAre("embeddings.LayerNorm.weight", "embeddings.token_type_embeddings.weight",
                          "embeddings.word_embeddings.weight", "encoder.layer.0.output.LayerNorm.bias"));
  EXPECT_THAT(checkpoint.tensors.at("embeddings.token_type_embeddings.weight").shape, ElementsAre(2));
  EXPECT_THAT(ValuesOf(checkpoint, "embeddings.token_type_embeddings.weight"), ElementsAre(7, 8));
  EXPECT_THAT(checkpoint.config.embedding,
              testing::Optional(
                  testing::FieldsAre(Pooling::kMean, IsEmpty(), true, IsEmpty(), "", false, schema::Score::None)));
}

TEST_F(EncoderFolder, PoolingInTheOldAndTheNewSpelling) {
  ListModules({"Pooling"}, "sentence_transformers.sentence_transformer.modules.pooling");
  const std::map<std::string, Pooling> modes = {
      {R"({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false})", Pooling::kFirst},
      {R"({"pooling_mode_lasttoken": true})", Pooling::kLast},
      {R"({"pooling_mode_cls_token": false})", Pooling::kMean},
      {R"({"pooling_mode": "cls", "pooling_mode_max_tokens": true})", Pooling::kFirst},
      {R"({"pooling_mode": ["lasttoken"], "include_prompt": false})", Pooling::kLast},
  };
  for (const auto& [text, pooling] : modes) {
    EXPECT_THAT(
        Must(OpenWith("1_Pooling/config.json", text)).config.embedding,
        testing::Optional(testing::FieldsAre(pooling, IsEmpty(), false, IsEmpty(), "", false, schema::Score::None)))
        << text;
  }
  EXPECT_THAT(ErrorOf(OpenWith("1_Pooling/config.json", R"({"pooling_mode": ""})")), Explains({"pooling mode"}));
}

TEST_F(EncoderFolder, EmbeddingGemmaHasDenseModulesAndPrompts) {
  folder_.Write("config.json",
                R"({"model_type": "gemma3_text", "use_bidirectional_attention": true, "sliding_window": 512})");
  folder_.Write("model.safetensors", Safetensors({"embed_tokens.weight"}));
  folder_.Write("config_sentence_transformers.json",
                R"({"prompts": {"query": "task: ", "document": ""}, "default_prompt_name": "query"})");
  ListModules({"Pooling", "Dense", "Dense", "Normalize"});
  WriteDense("2_Dense", 3, /*biased=*/false);
  WriteDense("3_Dense", 2, /*biased=*/true, 20);
  const Checkpoint checkpoint = Must(Open());
  EXPECT_EQ(checkpoint.config.family, "embeddinggemma");
  EXPECT_EQ(checkpoint.config.gain_offset, 1);
  EXPECT_EQ(checkpoint.config.layers[0].window, 257);
  EXPECT_THAT(checkpoint.config.embedding,
              testing::Optional(testing::FieldsAre(Pooling::kMean, ElementsAre(3, 2), true,
                                                   ElementsAre(Pair("document", ""), Pair("query", "task: ")), "query",
                                                   false, schema::Score::None)));
  EXPECT_THAT(NamesOf(checkpoint),
              ElementsAre("dense.0.weight", "dense.1.bias", "dense.1.weight", "embed_tokens.weight"));
  EXPECT_THAT(ValuesOf(checkpoint, "dense.1.bias"), ElementsAre(30, 31));
}

TEST_F(EncoderFolder, TheTrainedLengthLowersTheContext) {
  const auto context_with = [&](const char* name, const char* text) {
    return Must(OpenWith(name, text)).config.context_length;
  };
  EXPECT_EQ(context_with("tokenizer_config.json", R"({"model_max_length": 5})"), 6);
  ListModules({"Pooling"});
  EXPECT_EQ(Must(Open()).config.context_length, 5);
  EXPECT_EQ(context_with("tokenizer_config.json", R"({"model_max_length": 1000000000000000019884624838656})"), 6);
  EXPECT_EQ(context_with("sentence_bert_config.json", R"({"max_seq_length": 9, "do_lower_case": true})"), 6);
  EXPECT_EQ(context_with("sentence_bert_config.json", R"({"max_seq_length": 4})"), 4);
}

TEST_F(EncoderFolder, EveryFileThatHasASayIsInTheFingerprint) {
  std::set<std::string> fingerprints = {Must(Open()).fingerprint};
  const auto expect_new = [&](const absl::StatusOr<Checkpoint>& checkpoint) {
    ASSERT_OK(checkpoint.status());
    EXPECT_TRUE(fingerprints.insert(checkpoint->fingerprint).second) << fingerprints.size();
  };
  ListModules({"Pooling", "Dense"});
  WriteDense("2_Dense", 3, false);
  expect_new(Open());
  WriteDense("2_Dense", 3, false, 1);
  expect_new(Open());
  expect_new(OpenWith("1_Pooling/config.json", R"({"pooling_mode": "cls"})"));
  expect_new(OpenWith("config_sentence_transformers.json", R"({"prompts": {"query": "a"}})"));
  expect_new(OpenWith("sentence_bert_config.json", R"({"max_seq_length": 6})"));
}

TEST_F(EncoderFolder, WhatGemcutLacksIsRefusedByName) {
  const auto expect_refused = [&](const std::string& name, const std::string& text, const std::string& cause) {
    ListModules({"Pooling", "Dense", "Normalize"});
    WriteDense("2_Dense", 3, false);
    folder_.Write("1_Pooling/config.json", "{}");
    folder_.Write("config_sentence_transformers.json", R"({"prompts": {"query": "a"}})");
    folder_.Write("tokenizer_config.json", R"({"do_lower_case": false})");
    EXPECT_THAT(ErrorOf(OpenWith(name, text)), Explains({name, cause}));
    std::filesystem::remove(folder_.path() / name);
  };
  expect_refused("1_Pooling/config.json", R"({"pooling_mode_max_tokens": true})", R"(pooling mode "max")");
  expect_refused("1_Pooling/config.json", R"({"pooling_mode": ["cls", "mean"]})", "cls+mean");
  expect_refused("1_Pooling/config.json", R"({"include_prompt": false})", "leaves out the prompt");
  expect_refused("2_Dense/config.json", R"({"out_features": 3})", R"(activation "Tanh")");
  expect_refused("2_Dense/config.json", R"({"activation_function": "Identity", "use_residual": true})", "residual");
  expect_refused("2_Dense/model.safetensors", Safetensors({"weight"}), "no linear.weight");
  expect_refused("3_Normalize/config.json", R"({"module_input_name": "token_embeddings"})", "token_embeddings");
  expect_refused("config_sentence_transformers.json", R"({"model_type": "CrossEncoder"})", "reranker");
  expect_refused("config_sentence_transformers.json", R"({"model_type": "SparseEncoder"})", "SparseEncoder");
  expect_refused("config_sentence_transformers.json", R"({"truncate_dim": 2})", "truncate_dim");
  expect_refused("config_sentence_transformers.json", R"({"default_prompt_name": "x"})", "none of its prompts");
  expect_refused("sentence_bert_config.json", R"({"transformer_task": "fill-mask"})", "fill-mask");
  expect_refused("sentence_bert_config.json", R"({"do_lower_case": true})", "keeps case");
  expect_refused("modules.json", "{}", "not an array");
  expect_refused("modules.json", "[1]", "other than objects");
  expect_refused("modules.json", "[]", "without pooling");
  expect_refused("modules.json", Cat("[", absl::StrJoin(std::vector<std::string>(17, "{}"), ","), "]"), "limit of 16");
  for (const char* path : {"..", "../1_Pooling", "/etc"}) {
    expect_refused("modules.json", Cat(R"([{"type": "Transformer"}, {"type": "Pooling", "path": ")", path, "\"}]"),
                   "not a folder beside it");
  }
}

TEST_F(EncoderFolder, ModulesMustBeKnownInOrderAndComplete) {
  const auto error_of = [&](const std::vector<std::string>& types) {
    ListModules(types);
    return ErrorOf(Open());
  };
  EXPECT_THAT(error_of({"Pooling", "LayerNorm"}), Explains({R"(module "LayerNorm")"}));
  EXPECT_THAT(error_of({"Dense"}), Explains({R"(module "Dense")"}));
  EXPECT_THAT(error_of({"Pooling", "Normalize", "Dense"}), Explains({R"(module "Dense")"}));
  EXPECT_THAT(error_of({"Pooling", "Dense"}), Explains({"2_Dense/config.json", "missing"}));
  WriteDense("2_Dense", 3, false);
  std::filesystem::rename(folder_.path() / "2_Dense/model.safetensors", folder_.path() / "2_Dense/pytorch_model.bin");
  EXPECT_THAT(error_of({"Pooling", "Dense"}), Explains({"2_Dense", "pickle"}));
}

GgufWriter BertGguf(uint32_t pooling_type) {
  return GgufWriter::Model("bert").With({{"attention.layer_norm_epsilon", F32(1e-12f)},
                                         {"attention.causal", Bool(false)},
                                         {"pooling_type", U32(pooling_type)}});
}

TEST(EncoderGguf, BertHasTransformersNamesAndItsPooling) {
  GgufWriter writer = BertGguf(2);
  writer.Add("token_types.weight", {2, 8});
  writer.Add("token_embd_norm.bias", {8});
  writer.Add("blk.1.attn_qkv.bias", {16});
  writer.Add("blk.1.layer_output_norm.weight", {8});
  const Checkpoint checkpoint = Must(writer.Open());
  EXPECT_THAT(NamesOf(checkpoint),
              ElementsAre("embeddings.LayerNorm.bias", "embeddings.token_type_embeddings.weight",
                          "embeddings.word_embeddings.weight", "encoder.layer.1.attention.self.key.bias",
                          "encoder.layer.1.attention.self.query.bias", "encoder.layer.1.attention.self.value.bias",
                          "encoder.layer.1.output.LayerNorm.weight"));
  EXPECT_THAT(checkpoint.tensors.at("embeddings.token_type_embeddings.weight").shape, ElementsAre(8));
  EXPECT_EQ(checkpoint.config.activation, Activation::kGeluErf);
  EXPECT_THAT(checkpoint.config.layers[0].rope.frequencies, IsEmpty());
  for (const auto& [type, pooling] :
       {std::pair(0, Pooling::kMean), {1, Pooling::kMean}, {2, Pooling::kFirst}, {3, Pooling::kLast}}) {
    EXPECT_THAT(
        Must(BertGguf(type).Open()).config.embedding,
        testing::Optional(testing::FieldsAre(pooling, IsEmpty(), true, IsEmpty(), "", false, schema::Score::None)));
  }
}

TEST(EncoderGguf, ARerankerIsRefused) {
  EXPECT_THAT(ErrorOf(BertGguf(4).Open()), Explains({"reranker"}));
  GgufWriter writer = BertGguf(2);
  writer.Add("cls.output.weight", {8});
  EXPECT_THAT(ErrorOf(writer.Open()), Explains({"reranker"}));
}

TEST(EncoderGguf, EmbeddingGemmaFromLlamaCppOrOllama) {
  GgufWriter converted = GgufWriter::Model("gemma-embedding");
  GgufWriter ollama =
      GgufWriter::Model("gemma3").With({{"attention.causal", Bool(false)}, {"rope.global.freq_base", F32(1e6)}});
  const auto dense_sizes = [](const GgufWriter& writer) {
    return Must(writer.Open()).config.embedding.value_or(EmbeddingConfig{.dense_sizes = {-1}}).dense_sizes;
  };
  EXPECT_THAT(dense_sizes(converted), IsEmpty());
  converted.Add("dense_3.weight", {8, 3});
  EXPECT_THAT(ErrorOf(converted.Open()), Explains({"dense_3.weight"}));
  converted.Add("dense_2.weight", {3, 8});
  ollama.Add("dense.0.weight", {3, 8});
  ollama.Add("dense.1.weight", {8, 3});
  for (GgufWriter* writer : {&converted, &ollama}) {
    const Checkpoint checkpoint = Must(writer->With({{"attention.sliding_window", U32(512)}}).Open());
    EXPECT_EQ(checkpoint.config.family, "embeddinggemma");
    EXPECT_EQ(checkpoint.config.gain_offset, 0);
    EXPECT_THAT(WindowsOf(checkpoint.config), ElementsAre(257, 257));
    EXPECT_THAT(NamesOf(checkpoint), ElementsAre("dense.0.weight", "dense.1.weight", "embed_tokens.weight"));
    EXPECT_THAT(dense_sizes(*writer), ElementsAre(3, 8));
  }
}

}  // namespace
}  // namespace gemcut
