#include "tests/frontend/hub/fetch_fixture.h"

namespace gemcut::hub {
namespace {

class TowerFilesTest : public FetchTest {
 protected:
  std::vector<std::string> FetchedFrom(const std::vector<std::string>& paths, const std::string& quant = "") {
    hub_.files.clear();
    for (const std::string& path : paths) hub_.files[path] = "the bytes of " + path;
    Must(Get(quant));
    return Downloads();
  }
};

TEST_F(TowerFilesTest, AGgufFileComesWithItsBestMmproj) {
  EXPECT_THAT(FetchedFrom({kGguf, "mmproj-F32.gguf", "mmproj-BF16.gguf", "mmproj-F16.gguf"}),
              UnorderedElementsAre(kGguf, "mmproj-F16.gguf"));
}

TEST_F(TowerFilesTest, AQuantInAFolderTakesTheMmprojAboveItAndNotAnotherFolders) {
  EXPECT_THAT(FetchedFrom({"Q8_0/t-Q8_0.gguf", "old/mmproj-F16.gguf", "mmproj-Q8_0.gguf"}),
              UnorderedElementsAre("Q8_0/t-Q8_0.gguf", "mmproj-Q8_0.gguf"));
}

TEST_F(TowerFilesTest, EachOfSeveralModelsTakesTheMmprojOfItsName) {
  EXPECT_THAT(FetchedFrom({"ant-Q8_0.gguf", "mmproj-ant-f16.gguf", "wasp-Q8_0.gguf", "mmproj-wasp-bf16.gguf"},
                          "wasp-Q8_0.gguf"),
              UnorderedElementsAre("wasp-Q8_0.gguf", "mmproj-wasp-bf16.gguf"));
}

TEST_F(TowerFilesTest, AFolderComesWithItsProcessorsSettings) {
  const std::vector<std::string> files = {"config.json", "model.safetensors", "processor_config.json",
                                          "preprocessor_config.json"};
  EXPECT_THAT(FetchedFrom(files), testing::UnorderedElementsAreArray(files));
}

TEST_F(TowerFilesTest, AModelFetchedForTextRunsOfflineAndGetsItsTowersOnceOnline) {
  options_.towers = false;
  EXPECT_THAT(FetchedFrom({kGguf, "mmproj-F16.gguf"}), ElementsAre(kGguf));
  options_.towers = settings_.offline = true;
  EXPECT_EQ(Must(Get()), snapshot_ / kGguf);
  settings_.offline = false;
  EXPECT_EQ(Must(Get()), snapshot_ / kGguf);
  EXPECT_THAT(Downloads(), ElementsAre("mmproj-F16.gguf"));
}

}  // namespace
}  // namespace gemcut::hub
