// Every way of storing experts gives the same three stacks.

#include "frontend/checkpoint/experts.h"

#include <cstring>

#include "tests/support/writers.h"

namespace gemcut {
namespace {

using testing::ElementsAre;

constexpr const char* kExperts = "layers.1.mlp.experts.";

// Two experts of width 2 in a model of width 1. Expert j's gate is {4j, 4j + 1}, and its up is the next two numbers.
void ExpectTheStacks(const Checkpoint& checkpoint, const std::string& prefix = kExperts) {
  EXPECT_THAT(checkpoint.config.experts, testing::FieldsAre(2, 1, 2));
  EXPECT_THAT(checkpoint.tensors.at(prefix + "gate_proj.weight").shape, ElementsAre(2, 2, 1));
  EXPECT_THAT(checkpoint.tensors.at(prefix + "down_proj.weight").shape, ElementsAre(2, 1, 2));
  EXPECT_THAT(ValuesOf(checkpoint, prefix + "gate_proj.weight"), ElementsAre(0, 1, 4, 5));
  EXPECT_THAT(ValuesOf(checkpoint, prefix + "up_proj.weight"), ElementsAre(2, 3, 6, 7));
  EXPECT_THAT(ValuesOf(checkpoint, prefix + "down_proj.weight"), ElementsAre(10, 11, 12, 13));
  EXPECT_FALSE(checkpoint.tensors.contains(prefix + "gate_up_proj.weight"));
}

constexpr const char* kMixtral = R"({"model_type": "mixtral", "num_hidden_layers": 2, "intermediate_size": 2,
    "num_local_experts": 2, "num_experts_per_tok": 1})";

absl::StatusOr<Checkpoint> OpenFolder(std::vector<Counted> tensors, const char* config = kMixtral) {
  for (Counted& tensor : tensors) tensor.name = "model.layers.1." + tensor.name;
  tensors.push_back({"model.embed_tokens.weight", {5, 1}});
  const ScratchFolder folder;
  folder.Write("config.json", config);
  return OpenCheckpoint(folder.Write("model.safetensors", SafetensorsOf(tensors)));
}

std::vector<Counted> OnePerExpert(const std::string& prefix, const char* gate, const char* up, const char* down) {
  std::vector<Counted> tensors;
  for (const int j : {1, 0}) {
    tensors.push_back({Cat(prefix, j, ".", gate, ".weight"), {2, 1}, 4.0f * j});
    tensors.push_back({Cat(prefix, j, ".", up, ".weight"), {2, 1}, 4.0f * j + 2});
    tensors.push_back({Cat(prefix, j, ".", down, ".weight"), {1, 2}, 2.0f * j + 10});
  }
  return tensors;
}

GgufWriter MixtralGguf() {
  return GgufWriter::Model("llama").With(
      {{"expert_count", U32(2)}, {"expert_used_count", U32(1)}, {"feed_forward_length", U32(2)}});
}

GgufWriter OldMixtralGguf() {
  GgufWriter writer = MixtralGguf();
  for (const int j : {0, 1}) {
    writer.Add(Cat("blk.1.ffn_gate.", j, ".weight"), {2, 1}, 4 * j);
    writer.Add(Cat("blk.1.ffn_up.", j, ".weight"), {2, 1}, 4 * j + 2);
    writer.Add(Cat("blk.1.ffn_down.", j, ".weight"), {1, 2}, 2 * j + 10);
  }
  return writer;
}

TEST(Experts, MixtralAsReleased) {
  std::vector<Counted> tensors = OnePerExpert("block_sparse_moe.experts.", "w1", "w3", "w2");
  tensors.push_back({"block_sparse_moe.gate.weight", {2, 1}, 20});
  const Checkpoint checkpoint = Must(OpenFolder(tensors));
  ExpectTheStacks(checkpoint);
  EXPECT_THAT(ValuesOf(checkpoint, "layers.1.mlp.gate.weight"), ElementsAre(20, 21));
}

TEST(Experts, MixtralFusedAsTransformersHoldsIt) {
  ExpectTheStacks(
      Must(OpenFolder({{"mlp.experts.gate_up_proj", {2, 4, 1}}, {"mlp.experts.down_proj", {2, 1, 2}, 10}})));
}

TEST(Experts, Gemma4FusedOrOneByOne) {
  constexpr const char* kGemma4 = R"({"model_type": "gemma4_text", "num_hidden_layers": 2, "enable_moe_block": true,
      "num_experts": 2, "top_k_experts": 1, "moe_intermediate_size": 2})";
  const std::vector<Counted> fused = {{"experts.gate_up_proj", {2, 4, 1}}, {"experts.down_proj", {2, 1, 2}, 10}};
  for (const auto& tensors : {fused, OnePerExpert("experts.", "gate_proj", "up_proj", "down_proj")}) {
    ExpectTheStacks(Must(OpenFolder(tensors, kGemma4)), "layers.1.experts.");
  }
  EXPECT_THAT(ErrorOf(OpenFolder(fused, R"({"model_type": "gemma4_text"})")), Explains({"config has no experts"}));
}

