// Hugging Face folders: which files are read, and what becomes of their tensors.

#include "tests/support/writers.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

constexpr const char* kConfig = R"({"model_type": "mistral", "num_hidden_layers": 2, "eos_token_id": 1})";
constexpr const char* kEmbedding = "model.embed_tokens.weight";

class HfFolder : public testing::Test {
 protected:
  HfFolder() { folder_.Write("config.json", kConfig); }

  absl::StatusOr<Checkpoint> Open() { return OpenCheckpoint(folder_.path()); }
  absl::StatusOr<Checkpoint> OpenWith(const std::string& weights) {
    folder_.Write("model.safetensors", weights);
    return Open();
  }
  std::string ErrorWithEntry(const std::string& entry) {
    return ErrorOf(OpenWith(Safetensors(Cat("{\"", kEmbedding, "\":", entry, "}"), std::string(40, 0))));
  }
  void WriteIndex(const std::string& first, const std::string& second) {
    folder_.Write("model.safetensors.index.json", Cat(R"({"weight_map": {")", kEmbedding, "\": \"", first,
                                                      R"(", "model.norm.weight": ")", second, "\"}}"));
  }
  absl::StatusOr<GenerationConfig> GenerationWith(const std::string& text) {
    folder_.Write("generation_config.json", text);
    ASSIGN_OR_RETURN(const Checkpoint checkpoint, OpenWith(Safetensors({kEmbedding})));
    return checkpoint.generation;
  }

  ScratchFolder folder_;
};

TEST_F(HfFolder, ModelSafetensorsWinsThenTheIndexAndOtherWeightsAreIgnored) {
  folder_.Write("consolidated.safetensors", Safetensors({"tok_embeddings.weight", kEmbedding}, 100));
  folder_.Write("model.gguf", "");
  EXPECT_EQ(ValuesOf(Must(OpenWith(Safetensors({kEmbedding}, 200))), "embed_tokens.weight")[0], 200);

  folder_.Write("a.safetensors", Safetensors({kEmbedding}, 300));
  folder_.Write("b.safetensors", Safetensors({"model.norm.weight"}, 400));
  WriteIndex("a.safetensors", "b.safetensors");
  EXPECT_EQ(ValuesOf(Must(Open()), "embed_tokens.weight")[0], 200);
  fs::remove(folder_.path() / "model.safetensors");
  const Checkpoint sharded = Must(Open());
  EXPECT_THAT(NamesOf(sharded), ElementsAre("embed_tokens.weight", "norm.weight"));
  EXPECT_EQ(ValuesOf(sharded, "embed_tokens.weight")[0], 300);
  EXPECT_EQ(ValuesOf(sharded, "norm.weight")[9], 409);
  EXPECT_EQ(sharded.config.vocab_size, 5);
}

TEST_F(HfFolder, AMissingOrRepeatedShardIsNamed) {
  folder_.Write("a.safetensors", Safetensors({kEmbedding}));
  WriteIndex("a.safetensors", "b.safetensors");
  EXPECT_THAT(ErrorOf(Open()), Explains({"b.safetensors is missing"}));
  folder_.Write("b.safetensors", Safetensors({kEmbedding}));
  EXPECT_THAT(ErrorOf(Open()), Explains({"b.safetensors", "twice"}));
}

TEST_F(HfFolder, AWholeSetOfShardsStandsInForAStaleOrAbsentIndex) {
  folder_.Write("model-00001-of-00002.safetensors", Safetensors({kEmbedding}));
  EXPECT_THAT(ErrorOf(Open()), Explains({"download the index"}));
  WriteIndex("model-00001-of-00005.safetensors", "model-00002-of-00005.safetensors");
  EXPECT_THAT(ErrorOf(Open()), Explains({"index.json names model-00001-of-00005", "earlier save"}));
  folder_.Write("model-00002-of-00002.safetensors", Safetensors({"model.norm.weight"}));
  EXPECT_THAT(NamesOf(Must(Open())), ElementsAre("embed_tokens.weight", "norm.weight"));
  fs::remove(folder_.path() / "model.safetensors.index.json");
  EXPECT_THAT(NamesOf(Must(Open())), ElementsAre("embed_tokens.weight", "norm.weight"));
}

