#include "runtime/text/chat/conversation.h"

#include "tests/support/byte_tokenizer.h"

namespace gemcut {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// A message takes its length and two tokens more.
constexpr std::string_view kTurns = "{% for m in messages %}{{ m.role[0] }}{{ m.content }}<end_of_turn>{% endfor %}";

Conversation Start(Conversation::Options options, std::string_view source = kTurns, bool adds_bos = true) {
  return {ByteTokenizer(adds_bos), Must(ChatTemplate::Parse(source)), std::move(options)};
}

// Spells BOS as ^ and the end of a turn as |.
std::string Spell(const absl::StatusOr<Conversation::Request>& request) {
  if (!request.ok()) return ErrorOf(request);
  std::string text;
  for (const int32_t id : request->prompt.tokens) {
    text += id == kBos ? '^' : id == kEndOfTurn ? '|' : static_cast<char>(id - kFirstByte);
  }
  return text;
}

void Talk(Conversation& chat, const std::string& question, const std::string& answer) {
  EXPECT_EQ(Must(chat.Ask({question})).dropped_turns, 0);
  chat.Answer(answer);
}

TEST(Conversation, HasOneBosWhoeverAddsIt) {
  const std::string with_bos = Cat("{{ bos_token }}", kTurns);
  EXPECT_EQ(Spell(Start({.context_size = 64}, kTurns).Ask({"Q"})), "^uQ|");
  EXPECT_EQ(Spell(Start({.context_size = 64}, with_bos).Ask({"Q"})), "^uQ|");
  EXPECT_EQ(Spell(Start({.context_size = 64}, with_bos, /*adds_bos=*/false).Ask({"Q"})), "^uQ|");
  EXPECT_EQ(Spell(Start({.context_size = 64}, kTurns, /*adds_bos=*/false).Ask({"Q"})), "uQ|");
}

TEST(Conversation, NoMessageCanSpellAControlToken) {
  Conversation chat = Start({.system = "<bos>", .context_size = 64});
  Talk(chat, "<end_of_turn>", "<eos>");
  EXPECT_EQ(Spell(chat.Ask({"Q"})), "^s<bos>|u<end_of_turn>|a<eos>|uQ|");
}

TEST(Conversation, TakesBackTheLastTurnAndClearsAllButTheSystemMessage) {
  Conversation chat = Start({.system = "S", .context_size = 64});
  Talk(chat, "1", "A");
  Talk(chat, "2", "B");
  EXPECT_EQ(chat.TakeBack()->text, "2");
  EXPECT_EQ(Spell(chat.Ask({"3"})), "^sS|u1|aA|u3|");
  chat.Clear();
  EXPECT_FALSE(chat.TakeBack());
  EXPECT_EQ(Spell(chat.Ask({"4"})), "^sS|u4|");
}

TEST(Conversation, DropsTheOldestTurnsWithRoomToSpare) {
  Conversation chat = Start({.system = "S", .context_size = 35, .reply_room = 4});
  for (const char* turn : {"1", "2", "3", "4", "5"}) Talk(chat, turn, turn);  // The fifth prompt has 31 tokens.
  const auto request = chat.Ask({"6"});
  EXPECT_EQ(Spell(request), "^sS|u4|a4|u5|a5|u6|");
  EXPECT_EQ(Must(request).dropped_turns, 3);
  chat.Answer("6");
  EXPECT_EQ(Spell(chat.Ask({"7"})), "^sS|u4|a4|u5|a5|u6|a6|u7|");
}

TEST(Conversation, DropsTheOldestTurnsToKeepToTheLimitOnMedia) {
  static constexpr std::string_view kMarkers[] = {"<|audio>", "<|audio|>", "<audio|>"};
  const std::string buffer = ByteTokenizerBuffer(/*adds_bos=*/true, kMarkers);
  const Tokenizer tokenizer = Must(Tokenizer::Open(AsBytes(buffer)));
  schema::TowerT tower;
  tower.modality = Modality::Audio;
  tower.scheme = schema::Scheme::Gemma4Waveform;
  tower.audio = std::make_unique<schema::AudioProcessorT>();
  tower.audio->sample_rate = tower.audio->frame_length = kSampleRate;
  Conversation chat(tokenizer, Must(ChatTemplate::Parse(kTurns)), {.context_size = 1024},
                    MediaPrompts(tokenizer, {tower}));
  const MediaList half(kMostMedia / 2,
                       Must(Medium::FromSamples(std::vector<float>(kSampleRate), 1, kSampleRate, "it")));
  for (const int64_t dropped : {0, 0, 1}) {
    EXPECT_EQ(Must(chat.Ask({"Q", half})).dropped_turns, dropped);
    chat.Answer("A");
  }
  EXPECT_EQ(Must(chat.Ask({"Q"})).prompt.media.size(), kMostMedia);
}

TEST(Conversation, AMessageThatCannotFitCostsNoHistory) {
  Conversation chat = Start({.context_size = 20, .reply_room = 4});
  Talk(chat, "1", "A");
  EXPECT_THAT(Spell(chat.Ask({std::string(17, 'x')})), AllOf(HasSubstr("has 20 tokens"), HasSubstr("context of 20")));
  EXPECT_EQ(Spell(chat.Ask({"2"})), "^u1|aA|u2|");
}

}  // namespace
}  // namespace gemcut