TEST(Experts, GgufWithATensorForEachExpert) {
  const Checkpoint checkpoint = Must(OldMixtralGguf().Open());
  EXPECT_EQ(checkpoint.config.family, "mixtral");
  ExpectTheStacks(checkpoint);
}

TEST(Experts, GgufStacksAndTheirScales) {
  GgufWriter writer = MixtralGguf();
  writer.Add("blk.1.ffn_gate_up_exps.weight", {2, 4, 1});
  writer.Add("blk.1.ffn_gate_up_exps.scale", {2}, 30);
  writer.Add("blk.1.ffn_down_exps.weight", {2, 1, 2}, 10);
  writer.Add("blk.1.ffn_down_exps.scale", {2}, 40);
  const Checkpoint checkpoint = Must(writer.Open());
  ExpectTheStacks(checkpoint);
  for (const auto& [name, first] : {std::pair("gate", 30), std::pair("up", 30), std::pair("down", 40)}) {
    const std::string key = Cat(kExperts, name, "_proj.weight_scale");
    EXPECT_THAT(checkpoint.tensors.at(key).shape, ElementsAre(2, 1));
    EXPECT_THAT(ValuesOf(checkpoint, key), ElementsAre(first, first + 1));
  }
}

// As the readers of quantized formats give a tensor: a row at a time, here counting up from `first`.
StoredTensor Assembled(const std::vector<int64_t>& shape, float first) {
  return {.shape = shape, .encoding = FindEncoding("f32"), .assemble = [=](int64_t row, std::byte* stored) {
            for (int64_t i = 0; i < shape.back(); ++i) {
              const float value = first + row * shape.back() + i;
              std::memcpy(stored + i * sizeof value, &value, sizeof value);
            }
          }};
}

TEST(Experts, ScalesAndStepsFollowAssembledWeights) {
  ExpertPieces pieces;
  for (const int j : {0, 1}) {
    pieces[Cat(kExperts, "gate_up_proj.weight")].emplace(j, Assembled({4, 1}, 4 * j));
    pieces[Cat(kExperts, "gate_up_proj.weight_scale")].emplace(j, Assembled({4}, 4 * j + 20));
    pieces[Cat(kExperts, "gate_up_proj.input_step")].emplace(j, Assembled({1}, j + 30));
    pieces[Cat(kExperts, "down_proj.weight")].emplace(j, Assembled({1, 2}, 2 * j + 10));
  }
  Checkpoint checkpoint = {.config = {.experts = {2, 1, 2}}};
  checkpoint.tensors[Cat(kExperts, "down_proj.weight_scale")] = Assembled({1}, 40);
  ASSERT_OK(StackExperts(pieces, checkpoint));
  ExpectTheStacks(checkpoint);
  EXPECT_THAT(ValuesOf(checkpoint, Cat(kExperts, "gate_proj.weight_scale")), ElementsAre(20, 21, 24, 25));
  EXPECT_THAT(ValuesOf(checkpoint, Cat(kExperts, "up_proj.weight_scale")), ElementsAre(22, 23, 26, 27));
  EXPECT_THAT(ValuesOf(checkpoint, Cat(kExperts, "up_proj.input_step")), ElementsAre(30, 31));
  EXPECT_THAT(ValuesOf(checkpoint, Cat(kExperts, "down_proj.weight_scale")), ElementsAre(40, 40));
}

TEST(Experts, PiecesMustBeAllThereAndAlike) {
  const auto error_after = [](const std::function<void(GgufWriter&)>& change) {
    GgufWriter writer = OldMixtralGguf();
    change(writer);
    return ErrorOf(writer.Open());
  };
  const auto incomplete = Explains({"model.gguf", "has 2 experts", "ffn_up"});
  EXPECT_THAT(error_after([](GgufWriter& w) { w.tensors.erase("blk.1.ffn_up.0.weight"); }), incomplete);
  EXPECT_THAT(error_after([](GgufWriter& w) { w.Add("blk.1.ffn_up.4000000000.weight", {2, 1}); }), incomplete);
  EXPECT_THAT(error_after([](GgufWriter& w) { w.Add("blk.1.ffn_up.1.weight", {1, 2}); }),
              Explains({"different types"}));
  EXPECT_THAT(error_after([](GgufWriter& w) { w.tensors["blk.1.ffn_up.1.weight"].type = 1; }),
              Explains({"different types"}));
  EXPECT_THAT(error_after([](GgufWriter& w) { w.Add("blk.1.ffn_up_exps.weight", {2, 2, 1}); }), Explains({"twice"}));
  EXPECT_THAT(error_after([](GgufWriter& w) { w.Add("blk.1.ffn_up_exps.bias", {2, 2}); }),
              Explains({"ffn_up_exps.bias"}));
}

TEST(Experts, AFusedStackOfTheWrongShapeIsNamed) {
  for (const std::vector<int64_t>& shape : std::vector<std::vector<int64_t>>{{2, 1, 4}, {3, 4, 1}, {2, 4}, {}}) {
    EXPECT_THAT(ErrorOf(OpenFolder({{"mlp.experts.gate_up_proj", shape}})),
                Explains({"gate_up_proj", "2 experts of 4 rows"}));
  }
}

}  // namespace
}  // namespace gemcut