TEST_F(HfFolder, ALeftoverShardOfAStaleIndexIsNamed) {
  folder_.Write("model-00001-of-00002.safetensors", Safetensors({kEmbedding}));
  folder_.Write("model-00002-of-00002.safetensors", Safetensors({"model.norm.weight"}));
  folder_.Write("model-00002-of-00005.safetensors", Safetensors({kEmbedding}));
  WriteIndex("model-00001-of-00005.safetensors", "model-00002-of-00005.safetensors");
  EXPECT_THAT(ErrorOf(Open()), Explains({"whole set", "delete the index and model-00002-of-00005.safetensors"}));
}

TEST_F(HfFolder, NamingSomeWeightsNeverRunsOthers) {
  ASSERT_OK(OpenWith(Safetensors({kEmbedding})));
  EXPECT_THAT(ErrorOf(OpenCheckpoint(folder_.Write("tuned.safetensors", Safetensors({kEmbedding}, 7)))),
              Explains({"tuned.safetensors is not what", "model.safetensors"}));
}

TEST_F(HfFolder, AnAdapterIsRefusedAloneBesideItsBaseOrWithinIt) {
  EXPECT_THAT(ErrorOf(OpenWith(Safetensors({kEmbedding, "base_model.model.layers.0.mlp.up_proj.lora_A.weight"}))),
              Explains({"LoRA adapter among its weights", "merge"}));
  ASSERT_OK(OpenWith(Safetensors({kEmbedding})));
  for (const char* name : {"adapter_config.json", "adapter_model.safetensors", "adapters.safetensors"}) {
    const fs::path adapter = folder_.Write(name, "{}");
    for (const fs::path& path : {folder_.path(), adapter, folder_.path() / "config.json"}) {
      EXPECT_THAT(ErrorOf(OpenCheckpoint(path)), Explains({"LoRA adapter", name, "beside its base", "--lora"}));
    }
    EXPECT_THAT(NamesOf(Must(OpenCheckpoint(folder_.path() / "model.safetensors"))),
                ElementsAre("embed_tokens.weight"));
    fs::remove(adapter);
  }
  folder_.Write("adapter_config.json", "{}");
  for (const char* name : {"config.json", "model.safetensors"}) fs::remove(folder_.path() / name);
  EXPECT_THAT(ErrorOf(Open()), Explains({"LoRA adapter and no whole model", "merge"}));
}

TEST(ForeignLayouts, AreNamed) {
  const std::map<std::string, std::string> names = {{"consolidated.safetensors", "Mistral's own layout"},
                                                    {"consolidated.00.pth", "Meta's"},
                                                    {"snapshots/0123/config.json", "Hugging Face's cache"},
                                                    {"manifests/library/gemma3", "Ollama's store"},
                                                    {"checkpoint-500/config.json", "trainer's output"},
                                                    {"weights.safetensors", "rename it to model.safetensors"},
                                                    {"onnx/model.onnx", "ONNX"},
                                                    {"Q4_K_M/model.gguf", "name one of Q4_K_M"}};
  for (const auto& [file, name] : names) {
    const ScratchFolder folder;
    folder.Write(file, "");
    EXPECT_THAT(ErrorOf(OpenCheckpoint(folder.path())), Explains({name}));
  }
}

TEST_F(HfFolder, AnIndexCannotLeaveItsFolder) {
  const ScratchFolder other;
  const fs::path outside = other.Write("x.safetensors", Safetensors({kEmbedding}));
  for (const fs::path& name : {outside, fs::relative(outside, folder_.path()), fs::path(".."), fs::path()}) {
    WriteIndex(name, name);
    EXPECT_THAT(ErrorOf(Open()), Explains({"index.json", "not a file in its own folder"}));
  }
}

