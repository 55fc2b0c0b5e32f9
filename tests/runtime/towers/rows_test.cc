#include "runtime/towers/rows.h"

#include <numeric>

#include "tests/runtime/towers/settings.h"

namespace gemcut {
namespace {

using testing::ElementsAre;

std::vector<schema::InputT> Declared(std::initializer_list<std::pair<const char*, uint32_t>> names_and_widths) {
  std::vector<schema::InputT> inputs;
  for (const auto& [name, width] : names_and_widths) {
    inputs.emplace_back().name = name;
    inputs.back().width = width;
  }
  return inputs;
}

const std::vector<int32_t>& Indices(const Batch& batch, const char* name) {
  return std::get<std::vector<int32_t>>(batch.inputs.at(name));
}

TEST(Rows, AnImageBecomesPatchesInEitherOrderOfChannels) {
  schema::TowerT tower = ImageTower(schema::Scheme::Mistral3, 2, 1);
  Image image = {{4, 2}, std::vector<uint8_t>(24)};
  std::iota(image.rgb.begin(), image.rgb.end(), 0);
  const auto second_patch = [&] {
    const std::vector<float> features = ImageRows(tower, image).features;
    return std::vector(features.begin() + 12, features.end());
  };
  EXPECT_THAT(second_patch(), ElementsAre(6, 7, 8, 9, 10, 11, 18, 19, 20, 21, 22, 23));
  tower.image->channels_first = true;
  tower.image->factors[1] = 2;
  tower.image->offsets[2] = -8;
  EXPECT_THAT(second_patch(), ElementsAre(6, 9, 18, 21, 14, 20, 38, 44, 0, 3, 12, 15));
}

TEST(Rows, AnEntryPointGetsJustWhatItDeclares) {
  const TowerRows piece = ImageRows(ImageTower(schema::Scheme::Mistral3, 1, 2), {{4, 2}, std::vector<uint8_t>(24, 7)});
  const Batch first = Must(TowerBatch(piece, Declared({{"features", 4}, {"grid_y", 1}, {"neighbours", 4}})));
  EXPECT_EQ(first.inputs.size(), 3);
  EXPECT_THAT(std::span(std::get<std::vector<float>>(first.inputs.at("features"))).last(4), ElementsAre(7, 7, 7, 0));
  EXPECT_THAT(Indices(first, "grid_y"), ElementsAre(0, 0, 0, 0, 1, 1, 1, 1));
  EXPECT_THAT(Indices(first, "neighbours"), ElementsAre(0, 1, 4, 5, 2, 3, 6, 7));
  EXPECT_EQ(first.wanted.size(), 2);

  const std::vector<float> before(6);
  const Batch next = Must(TowerBatch(piece, Declared({{"features", 2}, {"taps", 2}, {"window", 2}}), before));
  EXPECT_THAT(Indices(next, "taps"), ElementsAre(-1, 0, 0, 1, 1, 2));
  EXPECT_THAT(Indices(next, "window"), ElementsAre(0, -1, 1, 0, 2, 1));
  EXPECT_THAT(ErrorOf(TowerBatch(piece, Declared({{"features", 4}}), before)), testing::HasSubstr("recompile"));
}

}  // namespace
}  // namespace gemcut
