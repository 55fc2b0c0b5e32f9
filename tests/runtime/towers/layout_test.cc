#include "runtime/towers/layout.h"

#include <fstream>

#include "nlohmann/json.hpp"
#include "tests/runtime/towers/settings.h"

namespace gemcut {
namespace {

std::string TextOf(const MediumLayout& layout) {
  std::string text;
  for (const MediumLayout::Run& run : layout.runs) text += Cat(run.before, "{", run.soft_tokens, "}");
  return text + layout.after;
}

// The fixture has the sizes that vary: Gemma 3's before stretching, Idefics3's before cutting, and others' at the end.
nlohmann::json SizesOf(const MediumLayout& layout, schema::Scheme scheme) {
  std::vector<ImageSize> sizes = layout.resizes;
  for (const MediumLayout::Crop& crop : layout.crops) {
    if (scheme != schema::Scheme::Idefics3)
      sizes.push_back(scheme == schema::Scheme::Gemma3 ? crop.size : crop.resized);
  }
  nlohmann::json list;
  for (const ImageSize size : sizes) list.push_back({size.width, size.height});
  return list;
}

TEST(Layout, IsThatOfTheProcessorsOfTransformers) {
  std::ifstream file(Fixture("layouts/layouts.jsonl"));
  int count = 0;
  for (std::string line; std::getline(file, line); ++count) {
    SCOPED_TRACE(line);
    const nlohmann::json expected = nlohmann::json::parse(line);
    const schema::TowerT tower = ReleasedTower(expected["tower"].get<std::string>());
    ASSERT_OK(CheckProcessor(tower));
    if (tower.modality == Modality::Audio) {
      EXPECT_EQ(TextOf(Must(LayOutSound(tower, expected["samples"]))), expected["text"].get<std::string>());
      continue;
    }
    const MediumLayout layout = LayOutImage(tower, {expected["size"][0], expected["size"][1]});
    EXPECT_EQ(TextOf(layout), expected["text"].get<std::string>());
    EXPECT_EQ(SizesOf(layout, tower.scheme), expected["sizes"]);
  }
  EXPECT_GE(count, 125);
}

TEST(Layout, EvenTheThinnestImageGetsPiecesThatLieInsideItAndFitTheTower) {
  for (const char* name : {"pan_and_scan", "gemma4_70", "mistral3", "idefics3", "idefics3_whole"}) {
    const schema::TowerT tower = ReleasedTower(name);
    const int64_t patch = tower.image->patch_size, cell = patch * tower.image->cell_size;
    for (const ImageSize size : {ImageSize{kMostPixels, 1}, {1, kMostPixels}, {1541, 1}, {8192, 8192}, {65'535, 257}}) {
      SCOPED_TRACE(Cat(name, " ", size.width, "x", size.height));
      const MediumLayout layout = LayOutImage(tower, size);
      const ImageSize source = layout.resizes.empty() ? size : layout.resizes.back();
      int64_t unfilled = 0;
      for (const MediumLayout::Run& run : layout.runs) unfilled += run.soft_tokens;
      for (const auto& [left, top, part, resized] : layout.crops) {
        EXPECT_TRUE(part.width > 0 && left + part.width <= source.width);
        EXPECT_TRUE(part.height > 0 && top + part.height <= source.height);
        EXPECT_TRUE(resized.width >= cell && resized.height >= cell);
        EXPECT_LE(resized.width / patch * (resized.height / patch), MostRows(tower));
        unfilled -= resized.width / cell * (resized.height / cell);
      }
      EXPECT_EQ(unfilled, 0);
    }
  }
}

TEST(Layout, ALongSoundIsSplitIntoEqualClipsAndNoneOfItIsLost) {
  const schema::TowerT tower = ReleasedTower("mel");
  EXPECT_EQ(TextOf(Must(LayOutSound(tower, 480'001))), "<|audio>{375}<audio|><|audio>{375}<audio|>");
  int64_t heard = 0;
  const MediumLayout layout = Must(LayOutSound(tower, 1'000'001));
  for (const auto& [begin, end] : layout.clips) {
    EXPECT_EQ(begin, std::exchange(heard, end));
    EXPECT_THAT(end - begin, testing::AnyOf(333'333, 333'334));
  }
  EXPECT_EQ(heard, 1'000'001);
}

TEST(Layout, ASoundWithNoFrameIsRefused) {
  EXPECT_THAT(ErrorOf(LayOutSound(ReleasedTower("mel"), 160)), testing::HasSubstr("10 ms is too short"));
  EXPECT_THAT(ErrorOf(LayOutSound(ReleasedTower("waveform"), 0)), testing::HasSubstr("too short"));
}

TEST(Layout, SettingsThatCannotWorkAreRefused) {
  schema::TowerT tower = ReleasedTower("mistral3");
  tower.image->cell_size = 0;
  EXPECT_THAT(ErrorOf(CheckProcessor(tower)), testing::HasSubstr("recompile"));
  tower.modality = Modality::Audio;
  EXPECT_THAT(ErrorOf(CheckProcessor(tower)), testing::HasSubstr("recompile"));
}

}  // namespace
}  // namespace gemcut