TEST_F(HfFolder, TheHubCachesLinksAreFollowedAndAFileMeansItsFolder) {
  const fs::path repository = folder_.path() / "models--owner--Tiny-1B";
  const fs::path snapshot = repository / "snapshots/0123";
  folder_.Write(repository / "blobs/c", kConfig);
  folder_.Write(repository / "blobs/w", Safetensors({kEmbedding}));
  fs::create_directories(snapshot);
  fs::create_symlink("../../blobs/c", snapshot / "config.json");
  fs::create_symlink("../../blobs/w", snapshot / "model.safetensors");
  for (const fs::path& path : {snapshot, snapshot / "", snapshot / "config.json", snapshot / "model.safetensors"}) {
    const Checkpoint checkpoint = Must(OpenCheckpoint(path));
    EXPECT_EQ(checkpoint.name, "Tiny-1B");
    EXPECT_TRUE(fs::equivalent(checkpoint.path, snapshot));
  }
}

TEST_F(HfFolder, AFolderWithoutUsableWeightsSaysWhatItLacks) {
  EXPECT_THAT(ErrorOf(Open()), Explains({"neither model.safetensors nor"}));
  folder_.Write("pytorch_model.bin", "PK");
  EXPECT_THAT(ErrorOf(Open()), Explains({"pytorch_model.bin", "safetensors"}));
  EXPECT_THAT(ErrorOf(OpenWith(Safetensors({"model.norm.weight"}))), Explains({"no token embeddings"}));
  fs::remove(folder_.path() / "config.json");
  EXPECT_THAT(ErrorOf(Open()), Explains({"no config.json"}));
}

TEST_F(HfFolder, AutoGptqsOneFileMayHaveAnyName) {
  const fs::path weights = folder_.Write("gptq_model-4bit-128g.safetensors", Safetensors({kEmbedding}));
  EXPECT_THAT(ErrorOf(Open()), Explains({"rename it"}));
  folder_.Write("quantize_config.json", R"({"bits": 4, "model_file_base_name": null})");
  EXPECT_THAT(NamesOf(Must(Open())), ElementsAre("embed_tokens.weight"));
  const fs::path adapter = folder_.Write("adapter_model.safetensors", "");
  EXPECT_THAT(ErrorOf(Open()), Explains({"beside its base"}));
  EXPECT_THAT(NamesOf(Must(OpenCheckpoint(weights))), ElementsAre("embed_tokens.weight"));
  fs::rename(adapter, folder_.path() / "gptq_model-8bit-128g.safetensors");
  EXPECT_THAT(ErrorOf(Open()), Explains({"rename it"}));
  fs::remove(folder_.path() / "gptq_model-8bit-128g.safetensors");
  fs::rename(weights, folder_.path() / "model-00001-of-00002.safetensors");
  EXPECT_THAT(ErrorOf(Open()), Explains({"download the index"}));
}

TEST_F(HfFolder, EveryWrappersPrefixIsRemovedAndVisionIsSkipped) {
  for (const std::string prefix : {"", "model.", "model.language_model.", "language_model.model."}) {
    const Checkpoint checkpoint = Must(OpenWith(Safetensors({
        prefix + "embed_tokens.weight",
        prefix + "layers.1.self_attn.q_proj.bias",
        prefix + "layers.1.self_attn.rotary_emb.inv_freq",
        prefix.starts_with("language") ? "language_model.lm_head.weight" : "lm_head.weight",
        "vision_tower.vision_model.encoder.layers.7.self_attn.q_proj.weight",
        "model.vision_tower.transformer.layers.0.attention.q_proj.weight",
        "model.multi_modal_projector.norm.weight",
    })));
    EXPECT_THAT(NamesOf(checkpoint),
                ElementsAre("embed_tokens.weight", "layers.1.self_attn.q_proj.bias", "lm_head.weight"));
  }
}

TEST_F(HfFolder, Gpt2sLinearsAreTransposedAndItsMasksSkipped) {
  folder_.Write("config.json", R"({"model_type": "gpt2"})");
  for (const std::string prefix : {"", "transformer."}) {
    const Checkpoint checkpoint =
        Must(OpenWith(Safetensors({prefix + "wte.weight", prefix + "h.11.attn.bias", prefix + "h.11.attn.c_attn.bias",
                                   prefix + "h.11.attn.c_attn.weight"})));
    EXPECT_THAT(NamesOf(checkpoint), ElementsAre("h.11.attn.c_attn.bias", "h.11.attn.c_attn.weight", "wte.weight"));
    for (const auto& [name, tensor] : checkpoint.tensors) EXPECT_EQ(tensor.transposed, name.ends_with("attn.weight"));
  }
}

