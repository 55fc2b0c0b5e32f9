#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "frontend/hub/quants.h"
#include "tests/support/testing.h"

namespace gemcut::hub {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

using Sizes = std::map<std::string, int64_t>;

// The chosen parts, or the error. By their headers, files with "other" in their names are refused, and those with
// "helper" are drafters.
std::string ChooseBySize(const std::string& quant, const Sizes& sizes, std::vector<std::string>* probed = nullptr) {
  Listing listing;
  for (const auto& [path, size] : sizes) listing.files[path] = {.size = size};
  const auto probe = [&](const std::vector<std::string>& parts) -> absl::StatusOr<GgufKind> {
    if (probed != nullptr) probed->push_back(parts[0]);
    if (absl::StrContains(parts[0], "other")) return absl::FailedPreconditionError(Cat("refused ", parts[0]));
    return absl::StrContains(parts[0], "helper") ? GgufKind::kDrafter : GgufKind::kModel;
  };
  const auto parts = ChooseGguf({.repository = "acme/tiny", .quant = quant}, listing, probe);
  return parts.ok() ? absl::StrJoin(*parts, " ") : ErrorOf(parts);
}

std::string Choose(const std::string& quant, const std::vector<std::string>& paths) {
  Sizes sizes;
  for (const std::string& path : paths) sizes[path] = 0;
  return ChooseBySize(quant, sizes);
}

// "REPOSITORY|QUANT|REVISION|PATH", or the error.
std::string Parsed(std::string_view text) {
  const auto name = ParseModelName(text, "https://mirror.example/hf");
  return name.ok() ? Cat(name->repository, "|", name->quant, "|", name->revision, "|", name->path) : ErrorOf(name);
}

TEST(ModelName, HasARepositoryAndPerhapsARevisionAndAQuant) {
  EXPECT_EQ(Parsed("Qwen/Qwen3-0.6B"), "Qwen/Qwen3-0.6B||main|");
  EXPECT_EQ(Parsed("a_1/b:Q4_K_M"), "a_1/b|Q4_K_M|main|");
  EXPECT_EQ(Parsed("a/b:Q8_0/t@1.gguf"), "a/b|Q8_0/t@1.gguf|main|");
  EXPECT_EQ(Parsed("a/b@v1.0:Q8_0"), "a/b|Q8_0|v1.0|");
  EXPECT_EQ(Parsed("a/b:Q8_0@refs/pr/3"), "a/b|Q8_0|refs/pr/3|");
  EXPECT_EQ(Parsed("a/b@feature/x"), "a/b||feature/x|");
}

TEST(ModelName, MayFollowTheHubsAddress) {
  for (const char* start : {"", "hf.co/", "huggingface.co/", "https://huggingface.co/", "http://hf.co/", "hf://",
                            "HTTPS://www.HuggingFace.co/", "https://mirror.example/hf/", "hf://models/"}) {
    EXPECT_EQ(Parsed(Cat(start, "a/b")), "a/b||main|") << start;
    EXPECT_EQ(Parsed(Cat(start, "a/b/")), "a/b||main|") << start;
    EXPECT_EQ(Parsed(Cat(start, "a/b:latest")), "a/b||main|") << start;
    EXPECT_EQ(Parsed(Cat(start, "a/b@refs/pr/3:Q8_0")), "a/b|Q8_0|refs/pr/3|") << start;
  }
  EXPECT_EQ(Parsed("hf.co/a/b.gguf"), "a/b.gguf||main|");
  EXPECT_EQ(Parsed("https://huggingface.co/a/b.git"), "a/b||main|");
  EXPECT_EQ(Parsed("git@hf.co:a/b.git"), "a/b||main|");
}

// But for the last two, these are as huggingface_hub's parse_hf_uri reads them.
TEST(ModelName, AUrlGivesItsRevisionAndPath) {
  const std::string page = "https://huggingface.co/a/b";
  EXPECT_EQ(Parsed(page + "?library=transformers#usage"), "a/b||main|");
  EXPECT_EQ(Parsed(page + "/tree/v2/"), "a/b||v2|");
  EXPECT_EQ(Parsed(page + "/tree/refs%2Fpr%2F3/Q8_0"), "a/b||refs/pr/3|Q8_0");
  EXPECT_EQ(Parsed(page + "/blob/refs/pr/3/t.gguf"), "a/b||refs/pr/3|t.gguf");
  EXPECT_EQ(Parsed(page + "/resolve/main/x/t%20%231.gguf?download=true"), "a/b||main|x/t #1.gguf");
  EXPECT_EQ(Parsed("hf://a/b/x/t.gguf"), "a/b||main|x/t.gguf");
  EXPECT_EQ(Parsed("hf://a/b@refs/pr/3/t.gguf"), "a/b||refs/pr/3|t.gguf");
  EXPECT_EQ(Parsed(page + "?show_file_info=x%2Ft.gguf"), "a/b||main|x/t.gguf");
  EXPECT_EQ(Parsed(page + "/commit/0123abc"), "a/b||0123abc|");
}

TEST(ModelName, AMistypedPathIsNoName) {
  for (const char* text : {"", "gpt2", "a/", "/b", "a/b/c", "./b", "../b", "a/..", "a/b:", "a/b@", "a--b/c", "a/b c",
                           "a/b?x", "models/typo.gguf", "out/typo.gemcut", "hf.co.example/a/b"}) {
    EXPECT_THAT(Parsed(text), HasSubstr(Cat("there is no model at ", text, ";")));
  }
}

TEST(ModelName, OtherAddressesAreRefused) {
  for (const char* text : {"hf.co/a", "hf.co/", "hf.co/datasets/a/b", "hf.co/spaces/a", "hf.co/a/b/discussions/1"}) {
    EXPECT_THAT(Parsed(text), HasSubstr("is not the address of a model")) << text;
  }
  EXPECT_THAT(Parsed("https://huggingface.co.example/a/b"), HasSubstr("is not on the Hugging Face Hub"));
  for (const char* text : {"a/b@../../x", "a/b@/x", "a/b@x%0Ay", "a/b@x%00", "hf.co/a/b/tree/..%2F..%2Fx"}) {
    EXPECT_THAT(Parsed(text), HasSubstr("is not a revision")) << text;
  }
}

TEST(Quants, AQuantMatchesAsAWholeWordInEitherCase) {
  const std::vector<std::string> paths = {"t-BF16.gguf",       "t-f16.gguf",    "mmproj-Q6_K.gguf",
                                          "t_q4_0.gguf",       "t.Q6_K_L.gguf", "tt.Q6_K.gguf",
                                          "t-UD-Q4_K_XL.gguf", "Q5_0/t.gguf",   "t-Q4_0_4_4.gguf"};
  EXPECT_EQ(Choose("F16", paths), "t-f16.gguf");
  EXPECT_EQ(Choose("bf16", paths), "t-BF16.gguf");
  EXPECT_EQ(Choose("Q4_0", paths), "t_q4_0.gguf");
  EXPECT_EQ(Choose("Q6_K", paths), "tt.Q6_K.gguf");
  EXPECT_EQ(Choose("Q5_0", paths), "Q5_0/t.gguf");
  EXPECT_EQ(Choose("ud-q4_k_xl", paths), "t-UD-Q4_K_XL.gguf");
  EXPECT_EQ(Choose("t.Q6_K_L.gguf", paths), "t.Q6_K_L.gguf");
}

TEST(Quants, TheDefaultIsQ4KMOrTheNextThatCanBeRead) {
  EXPECT_EQ(Choose("", {"t-Q4_0.gguf", "t-Q4_K_M.gguf", "t-Q8_0.gguf"}), "t-Q4_K_M.gguf");
  EXPECT_EQ(Choose("", {"t-IQ3_S.gguf", "t-Q2_K.gguf", "t-Q8_0.gguf", "t-F16.gguf"}), "t-Q8_0.gguf");
  EXPECT_EQ(Choose("", {"t-IQ4_XS.gguf", "t-Q8_0.gguf"}), "t-IQ4_XS.gguf");
  EXPECT_EQ(Choose("", {"t-NVFP4.gguf", "t-BF16.gguf"}), "t-NVFP4.gguf");
  EXPECT_EQ(Choose("", {"t-Q2_K.gguf", "t-IQ1_S.gguf"}), "t-Q2_K.gguf");
  EXPECT_EQ(Choose("", {"t-Q2_K.gguf", "t-IQ3_XS.gguf", "t-IQ3_M.gguf"}), "t-IQ3_M.gguf");
  EXPECT_EQ(Choose("", {"t-TQ1_0.gguf", "t-UD-IQ1_S.gguf", "t-UD-IQ2_XXS.gguf"}), "t-UD-IQ2_XXS.gguf");
  EXPECT_EQ(Choose("", {"tiny.gguf", "mmproj-F16.gguf", "imatrix.gguf"}), "tiny.gguf");
}

TEST(Quants, APlainFileGoesBeforeItsVariantsAndAnyOtherTieIsRefused) {
  for (const char* quant : {"", "Q8_0", "x-Q8_0.gguf"}) {
    EXPECT_THAT(Choose(quant, {"v1/x-Q8_0.gguf", "v2/x-Q8_0.gguf", "latest/x-Q8_0.gguf"}),
                EndsWith(":FILE with one of v1/x-Q8_0.gguf, v2/x-Q8_0.gguf, latest/x-Q8_0.gguf"));
    EXPECT_EQ(Choose(quant, {"x-Q8_0.gguf", "old/x-Q8_0.gguf", "x-imat-Q8_0.gguf", "other-Q8_0.gguf"}), "x-Q8_0.gguf");
  }
  EXPECT_THAT(Choose("", {"x-9b-Q8_0.gguf", "x-12b-Q8_0.gguf"}), HasSubstr("several models"));
  EXPECT_EQ(Choose("v2/x-Q8_0.gguf", {"v1/x-Q8_0.gguf", "v2/x-Q8_0.gguf"}), "v2/x-Q8_0.gguf");
}

TEST(Quants, ADrafterIsNotTakenForTheModel) {
  const std::vector<std::string> paths = {"t-qat-UD-Q4_K_XL.gguf", "t-qat-UD-Q2_K_XL.gguf", "t-qat-it-Q8_0.gguf",
                                          "mtp-t-Q4_K_M.gguf",     "MTP/t-Q4_0.gguf",       "t-Q8_0-MTP.gguf"};
  EXPECT_EQ(Choose("", paths), "t-qat-UD-Q4_K_XL.gguf");
  EXPECT_EQ(Choose("Q8_0", paths), "t-qat-it-Q8_0.gguf");
  EXPECT_EQ(Choose("", {"t-MTP-Q4_0.gguf", "t-MTP-Q8_0.gguf"}), "t-MTP-Q4_0.gguf");
}

TEST(Quants, AMuchSmallerFileIsASideFileWhateverItIsCalled) {
  const Sizes sizes = {{"gemma-26B-it-Q8_0.gguf", 26'900},
                       {"gemma-26B-it-BF16.gguf", 50'500},
                       {"dflash-Q8_0.gguf", 460},
                       {"eagle3-gemma-26B-it-Q4_K_M.gguf", 600},
                       {"vision-F32.gguf", 2'300},
                       {"draft/gemma-26B-it-Q4_0.gguf", 320},
                       {"calibration.gguf", 57}};
  EXPECT_EQ(ChooseBySize("", sizes), "gemma-26B-it-Q8_0.gguf");
  EXPECT_EQ(ChooseBySize("Q8_0", sizes), "gemma-26B-it-Q8_0.gguf");
  EXPECT_THAT(ChooseBySize("Q4_0", sizes), EndsWith("with one of BF16, Q8_0"));
  EXPECT_EQ(ChooseBySize("dflash-Q8_0.gguf", sizes), "dflash-Q8_0.gguf");
}

// The embeddings of a small model keep most of their bits in every quant.
TEST(Quants, NoQuantOfASmallModelPassesForASideFile) {
  const Sizes sizes = {{"t-UD-IQ2_XXS.gguf", 180}, {"t-Q2_K.gguf", 237}, {"t-F16.gguf", 543}, {"t-qat.gguf", 241}};
  EXPECT_EQ(ChooseBySize("F16", sizes), "t-F16.gguf");
  EXPECT_EQ(ChooseBySize("IQ2_XXS", sizes), "t-UD-IQ2_XXS.gguf");
  EXPECT_EQ(ChooseBySize("qat", sizes), "t-qat.gguf");
}

TEST(Quants, AHeaderShowsASideFileOfAnySize) {
  EXPECT_EQ(Choose("", {"other-Q4_K_M.gguf", "helper-Q4_0.gguf", "the-model-Q8_0.gguf"}), "the-model-Q8_0.gguf");
  EXPECT_EQ(Choose("Q8_0", {"other-Q8_0.gguf", "the-model-Q8_0.gguf"}), "the-model-Q8_0.gguf");
  EXPECT_EQ(Choose("", {"other-F16.gguf", "other.gguf", "model.gguf"}), "model.gguf");
  EXPECT_EQ(Choose("", {"helper-Q8_0.gguf", "helper-Q4_0.gguf"}), "helper-Q4_0.gguf");
  EXPECT_THAT(Choose("", {"mmproj-F16.gguf"}), HasSubstr("has only side files"));
}

TEST(Quants, OneHeaderRefusesEveryQuantOfAModelAndNoDrafterTakesItsPlace) {
  std::vector<std::string> probed;
  const Sizes sizes = {{"other-Q4_0.gguf", 50},
                       {"Q8_0/other-Q8_0.gguf", 90},
                       {"other.F16.gguf", 170},
                       {"an-other-Q4_K_M.gguf", 30},
                       {"helper-Q8_0.gguf", 60}};
  EXPECT_EQ(ChooseBySize("", sizes, &probed), "refused other-Q4_0.gguf");
  EXPECT_THAT(probed, testing::ElementsAre("an-other-Q4_K_M.gguf", "other-Q4_0.gguf", "helper-Q8_0.gguf"));
}

TEST(Quants, ADrafterIsChosenByTheWordMtp) {
  const std::vector<std::string> paths = {"t-Q4_K_M.gguf", "t-Q8_0.gguf", "MTP/t-Q4_0.gguf", "t-Q8_0-MTP.gguf"};
  EXPECT_EQ(Choose("mtp", paths), "MTP/t-Q4_0.gguf");
  EXPECT_EQ(Choose("MTP-q8_0", paths), "t-Q8_0-MTP.gguf");
  EXPECT_EQ(Choose("t-Q8_0-MTP.gguf", paths), "t-Q8_0-MTP.gguf");
  EXPECT_THAT(Choose("MTP-Q4_K_M", paths), EndsWith("write acme/tiny:MTP-QUANT with one of Q4_0, Q8_0"));
  EXPECT_THAT(Choose("MTP", {"t-Q8_0.gguf"}), HasSubstr("has no MTP file"));
}

TEST(Quants, AnErrorListsThoseOnOffer) {
  EXPECT_THAT(Choose("Q4", {"t-Q8_0.gguf", "t-q4_0.gguf", "mmproj-F16.gguf", "plain.gguf"}),
              EndsWith("has no Q4; write acme/tiny:QUANT with one of Q4_0, Q8_0, plain.gguf"));
  EXPECT_THAT(Choose("", {"t-TQ2_0.gguf", "t-TQ1_0.gguf"}), EndsWith("one of TQ1_0, TQ2_0"));
  EXPECT_THAT(Choose("Q4_0", {"config.json", "model.safetensors"}), HasSubstr("use --quantize"));
}

TEST(Quants, ASplitModelNeedsEveryPart) {
  EXPECT_EQ(Choose("", {"t-F16-00002-of-00002.gguf", "t-F16-00001-of-00002.gguf"}),
            "t-F16-00001-of-00002.gguf t-F16-00002-of-00002.gguf");
  EXPECT_THAT(Choose("", {"t-F16-00002-of-00002.gguf"}), HasSubstr("lacks the part t-F16-00001-of-00002.gguf"));
}

class SettingsTest : public testing::Test {
 protected:
  SettingsTest() {
    for (const char* name :
         {"HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME", "HF_ENDPOINT", "HF_TOKEN",
          "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE",
          "HF_HUB_DISABLE_IMPLICIT_TOKEN", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
      unsetenv(name);
    }
    setenv("HOME", home_.path().c_str(), 1);
  }

  static Settings With(const char* name, const char* value) {
    setenv(name, value, 1);
    return Settings::FromEnvironment();
  }

  ScratchFolder home_;
};

TEST_F(SettingsTest, TheMostSpecificVariablePlacesTheCache) {
  EXPECT_EQ(With("HF_HOME", "").cache, home_.path() / ".cache/huggingface/hub");
  EXPECT_EQ(With("XDG_CACHE_HOME", "~/x").cache, home_.path() / "x/huggingface/hub");
  EXPECT_EQ(With("HF_HOME", "~/h").cache, home_.path() / "h/hub");
  EXPECT_EQ(With("HF_HUB_CACHE", "/c").cache, "/c");
}

TEST_F(SettingsTest, TheTokenComesFromTheVariableOrElseTheFile) {
  EXPECT_EQ(With("HF_TOKEN", "").token, "");
  home_.Write(".cache/huggingface/token", "\xEF\xBB\xBFhf_file\r\n");
  EXPECT_EQ(With("HF_TOKEN", "").token, "hf_file");
  EXPECT_EQ(With("HF_TOKEN", "hf_variable").token, "hf_variable");
  EXPECT_FALSE(With("HF_HUB_DISABLE_IMPLICIT_TOKEN", "0").withhold_token);
  EXPECT_TRUE(With("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1").withhold_token);
}

TEST_F(SettingsTest, TheNetworkFollowsItsVariables) {
  EXPECT_EQ(With("HF_ENDPOINT", "").endpoint, "https://huggingface.co");
  EXPECT_EQ(With("HF_ENDPOINT", "https://mirror.example/").endpoint, "https://mirror.example");
  EXPECT_FALSE(With("HF_HUB_OFFLINE", "0").offline);
  EXPECT_TRUE(With("HF_HUB_OFFLINE", "True").offline);
  EXPECT_EQ(With("SSL_CERT_FILE", "/a.pem").certificates, "/a.pem");
  EXPECT_EQ(With("CURL_CA_BUNDLE", "/b.pem").certificates, "/b.pem");
  EXPECT_EQ(With("HF_HUB_DOWNLOAD_TIMEOUT", "7").stall_timeout.count(), 7);
  EXPECT_EQ(With("HF_HUB_ETAG_TIMEOUT", "8").update_timeout.count(), 8);
}

}  // namespace
}  // namespace gemcut::hub
