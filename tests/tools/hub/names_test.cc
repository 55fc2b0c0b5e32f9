#include <cstdlib>

#include "absl/strings/str_join.h"
#include "tests/support/testing.h"
#include "tools/hub/quants.h"

namespace gemcut::hub {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

// The chosen parts, or the error.
std::string Choose(const std::string& quant, const std::vector<std::string>& paths) {
  Listing listing;
  for (const std::string& path : paths) listing.files[path] = {};
  const auto parts = ChooseGguf({"acme/tiny", quant}, listing);
  return parts.ok() ? absl::StrJoin(*parts, " ") : ErrorOf(parts);
}

TEST(ModelName, HasAnOwnerARepositoryAndPerhapsAQuant) {
  using testing::FieldsAre;
  using testing::Optional;
  EXPECT_THAT(ParseModelName("Qwen/Qwen3-0.6B"), Optional(FieldsAre("Qwen/Qwen3-0.6B", "")));
  EXPECT_THAT(ParseModelName("a_1/b:Q4_K_M"), Optional(FieldsAre("a_1/b", "Q4_K_M")));
  for (const char* text :
       {"", "gpt2", "a/", "/b", "a/b/c", "./b", "../b", "a/..", "a/b:", "a--b/c", "a/b c", "a/b?x"}) {
    EXPECT_FALSE(ParseModelName(text)) << text;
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
  EXPECT_EQ(Choose("", {"tiny.gguf", "mmproj-F16.gguf", "imatrix.gguf"}), "tiny.gguf");
}

TEST(Quants, ADrafterIsNotTakenForTheModel) {
  const std::vector<std::string> paths = {"t-qat-UD-Q4_K_XL.gguf", "t-qat-UD-Q2_K_XL.gguf", "t-qat-it-Q8_0.gguf",
                                          "mtp-t-Q4_K_M.gguf",     "MTP/t-Q4_0.gguf",       "t-Q8_0-MTP.gguf"};
  EXPECT_EQ(Choose("", paths), "t-qat-UD-Q4_K_XL.gguf");
  EXPECT_EQ(Choose("Q8_0", paths), "t-qat-it-Q8_0.gguf");
  EXPECT_EQ(Choose("", {"t-MTP-Q4_0.gguf", "t-MTP-Q8_0.gguf"}), "t-MTP-Q4_0.gguf");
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
  EXPECT_THAT(Choose("", {"t-TQ2_0.gguf", "t-IQ1_S.gguf"}), EndsWith("one of IQ1_S, TQ2_0"));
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
    for (const char* name : {"HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME", "HF_ENDPOINT",
                             "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE",
                             "TRANSFORMERS_OFFLINE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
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
}

TEST_F(SettingsTest, TheNetworkFollowsItsVariables) {
  EXPECT_EQ(With("HF_ENDPOINT", "").endpoint, "https://huggingface.co");
  EXPECT_EQ(With("HF_ENDPOINT", "https://mirror.example/").endpoint, "https://mirror.example");
  EXPECT_FALSE(With("HF_HUB_OFFLINE", "0").offline);
  EXPECT_TRUE(With("HF_HUB_OFFLINE", "True").offline);
  EXPECT_EQ(With("SSL_CERT_FILE", "/a.pem").certificates, "/a.pem");
  EXPECT_EQ(With("CURL_CA_BUNDLE", "/b.pem").certificates, "/b.pem");
  EXPECT_EQ(With("HF_HUB_DOWNLOAD_TIMEOUT", "7").stall_timeout.count(), 7);
}

}  // namespace
}  // namespace gemcut::hub
