#include "runtime/towers/media_prompts.h"

#include <set>

#include "tests/runtime/towers/settings.h"
#include "tests/support/byte_tokenizer.h"

namespace gemcut {
namespace {

using testing::HasSubstr;

// Gemma 3's placeholder is missing, as it is from some GGUF files.
Tokenizer TokenizerWithMarkers() {
  static const std::string buffer = ByteTokenizerBuffer(
      true,
      std::to_array<std::string_view>({"<start_of_image>", "<end_of_image>", "<|image|>", "<|image>", "<image|>",
                                       "<|audio|>", "<|audio>", "<audio|>", "[IMG]", "[IMG_BREAK]", "[IMG_END]"}));
  return Must(Tokenizer::Open(AsBytes(buffer)));
}

MediaPrompts PromptsFor(std::initializer_list<const char*> names) {
  std::vector<schema::TowerT> towers;
  for (const char* name : names) towers.push_back(ReleasedTower(name));
  return MediaPrompts(TokenizerWithMarkers(), std::move(towers));
}

std::shared_ptr<const Medium> Grey(ImageSize size, uint8_t level = 0) {
  return Must(Medium::FromPixels(size, std::vector<uint8_t>(size.width * size.height * 3, level), "grey"));
}

std::shared_ptr<const Medium> Silence(int64_t samples) {
  return Must(Medium::FromSamples(std::vector<float>(samples), 1, kSampleRate, "silence"));
}

std::vector<int32_t> Spelled(std::string_view text) {
  return Must(TokenizerWithMarkers().Encode(text, {.parse_special = true}));
}

TEST(MediaPrompts, EachRowOfAMistralImageIsASpanWithAHashOfItsOwn) {
  const std::array media = {Grey({56, 56}), Grey({56, 56}, 1), Grey({56, 56})};
  const TokenPrompt prompt = Must(PromptsFor({"mistral3"}).Encode({{"a[IMG][IMG]b[I", true}, {"MG]", true}}, media));
  const std::string image = "[IMG][IMG][IMG_BREAK][IMG][IMG][IMG_END]";
  EXPECT_EQ(prompt.tokens, Spelled(Cat("a", image, image, "b", image)));
  ASSERT_EQ(prompt.spans.size(), 6);
  ASSERT_EQ(prompt.media.size(), 3);
  EXPECT_THAT(prompt.spans[1], testing::FieldsAre(5, 7, prompt.spans[5].hash, false));
  EXPECT_THAT(prompt.media[1], testing::FieldsAre(8, 13, media[1]));
  std::set<std::array<uint8_t, 32>> hashes;
  for (const PromptSpan& span : prompt.spans) hashes.insert(span.hash);
  EXPECT_EQ(hashes.size(), 4);
}

TEST(MediaPrompts, Gemma3sBlockIsUnsplittableAndItsPlaceholderNeedNotBeInTheTokenizer) {
  const TokenPrompt prompt =
      Must(PromptsFor({"gemma3"}).Encode({{"<start_of_image>", true}}, std::array{Grey({9, 9})}));
  std::vector<int32_t> expected = Spelled("\n\n<start_of_image><end_of_image>\n\n");
  expected.insert(expected.begin() + 4, 256, kVocabulary);
  EXPECT_EQ(prompt.tokens, expected);
  EXPECT_THAT(prompt.spans, testing::ElementsAre(testing::FieldsAre(4, 260, testing::_, true)));
}

TEST(MediaPrompts, AMarkerInAUsersTextStaysText) {
  const std::array media = {Grey({28, 28})};
  const TokenPrompt prompt = Must(PromptsFor({"mistral3"}).Encode({{"[IMG][IMG", true}, {"][IMG]", false}}, media));
  std::vector<int32_t> expected = Spelled("[IMG][IMG_END]");
  std::ranges::copy(ByteIds("[IMG][IMG]"), std::back_inserter(expected));
  EXPECT_EQ(prompt.tokens, expected);
}

TEST(MediaPrompts, EachMarkerTakesTheNextMediumOfItsModality) {
  const std::array media = {Grey({4800, 48}), Silence(1280)};
  const TokenPrompt prompt = Must(PromptsFor({"gemma4_70", "waveform"}).Encode({{"<|audio|><|image|>", true}}, media));
  EXPECT_THAT(prompt.media,
              testing::ElementsAre(testing::FieldsAre(2, 4, media[1]), testing::FieldsAre(6, 76, media[0])));
}

TEST(MediaPrompts, WhatCannotBeEncodedIsRefusedWithItsCause) {
  const auto error = [](const char* tower, const char* text, const std::vector<std::shared_ptr<const Medium>>& media) {
    return ErrorOf(PromptsFor({tower}).Encode({{text, true}}, media));
  };
  const auto image = Grey({1, 1});
  EXPECT_THAT(error("mistral3", "none", {image}), HasSubstr("has 0 markers [IMG] for 1 image;"));
  EXPECT_THAT(error("mistral3", "[IMG][IMG][IMG]", {image, image}), HasSubstr("has 3 markers [IMG] for 2 images;"));
  EXPECT_THAT(error("mistral3", "[IMG]", {Silence(640)}), HasSubstr("takes no audio"));
  EXPECT_THAT(error("mistral3", "[IMG]", std::vector(65, image)), HasSubstr("the limit is 64"));
  EXPECT_THAT(error("idefics3", "<image>", {image}), HasSubstr("tokenizer has no token <image>"));
}

TEST(MediaPrompts, EncodingStopsAtTheLimitOfTokens) {
  const std::array media = {Grey({9, 9}), Grey({9, 9})};
  const TokenPrompt prompt =
      Must(PromptsFor({"gemma3"}).Encode({{"<start_of_image><start_of_image>", true}}, media, {.max_tokens = 300}));
  EXPECT_EQ(prompt.tokens.size(), 300);
}

}  // namespace
}  // namespace gemcut