TEST_F(HfFolder, AHeadIsTiedOnlyIfTheConfigAllowsAndNoneIsStored) {
  EXPECT_FALSE(Must(OpenWith(Safetensors({kEmbedding}))).config.tied_head);
  folder_.Write("config.json", R"({"model_type": "gemma"})");
  EXPECT_TRUE(Must(Open()).config.tied_head);
  EXPECT_EQ(Must(Open()).config.gain_offset, 1);
  EXPECT_FALSE(Must(OpenWith(Safetensors({kEmbedding, "lm_head.weight"}))).config.tied_head);
  const Checkpoint head_only = Must(OpenWith(Safetensors({"lm_head.weight"})));
  EXPECT_TRUE(head_only.config.tied_head);
  EXPECT_THAT(NamesOf(head_only), ElementsAre("embed_tokens.weight"));
}

TEST_F(HfFolder, AScaleThatNoConfigDeclaresIsRefused) {
  const std::string module = "model.layers.0.mlp.up_proj";
  EXPECT_THAT(ErrorOf(OpenWith(Safetensors({kEmbedding, module + ".weight", module + ".weight_scale"}))),
              Explains({module + ".weight_scale"}));
}

TEST_F(HfFolder, ATensorThatTheModelWouldIgnoreIsRefused) {
  for (const char* name : {"model.layers.0.self_attn.q_norm.weight", "model.layers.0.mlp.up_proj.weight_zero_point",
                           "model.layers.2.mlp.up_proj.weight"}) {
    EXPECT_THAT(ErrorOf(OpenWith(Safetensors({kEmbedding, name}))), Explains({"model.safetensors", name}));
  }
}

TEST_F(HfFolder, FloatTypesAreReadAndOthersNamed) {
  for (const auto& [type, name] : {std::pair("F16", "f16"), std::pair("BF16", "bf16")}) {
    ASSERT_EQ(ErrorWithEntry(Cat(R"({"dtype":")", type, R"(","shape":[5,4],"data_offsets":[0,40]})")), "OK");
    EXPECT_EQ(Must(Open()).tensors.at("embed_tokens.weight").encoding->name, name);
  }
  EXPECT_THAT(ErrorWithEntry(R"({"dtype":"F8_E4M3","shape":[5,8],"data_offsets":[0,40]})"),
              Explains({"F8_E4M3", kEmbedding, "BF16"}));
}

TEST_F(HfFolder, ADamagedDownloadIsRefusedWithItsNameAndBothSizes) {
  const std::string whole = Safetensors({kEmbedding, "model.norm.weight"});
  EXPECT_THAT(ErrorOf(OpenWith(whole.substr(0, whole.size() - 50))),
              Explains({"model.safetensors", Cat(whole.size() - 50, " bytes but needs at least ", whole.size())}));
  EXPECT_THAT(ErrorOf(OpenWith(whole.substr(0, 30))),
              Explains({"model.safetensors", Cat("30 bytes but needs at least ", whole.size() - 80)}));
  EXPECT_THAT(ErrorOf(OpenWith("<html><body>Sign in")), Explains({"model.safetensors is a web page"}));
  EXPECT_THAT(ErrorOf(OpenWith("version https://git-lfs.github.com/spec/v1\noid")),
              Explains({"model.safetensors is a Git LFS pointer"}));
  EXPECT_THAT(ErrorOf(OpenWith("Entry not found")), Explains({"model.safetensors is not a safetensors file"}));
}

TEST_F(HfFolder, ImpossibleHeadersAreRefused) {
  EXPECT_THAT(ErrorOf(OpenWith(Raw(~uint64_t{0}) + "{}")), Explains({"bytes of header, over the limit of 16777216"}));
  EXPECT_THAT(ErrorWithEntry(std::string(100000, '[')), Explains({"64 levels"}));
  EXPECT_THAT(ErrorWithEntry(R"({"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]})"),
              Explains({"over the limit"}));
  EXPECT_THAT(ErrorWithEntry(R"({"dtype":"F32","shape":[5,3],"data_offsets":[0,40]})"),
              Explains({"has 40 bytes, but its shape needs 60"}));
  EXPECT_THAT(ErrorWithEntry(R"({"dtype":"F32","shape":[],"data_offsets":[0,4]})"), Explains({"the shape []"}));
  for (const char* entry : {"7", "[]", R"({"dtype":"F32","shape":[-5,-2],"data_offsets":[0,40]})",
                            R"({"dtype":"F32","shape":[5,2],"data_offsets":[40,0]})",
                            R"({"dtype":"F32","shape":[5,2],"data_offsets":[0,18446744073709551615]})"}) {
    EXPECT_THAT(ErrorWithEntry(entry), Explains({kEmbedding, "lacks a valid"}));
  }
}

