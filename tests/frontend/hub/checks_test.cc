#include "absl/strings/match.h"
#include "tests/frontend/hub/fetch_fixture.h"

namespace gemcut::hub {
namespace {

// Here a header ends at a full stop, and a model's starts with "model".
absl::StatusOr<GgufKind> CheckHeader(const std::vector<fs::path>& headers) {
  const std::string start = Contents(headers.front());
  if (!absl::StrContains(start, '.')) return absl::OutOfRangeError("the header is cut short");
  if (start.starts_with("model")) return GgufKind::kModel;
  if (start.starts_with("adapter")) return GgufKind::kAdapter;
  return Invalid(headers.front(), " is no model");
}

class ChecksTest : public FetchTest {
 protected:
  ChecksTest() { options_.check_gguf = CheckHeader; }
};

TEST_F(ChecksTest, AConfigIsRefusedBeforeAnyOtherFileComes) {
  hub_.files = {
      {"config.json", "a"}, {"hf_quant_config.json", "b"}, {"tokenizer.json", "c"}, {"model.safetensors", "d"}};
  options_.check_config = [](const fs::path& folder) {
    return Invalid(folder / "config.json", " says ", Contents(folder / "config.json"));
  };
  EXPECT_EQ(ErrorOf(Get()), "acme/tiny/config.json says a");
  EXPECT_THAT(Downloads(), ElementsAre("config.json", "hf_quant_config.json"));
}

TEST_F(ChecksTest, ALayoutThatCannotRunIsNamedAndNothingComes) {
  const auto error_for = [&](const std::vector<std::string>& paths) {
    hub_.files.clear();
    for (const std::string& path : paths) hub_.files[path] = path;
    return ErrorOf(Get());
  };
  EXPECT_THAT(error_for({"adapter_config.json", "adapter_model.bin", "config.json"}), HasSubstr("LoRA adapter"));
  EXPECT_THAT(error_for({"params.json", "consolidated.00.pth", "tekken.json"}),
              HasSubstr("consolidated.pth, a pickle"));
  EXPECT_THAT(error_for({"config.json", "pytorch_model-00001-of-00002.bin"}), HasSubstr("a pickle"));
  EXPECT_THAT(error_for({"config.json", "onnx/model.onnx"}), HasSubstr("neither a GGUF model nor"));
  EXPECT_THAT(Downloads(), IsEmpty());
}

TEST_F(ChecksTest, AUrlOfSomeWeightsNeverRunsOthers) {
  hub_.files = {{"config.json", "a"}, {"model.safetensors", "b"}, {"model-tuned.safetensors", "c"}};
  for (const bool offline : {false, true}) {
    settings_.offline = offline;
    EXPECT_EQ(Must(GetNamed("hf.co/acme/tiny/blob/main/model.safetensors")), snapshot_ / "model.safetensors");
    EXPECT_THAT(ErrorOf(GetNamed("hf.co/acme/tiny/blob/main/model-tuned.safetensors")),
                HasSubstr("model-tuned.safetensors of acme/tiny is not what its folder's model is read from"));
  }
}

TEST_F(ChecksTest, AnAdapterBesideItsBaseIsRefusedUnlessTheBaseIsNamed) {
  for (const std::string base : {"tiny-Q8_0.gguf", "model.safetensors"}) {
    for (const char* adapter : {"adapter_config.json", "adapters.safetensors", "pirate-F16.gguf"}) {
      fs::remove_all(repository_);
      hub_.files = {{"config.json", "a"}, {base, "model."}, {adapter, "adapter."}};
      const auto refusal = HasSubstr(Cat("LoRA adapter ", adapter, " beside its base"));
      EXPECT_THAT(ErrorOf(Get()), refusal);
      EXPECT_FALSE(fs::exists(snapshot_ / base));
      fs::remove_all(repository_);
      EXPECT_EQ(Must(GetNamed("hf.co/acme/tiny/blob/main/" + base)), snapshot_ / base);
      EXPECT_THAT(ErrorOf(Get()), refusal);
    }
  }
}

TEST_F(ChecksTest, ATieIsRefusedThoughOneOfItsFilesIsCached) {
  hub_.files = {{"v1/x-Q8_0.gguf", "model 1."}, {"v2/x-Q8_0.gguf", "model 2."}};
  EXPECT_EQ(Must(Get("v1/x-Q8_0.gguf")), snapshot_ / "v1/x-Q8_0.gguf");
  settings_.offline = true;
  EXPECT_THAT(ErrorOf(Get()), HasSubstr("one of v1/x-Q8_0.gguf, v2/x-Q8_0.gguf"));
}

TEST_F(ChecksTest, ATokenizerComesWithoutTheWeights) {
  hub_.files = {{"config.json", "a"}, {"tokenizer.json", "b"}, {"model.safetensors", "c"}};
  options_.weights = false;
  EXPECT_EQ(Must(Get()), snapshot_);
  EXPECT_THAT(Downloads(), ElementsAre("config.json", "tokenizer.json"));
  options_.weights = true;
  EXPECT_EQ(Must(Get()), snapshot_);
  EXPECT_THAT(Downloads(), ElementsAre("model.safetensors"));
}

TEST_F(ChecksTest, AGgufFileIsRefusedByItsHeaderAlone) {
  hub_.files = {{kGguf, Cat(weights_, ".", weights_, weights_)}};
  EXPECT_EQ(ErrorOf(Get()), "tiny-Q4_K_M.gguf of acme/tiny is no model");
  EXPECT_THAT(Downloads(), ElementsAre(Cat(kGguf, " bytes=0-1048575"), Cat(kGguf, " bytes=1048576-4194303")));
}

TEST_F(ChecksTest, AHeaderComesThroughDroppedConnectionsOrIgnoredRanges) {
  hub_.files = {{kGguf, Cat("model", weights_, ".")}};
  hub_.cut_after = 700'000;
  ASSERT_OK(Get());
  fs::remove_all(repository_);
  hub_.cut_after = 0;
  hub_.ignore_ranges = true;
  ASSERT_OK(Get());
}

TEST_F(ChecksTest, ASideFileIsPassedOverOfflineToo) {
  hub_.files = {{"x-Q4_K_M.gguf", "side." + weights_}, {"tiny-Q8_0.gguf", "model." + weights_}};
  EXPECT_EQ(Must(Get()), snapshot_ / "tiny-Q8_0.gguf");
  EXPECT_FALSE(fs::exists(snapshot_ / "x-Q4_K_M.gguf"));
  hub_.TakeVisits();
  for (const bool offline : {false, true}) {
    settings_.offline = offline;
    EXPECT_EQ(Must(Get()), snapshot_ / "tiny-Q8_0.gguf");
  }
  EXPECT_THAT(Downloads(), IsEmpty());
}

}  // namespace
}  // namespace gemcut::hub
