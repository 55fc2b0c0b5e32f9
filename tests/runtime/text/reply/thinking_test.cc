#include "frontend/checkpoint/generation.h"
#include "frontend/gguf/metadata.h"
#include "runtime/text/chat/conversation.h"
#include "tests/support/family_tokenizers.h"
#include "tests/support/scripted_model.h"

namespace gemcut {
namespace {

using testing::ElementsAre;
using testing::EndsWith;

// The reply of a model that writes `script`.
Reply Respond(const Tokenizer& tokenizer, std::string_view prompt, std::string_view script,
              CompletionOptions options = {}) {
  ScriptedModel model(Encode(tokenizer, script), /*context_size=*/256, tokenizer.size());
  options.stop_ids = tokenizer.end_of_turn_ids();
  options.max_tokens = std::ssize(Encode(tokenizer, script));
  return Must(Replier(model).ReplyTo(tokenizer, Encode(tokenizer, prompt), options));
}

std::string Split(const Tokenizer& tokenizer, std::string_view prompt, std::string_view script) {
  const Reply reply = Respond(tokenizer, prompt, script);
  return Cat(reply.thought, "|", reply.text);
}

TEST(Thinking, IsKeptFromTheAnswerWithoutItsMarkers) {
  EXPECT_EQ(Split(Gemma4(), "a", "<|channel>thought\nHm 😊\n<channel|>Yes.<turn|>"), "Hm 😊\n|Yes.");
  EXPECT_EQ(Split(Qwen(), "a", "<think>\nHm\n</think>\n\nYes.\n\nSo.<|im_end|>"), "Hm\n|Yes.\n\nSo.");
  EXPECT_EQ(Split(Mistral(), "a", "[THINK]\nHm[/THINK]\nYes.</s>"), "\nHm|\nYes.");
}

TEST(Thinking, MayBeEmptyAbsentOrRepeated) {
  EXPECT_EQ(Split(Gemma4(), "a", "<|channel>thought\n<channel|>Yes."), "|Yes.");
  EXPECT_EQ(Split(Gemma4(), "a", "<|channel>thought<channel|>Yes."), "|Yes.");
  EXPECT_EQ(Split(Qwen(), "a", "<think>\n\n</think>\n\nYes."), "|Yes.");
  EXPECT_EQ(Split(Gemma4(), "a", "\nthought\nYes."), "|\nthought\nYes.");
  EXPECT_EQ(Split(Gemma4(), "a", "<|channel>thought\nA<channel|>B<|channel>thought\nC<channel|>D"), "AC|BD");
}

TEST(Thinking, LosesNoTextThatOnlyResemblesTheLabel) {
  EXPECT_EQ(Split(Gemma4(), "a", "<|channel>though I<channel|>B"), "though I|B");
  EXPECT_EQ(Split(Gemma4(), "a", "<|channel>tho<channel|>B"), "tho|B");
  EXPECT_EQ(Split(Gemma4(), "a", "<|channel>thought\nthought\n"), "thought\n|");
}

TEST(Thinking, AClosingMarkerWithNoOpenerIsDropped) {
  EXPECT_EQ(Split(Gemma4(), "a", "<channel|>Yes."), "|Yes.");
  EXPECT_EQ(Split(Qwen(), "a", "Yes. </think>So."), "|Yes. So.");
}

TEST(Thinking, ALimitInsideItLeavesNoAnswer) {
  const Reply cut = Respond(Gemma4(), "a", "<|channel>thought\nHm");
  EXPECT_EQ(cut.finish, Finish::kLength);
  EXPECT_TRUE(cut.ended_in_thought);
  EXPECT_EQ(cut.text, "");
  EXPECT_FALSE(Respond(Gemma4(), "a", "<|channel>thought\nHm<channel|>").ended_in_thought);
}

TEST(Thinking, GoesOnFromAPromptThatLeavesItOpen) {
  EXPECT_EQ(Split(Gemma4(), "<|turn>model\n<|channel>thought\n", "Hm<channel|>Yes."), "Hm|Yes.");
  EXPECT_EQ(Split(Gemma4(), "<|turn>model\n<|channel>", "thought\nHm<channel|>Yes."), "Hm|Yes.");
  EXPECT_EQ(Split(Qwen(), "<|im_start|>assistant\n<think>\nWell,", "\nhm</think>Yes."), "\nhm|Yes.");
  EXPECT_EQ(Split(Gemma4(), "<|turn>model\n<|channel>thought\n<channel|>", "Yes."), "|Yes.");
  EXPECT_EQ(Split(Qwen(), "What is <think>?<|im_end|><|im_start|>assistant\n", "Yes."), "|Yes.");
}

TEST(Thinking, IsNotEndedByAStopString) {
  const Reply reply = Respond(Qwen(), "a", "<think>A.B</think>C.D", {.stop_strings = {"."}});
  EXPECT_EQ(reply.thought, "A.B");
  EXPECT_EQ(reply.text, "C");
}

TEST(Thinking, AThoughtThatEndsThePromptCostsTheNextTurnNoEarlierToken) {
  const std::string turn = "<|turn>user\nthe Work<turn|>\n<|turn>model\n";
  const Ids first = Encode(Gemma4(), turn + "<|channel>thought\n<channel|>");
  const Ids second = Encode(Gemma4(), turn + "Yes.<turn|>");
  ScriptedModel model({}, /*context_size=*/256);
  Replier replier(model);
  Must(replier.ReplyTo(Gemma4(), first, {.max_tokens = 40}));
  EXPECT_GE(Must(replier.ReplyTo(Gemma4(), first, {.max_tokens = 40})).cached_tokens, Encode(Gemma4(), turn).size());
  EXPECT_EQ(Must(replier.ReplyTo(Gemma4(), second, {.max_tokens = 40})).cached_tokens, Encode(Gemma4(), turn).size());
}

TEST(Gemma4Gguf, StopsAtAllThreeIdsThoughItStatesOneAndSuppressesWhatItLists) {
  const auto file = Must(GgufFile::Open(TokenizerFixture("gemma4/vocabulary.gguf")));
  const GenerationConfig config = Must(ReadGgufGeneration(MetadataOf(*file), /*stop_ids=*/{}, Gemma4().size()));
  ASSERT_THAT(config.stop_ids, ElementsAre(106));
  const CompletionOptions options =
      Defaults({.stop_ids = config.stop_ids, .suppressed_ids = config.suppressed_ids}, Gemma4());
  for (const int32_t stop : {1, 50, 106}) {
    ScriptedModel model(Then(Encode(Gemma4(), "</s>"), stop));
    const Reply reply = Must(Replier(model).ReplyTo(Gemma4(), Ids{2}, options));
    EXPECT_EQ(reply.finish, Finish::kStop);
    EXPECT_EQ(reply.text, "</s>");
  }
  ScriptedModel model({6, 7, 8, 1});
  Must(Replier(model).ReplyTo(Gemma4(), Ids{2}, options));
  EXPECT_THAT(model.tokens, testing::AllOf(testing::Contains(6), testing::Each(testing::Not(testing::AnyOf(7, 8)))));
}

class PublishedTemplate : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_SHARED_DATA(); }

