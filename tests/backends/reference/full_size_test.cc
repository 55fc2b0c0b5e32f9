// The released configs, with the tensors that transformers would save for them, through the frontend and every pass.
#include <nlohmann/json.hpp>

#include <numeric>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "frontend/builder/graph.h"
#include "frontend/open/open.h"
#include "ir/dialect/attributes.h"
#include "ir/dialect/values.h"
#include "mlir/IR/Verifier.h"
#include "models/models.h"
#include "models/registry.h"
#include "passes/passes.h"
#include "tests/support/compiler/support.h"

namespace gemcut {
namespace {

using nlohmann::json;

// Each list of numbers fills the next # in the name.
std::vector<std::string> Expand(const std::string& pattern, std::span<const std::string> lists) {
  if (lists.empty()) return {pattern};
  std::vector<std::string> names;
  for (const json& number : json::parse(lists.front())) {
    const std::string filled = std::string(pattern).replace(pattern.find('#'), 1, number.dump());
    std::ranges::move(Expand(filled, lists.subspan(1)), std::back_inserter(names));
  }
  return names;
}

// From a list that fixtures/full_size/make.py wrote. The file is sparse: its weights are zeros that take no room.
void WriteSafetensors(const ScratchFolder& folder, const std::string& list) {
  const std::map<std::string, uint64_t> widths = {{"F32", 4}, {"F16", 2}, {"BF16", 2}, {"F8_E4M3", 1}};
  json header;
  uint64_t end = 0;
  for (const auto line : absl::StrSplit(list, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    const std::vector<uint64_t> shape = json::parse(words[1]);
    const uint64_t bytes = std::accumulate(shape.begin(), shape.end(), widths.at(words[0]), std::multiplies());
    for (const std::string& name : Expand(words[2], std::span(words).subspan(3))) {
      header[name] = {{"dtype", words[0]}, {"shape", shape}, {"data_offsets", {end, end + bytes}}};
      end += bytes;
    }
  }
  const std::string text = header.dump();
  const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{text.size()});
  const auto file = folder.Write("model.safetensors", std::string(length.begin(), length.end()) + text);
  std::filesystem::resize_file(file, std::filesystem::file_size(file) + end);
}

Checkpoint OpenFullSize(const ScratchFolder& folder, const std::string& name) {
  std::filesystem::copy(SharedData("configs") / name / "config.json", folder.path());
  WriteSafetensors(folder, Must(ReadFile(Fixture("full_size") / (name + ".txt"), 1 << 20)));
  return Must(OpenCheckpoint(folder.path(), models::Registry()));
}

// Each pass verifies what it leaves.
Module BuildThrough(const Checkpoint& checkpoint, std::string_view last_pass) {
  Module module = mlir::ModuleOp::create(mlir::UnknownLoc::get(TestContext()));
  const mlir::Type kv_type = mlir::Float16Type::get(TestContext());
  EXPECT_OK(
      EmitEntryPoint(*module, EntryKind::Prefill, models::ForFamily(checkpoint.config.family), checkpoint, kv_type));
  if (testing::Test::HasFailure() || mlir::failed(mlir::verify(*module))) throw std::runtime_error("no valid graph");
  for (const passes::GraphPass& pass : passes::Pipeline()) {
    RunPass(*module, pass.name);
    if (pass.name == last_pass) break;
  }
  return module;
}

std::vector<std::string> ListedConfigs() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(Fixture("full_size"))) {
    if (entry.path().extension() == ".txt") names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

TEST(FullSize, EveryConfigHasItsTensorsListed) {
  SKIP_WITHOUT_SHARED_DATA();
  for (const auto& entry : std::filesystem::directory_iterator(SharedData("configs"))) {
    EXPECT_THAT(ListedConfigs(), testing::Contains(entry.path().filename())) << "run fixtures/full_size/make.py";
  }
}

class ReleasedConfig : public testing::TestWithParam<std::string> {};

TEST_P(ReleasedConfig, BuildsAVerifiedGraphThatReadsEveryLayersWeights) {
  SKIP_WITHOUT_SHARED_DATA();
  const ScratchFolder folder;
  const Checkpoint checkpoint = OpenFullSize(folder, GetParam());
  const Module module = BuildThrough(checkpoint, passes::Pipeline().back().name);
  const mlir::SymbolTable weights(*module);
  int64_t layers_weights = 0;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (!name.starts_with("layers.") && !name.starts_with("encoder.layer.")) continue;
    EXPECT_TRUE(weights.lookup(name)) << name << " is never read";
    ++layers_weights;
  }
  EXPECT_GE(layers_weights, 9 * std::ssize(checkpoint.config.layers));
}

INSTANTIATE_TEST_SUITE_P(, ReleasedConfig, testing::ValuesIn(ListedConfigs()),
                         [](const auto& info) { return absl::StrReplaceAll(info.param, {{"-", "_"}, {".", "_"}}); });

// As transformers does in f32. In bf16 it would take 39.25, which differs by too little for a tiny model to show.
TEST(FullSize, EmbeddingsAreScaledByTheUnroundedRootOfTheWidth) {
  SKIP_WITHOUT_SHARED_DATA();
  const ScratchFolder folder;
  Module module = BuildThrough(OpenFullSize(folder, "gemma-4-E2B-it"), "remove-duplicates");
  std::vector<float> factors;
  module->walk([&](ir::ScaleOp scale) { factors.push_back(scale.getAmount().convertToFloat()); });
  EXPECT_THAT(factors, testing::Contains(testing::FloatEq(39.191836f)));
}

// The ops that work on rows, by the module that they came from, such as "layers.3.mlp.up_proj".
std::multimap<std::string, mlir::Operation*> RowOps(mlir::ModuleOp module) {
  std::multimap<std::string, mlir::Operation*> ops;
  module.walk([&](mlir::Operation* op) {
    const auto place = op->getLoc()->findInstanceOf<mlir::NameLoc>();
    if (place && !llvm::all_of(op->getResultTypes(), ir::IsWeight)) ops.emplace(place.getName().str(), op);
  });
  return ops;
}

TEST(FullSize, E2BRunsItsSharingLayersForWantedRowsAlone) {
  SKIP_WITHOUT_SHARED_DATA();
  const ScratchFolder folder;
  const Module module = BuildThrough(OpenFullSize(folder, "gemma-4-E2B-it"), "prune-rows");
  std::map<int, int> attentions;
  std::map<std::string, bool> linear_is_pruned;
  for (const auto& [place, op] : RowOps(*module)) {
    if (mlir::isa<ir::LinearOp>(op)) linear_is_pruned[place] = ir::IsWanted(op);
    if (!place.starts_with("layers.")) continue;
    const int layer = std::stoi(place.substr(place.find('.') + 1));
    attentions[layer] += mlir::isa<ir::AttentionOp>(op);
    if (layer != 14) EXPECT_EQ(ir::IsWanted(op), layer > 14) << place << ": " << op->getName().getStringRef().str();
  }
  EXPECT_THAT(attentions, testing::AllOf(testing::SizeIs(35), testing::Each(testing::Pair(testing::_, 1))));
  // Of the last layer that has a cache, later tokens need only what goes into it.
  EXPECT_FALSE(linear_is_pruned.at("layers.14.self_attn.k_proj"));
  EXPECT_FALSE(linear_is_pruned.at("layers.14.self_attn.v_proj"));
  EXPECT_TRUE(linear_is_pruned.at("layers.14.self_attn.q_proj"));
  EXPECT_TRUE(linear_is_pruned.at("layers.14.mlp.down_proj"));
}

}  // namespace
}  // namespace gemcut