TEST_F(HfFolder, NoCutOrChangedByteCausesACrash) {
  const std::string weights = Safetensors({kEmbedding, "model.layers.1.mlp.up_proj.weight"});
  ExpectSurvivesDamage(folder_, "model.safetensors", weights, weights.size() - 80);
  const std::string config = R"({"model_type":"gemma3","text_config":{"num_hidden_layers":2,"head_dim":8,)"
                             R"("sliding_window_pattern":1,"rope_scaling":{"type":"linear","factor":8}}})";
  ExpectSurvivesDamage(folder_, "config.json", config, config.size());
  const std::string index = R"({"weight_map":{"a":"a.safetensors"}})";
  fs::rename(folder_.path() / "model.safetensors", folder_.path() / "a.safetensors");
  ExpectSurvivesDamage(folder_, "model.safetensors.index.json", index, index.size());
}

TEST_F(HfFolder, StopIdsComeFromBothConfigsAndLieInTheVocabulary) {
  const GenerationConfig generation = Must(GenerationWith(R"({"eos_token_id": [4, 5, -1], "suppress_tokens": [3]})"));
  EXPECT_THAT(generation.stop_ids, ElementsAre(1, 4));
  EXPECT_THAT(generation.suppressed_ids, ElementsAre(3));
}

TEST_F(HfFolder, Gemma3sEndOfTurnIsOnlyInItsGenerationConfig) {
  SKIP_WITHOUT_SHARED_DATA();
  fs::copy(SharedData("configs/gemma-3-270m-it"), folder_.path(),
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  const std::string weights = Safetensors(
      Cat("{\"", kEmbedding, R"(":{"dtype":"F16","shape":[200,1],"data_offsets":[0,400]}})"), std::string(400, 0));
  EXPECT_THAT(Must(OpenWith(weights)).generation,
              testing::FieldsAre(1.0f, 0.95f, std::nullopt, std::nullopt, 64, ElementsAre(1, 106), testing::IsEmpty(),
                                 std::nullopt));
  fs::remove(folder_.path() / "generation_config.json");
  EXPECT_THAT(Must(Open()).generation.stop_ids, ElementsAre(1));
}

TEST_F(HfFolder, SamplingIsThatOfTransformers) {
  const auto none = std::nullopt;
  using testing::_;
  EXPECT_THAT(Must(GenerationWith(R"({"do_sample": false, "repetition_penalty": 1.5, "top_k": -1, "top_p": null})")),
              testing::FieldsAre(0.0f, none, none, 1.5f, 0, _, _, -1));
  EXPECT_THAT(Must(GenerationWith(R"({"do_sample": true, "temperature": 0.5})")),
              testing::FieldsAre(0.5f, 1.0f, none, none, 50, _, _, none));
  EXPECT_THAT(ErrorOf(GenerationWith(R"({"top_p": 95})")), Explains({"generation_config.json", "top_p is 95"}));
}

TEST_F(HfFolder, TheFingerprintFollowsConfigsAndWeights) {
  const std::string original = Must(OpenWith(Safetensors({kEmbedding}))).fingerprint;
  EXPECT_NE(Must(OpenWith(Safetensors({kEmbedding}, 1))).fingerprint, original);
  EXPECT_EQ(Must(OpenWith(Safetensors({kEmbedding}))).fingerprint, original);
  folder_.Write("generation_config.json", "{}");
  const std::string with_generation = Must(Open()).fingerprint;
  EXPECT_NE(with_generation, original);
  folder_.Write("config.json", R"({"model_type": "llama"})");
  EXPECT_NE(Must(Open()).fingerprint, with_generation);
}

}  // namespace
}  // namespace gemcut