  static ChatTemplate Load(std::string_view name) {
    return Must(ChatTemplate::Parse(Contents(SharedData("templates") / Cat(name, ".jinja"))));
  }

  // The prompt of a second turn, after a first that got `answer` and the thought "T".
  static std::string SecondPrompt(const Tokenizer& tokenizer, std::string_view name, Conversation::Options options,
                                  std::string answer = "A") {
    options.context_size = 1024;
    Conversation chat(tokenizer, Load(name), std::move(options));
    Must(chat.Ask({"1"}));
    chat.Answer(std::move(answer), "T");
    return Spell(tokenizer, Must(chat.Ask({"2"})).prompt.tokens);
  }
};

TEST_F(PublishedTemplate, Gemma4ThinksOnlyWhenAskedAndOnlyTheLargeModelsGetAnEmptyThought) {
  const std::string turns = "<|turn>user\n1<turn|>\n<|turn>model\nA<turn|>\n<|turn>user\n2<turn|>\n<|turn>model\n";
  for (const auto& [name, empty_thought] : {std::pair("gemma-4-E2B-it-2026-07", ""),
                                            std::pair("gemma-4-31B-it-2026-07", "<|channel>thought\n<channel|>")}) {
    for (const std::optional<bool> off : {std::optional(false), std::optional<bool>()}) {
      EXPECT_EQ(SecondPrompt(Gemma4(), name, {.thinking = off}), Cat("<bos>", turns, empty_thought));
      EXPECT_EQ(SecondPrompt(Gemma4(), name, {.system = "S", .thinking = off}),
                Cat("<bos><|turn>system\nS<turn|>\n", turns, empty_thought));
    }
    for (const std::string system : {"", "S"}) {
      EXPECT_EQ(SecondPrompt(Gemma4(), name, {.system = system, .thinking = true}),
                Cat("<bos><|turn>system\n<|think|>\n", system, "<turn|>\n", turns));
    }
  }
}

TEST_F(PublishedTemplate, Qwen3ThinksUnlessToldNotTo) {
  const std::string turns =
      "<|im_start|>user\n1<|im_end|>\n<|im_start|>assistant\nA<|im_end|>\n<|im_start|>user\n2<|im_end|>\n"
      "<|im_start|>assistant\n";
  EXPECT_EQ(SecondPrompt(Qwen(), "Qwen-Qwen3-0.6B", {}), turns);
  EXPECT_EQ(SecondPrompt(Qwen(), "Qwen-Qwen3-0.6B", {.thinking = true}), turns);
  EXPECT_EQ(SecondPrompt(Qwen(), "Qwen-Qwen3-0.6B", {.thinking = false}), turns + "<think>\n\n</think>\n\n");
}

TEST_F(PublishedTemplate, MinistralSeesItsEarlierThoughtsAndGoesOnAfterATurnWithNoAnswer) {
  constexpr std::string_view kName = "mistralai-Ministral-3-14B-Reasoning-2512";
  EXPECT_THAT(SecondPrompt(Mistral(), kName, {}), EndsWith("[INST]1[/INST][THINK]T[/THINK]A</s>[INST]2[/INST]"));
  EXPECT_THAT(SecondPrompt(Mistral(), kName, {}, /*answer=*/""), EndsWith("[INST]1\n\n2[/INST]"));
}

TEST_F(PublishedTemplate, OnlyThoseOfGemma4AndQwen3HaveASwitch) {
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(SharedData("templates"))) {
    if (file.extension() != ".jinja") continue;
    const std::string name = file.stem().string();
    EXPECT_EQ(Must(Load(name).HasThinkingSwitch({.special_tokens = Gemma4().template_variables()})),
              name.starts_with("gemma-4") || name == "Qwen-Qwen3-0.6B")
        << name;
  }
}

}  // namespace
}  // namespace gemcut
