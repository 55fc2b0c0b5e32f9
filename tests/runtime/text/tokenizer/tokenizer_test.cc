#include <algorithm>
#include <array>
#include <random>

#include "runtime/artifact/tokenizer_generated.h"
#include "tests/frontend/tokenizer/load.h"

namespace gemcut {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::array kGemmas = {"gemma_model", "gemma_model/vocabulary.gguf", "gemma_json"};
constexpr std::array kOfEachKind = {"gemma_model",    "gemma_model/vocabulary.gguf",    "gemma_json",
                                    "openchat_model", "openchat_model/vocabulary.gguf", "prepend",
                                    "byte_level"};

std::string Repeated(std::string_view text, size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

std::string BytesOf(const Tokenizer& tokenizer, const Ids& ids) {
  std::string bytes;
  for (const int32_t id : ids) bytes += tokenizer.TokenText(id);
  return bytes;
}

TEST(Tokenizer, StartsWithExactlyOneBos) {
  for (const char* name : kGemmas) {
    const LoadedTokenizer gemma(TokenizerFixture(name));
    const Ids expected = {2, gemma.Id("<table>")};
    EXPECT_EQ(Must(gemma->Encode("<table>")), expected);
    EXPECT_EQ(Must(gemma->Encode("<bos><table>", {.parse_special = true})), expected);
    EXPECT_EQ(Must(gemma->Encode(Prompt{{"<bos>", true}, {"<table>", false}})), expected);
    EXPECT_EQ(Must(gemma->Encode(Prompt{{"<table>", false}})), expected);
    EXPECT_EQ(std::ranges::count(Must(gemma->Encode("<bos><table>")), 2), 1);
    EXPECT_EQ(Must(gemma->Encode("<table>", {.add_bos = false})), Ids{expected[1]});
  }
}

TEST(Tokenizer, AddsNoBosToAVocabularyWithout) {
  const LoadedTokenizer tokenizer(TokenizerFixture("byte_level"));
  EXPECT_EQ(Must(tokenizer->Encode("a")), Ids{tokenizer.Id("a")});
  EXPECT_EQ(tokenizer->bos_id(), std::nullopt);
}

TEST(Tokenizer, DecodingRestoresTheText) {
  for (const char* name : kOfEachKind) {
    const LoadedTokenizer tokenizer(TokenizerFixture(name));
    for (size_t spaces = 0; spaces <= 40; ++spaces) {
      const std::string text = std::string(spaces, ' ') + "the\t\t\t\t\t\tword<table>\r\n😊 café ";
      EXPECT_EQ(tokenizer->Decode(Must(tokenizer->Encode(text))), text) << name;
    }
  }
}

TEST(Tokenizer, UsersTextNeverBecomesAControlToken) {
  for (const char* name : kOfEachKind) {
    const LoadedTokenizer tokenizer(TokenizerFixture(name));
    int controls = 0;
    for (int32_t id = 0; id < tokenizer->size(); ++id) {
      if (!tokenizer->IsControl(id)) continue;
      ++controls;
      const std::string text(tokenizer->TokenText(id));
      const std::string head = text.substr(0, 1), middle = text.substr(1, 2), tail = text.substr(3);
      EXPECT_EQ(Must(tokenizer->Encode(Prompt{{head, true}, {"", false}, {middle + tail, true}}, kSpecial)), Ids{id});
      for (const Prompt& prompt :
           {Prompt{{text, false}}, Prompt{{head, false}, {middle + tail, true}},
            Prompt{{head, true}, {middle + tail, false}}, Prompt{{head, true}, {middle, false}, {tail, true}}}) {
        const Ids ids = Must(tokenizer->Encode(prompt, kSpecial));
        EXPECT_THAT(ids, Not(Contains(id))) << name << ": " << text;
        EXPECT_EQ(tokenizer->Decode(ids), text);
      }
    }
    EXPECT_GE(controls, 3);
  }
}

TEST(Tokenizer, TurnMarkersAreControlTokensHoweverTheFileTypesThem) {
  for (const char* name : kGemmas) {
    const LoadedTokenizer gemma(TokenizerFixture(name));
    EXPECT_TRUE(gemma->IsControl(gemma.Id("<start_of_turn>"))) << name;
    EXPECT_TRUE(gemma->IsControl(gemma.Id("<end_of_turn>"))) << name;
    EXPECT_EQ(Must(gemma->Encode(Prompt{{"<table></s>\t\t\t", false}})),
              (Ids{2, gemma.Id("<table>"), gemma.Id("</s>"), gemma.Id("\t\t\t")}));
  }
}

TEST(Tokenizer, MergesCannotReachATurnMarker) {
  const ScratchFolder folder;
  folder.Write("tokenizer.json", R"({"pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "never",
      "replacement": "▁"}, "model": {
      "vocab": {"[": 0, "I": 1, "N": 2, "S": 3, "T": 4, "]": 5, "[I": 6, "[IN": 7, "ST": 8, "ST]": 9, "[INST]": 10},
      "merges": ["[ I", "[I N", "S T", "ST ]", "[IN ST]"], "ignore_merges": true}})");
  const LoadedTokenizer tokenizer(folder.path());
  EXPECT_EQ(Must(tokenizer->Encode(Prompt{{"[INST]", true}, {"[INST]", false}})), (Ids{10, 7, 9}));
}

TEST(Tokenizer, WherePiecesMeetIsNoBoundary) {
  for (const char* name : kOfEachKind) {
    const LoadedTokenizer tokenizer(TokenizerFixture(name));
    const std::string marker(tokenizer->TokenText(tokenizer->end_of_turn_ids().back()));
    const std::string text = "the License   <table>\n\n\ncafe\u0301 😊";
    const Ids joined = Must(tokenizer->Encode(Cat(marker, text, marker), {.parse_special = true}));
    for (size_t cut = 0; cut <= text.size(); ++cut) {
      const Prompt prompt = {{marker + text.substr(0, cut), true}, {text.substr(cut), false}, {marker, true}};
      EXPECT_EQ(Must(tokenizer->Encode(prompt)), joined) << name << " " << cut;
    }
  }
}

TEST(Tokenizer, KeepsEveryByteOfInvalidUtf8) {
  constexpr std::string_view kBytes = "a <\n\x80\x90\xBF\xC0\xC3\xE0\xED\xF0\xF4\xFF";
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the cases must repeat.
  for (const char* name : {"gemma_json", "digits"}) {
    const LoadedTokenizer tokenizer(TokenizerFixture(name));
    for (int round = 0; round < 300; ++round) {
      std::string text(round % 12, ' ');
      for (char& byte : text) byte = kBytes[random() % kBytes.size()];
      EXPECT_EQ(BytesOf(*tokenizer, Must(tokenizer->Encode(text, kSpecial))), text);
    }
  }
  const LoadedTokenizer nfc(TokenizerFixture("byte_level"));
  EXPECT_EQ(BytesOf(*nfc, Must(nfc->Encode("e\u0301\xFF\xC3"
                                           "e\u0301\xC3"))),
            "é\xFF\xC3é\xC3");
}

// At this length, a step that took quadratic time would not finish.
TEST(Tokenizer, EncodesLongRunsWithoutABreak) {
  for (const char* name : {"gemma_json", "byte_level"}) {
    const LoadedTokenizer tokenizer(TokenizerFixture(name));
    for (const std::string_view unit : {"ti", "  ", "\u0301\u0323", "\xFF<"}) {
      const std::string text = Repeated(unit, (256 << 10) / unit.size());
      EXPECT_EQ(BytesOf(*tokenizer, Must(tokenizer->Encode(text, kPlain))).size(), text.size());
    }
  }
}

std::vector<std::string> Stream(const LoadedTokenizer& tokenizer, std::string_view bytes) {
  StreamDecoder decoder(*tokenizer);
  std::vector<std::string> chunks;
  for (const char byte : bytes) chunks.push_back(decoder.Push(tokenizer.Id(std::string(1, byte))));
  chunks.push_back(decoder.Flush());
  return chunks;
}

TEST(StreamDecoder, HoldsACharacterBackUntilItIsWhole) {
  for (const char* name : kOfEachKind) {
    const LoadedTokenizer tokenizer(TokenizerFixture(name));
    EXPECT_THAT(Stream(tokenizer, "😊a"), ElementsAre("", "", "", "😊", "a", ""));
    EXPECT_THAT(Stream(tokenizer, "a\xF0\x9F"), ElementsAre("a", "", "", "\uFFFD"));
  }
}

TEST(StreamDecoder, ReplacesBytesThatFormNoCharacter) {
  const LoadedTokenizer tokenizer(TokenizerFixture("gemma_model"));
  EXPECT_THAT(Stream(tokenizer, "\xF0\x9Fz\x80"), ElementsAre("", "", "\uFFFDz", "\uFFFD", ""));
  EXPECT_THAT(Stream(tokenizer, "\xE2\xC3\xA9"), ElementsAre("", "\uFFFD", "é", ""));
  for (const char* bytes : {"\xED\xA0", "\xE0\x80", "\xF0\x80", "\xF4\x90"}) {  // A surrogate, overlong, too high.
    EXPECT_THAT(Stream(tokenizer, bytes), ElementsAre("", "\uFFFD\uFFFD", ""));
  }
  EXPECT_EQ(tokenizer->Decode(Ids{tokenizer.Id("z"), tokenizer.Id("\xF0"), tokenizer.Id("\x9F")}), "z\uFFFD");
}

TEST(StreamDecoder, ShowsNothingForControlUnusedAndPaddedIds) {
  const LoadedTokenizer gemma(TokenizerFixture("gemma_model/vocabulary.gguf"));
  const int32_t unused = gemma->size() - 1;
  EXPECT_EQ(gemma->Decode(Ids{2, gemma.Id("a"), gemma.Id("<end_of_turn>"), unused, gemma->size(), 1 << 30, -1}), "a");
}

TEST(StreamDecoder, DropsTheDummyPrefixOnlyAtTheStart) {
  const LoadedTokenizer openchat(TokenizerFixture("openchat_model"));
  const int32_t the = openchat.Id(" the");
  EXPECT_EQ(openchat->Decode(Ids{1, the, 2, the}), "the the");
  EXPECT_EQ(StreamDecoder(*openchat, StreamDecoder::Position::kContinuation).Push(the), " the");
  const LoadedTokenizer gemma(TokenizerFixture("gemma_model"));
  EXPECT_EQ(gemma->Decode(Ids{2, gemma.Id(" the")}), " the");
}

TEST(TokenizerBuffer, IsRefusedWhenCutShort) {
  const std::string buffer = Must(ReadTokenizerAt(TokenizerFixture("byte_level")));
  for (size_t size = 0; size < buffer.size(); size += 61) {
    EXPECT_THAT(ErrorOf(Tokenizer::Open(AsBytes(buffer).first(size))), HasSubstr("tokenizer is damaged")) << size;
  }
}

TEST(TokenizerBuffer, IsRefusedWhenItNeedsALaterReader) {
  const std::string buffer = Must(ReadTokenizerAt(TokenizerFixture("byte_level")));
  const std::unique_ptr<schema::TokenizerT> stored = schema::UnPackTokenizer(buffer.data());
  stored->reader_version = 1000;
  flatbuffers::FlatBufferBuilder builder;
  schema::FinishTokenizerBuffer(builder, schema::Tokenizer::Pack(builder, stored.get()));
  EXPECT_THAT(ErrorOf(Tokenizer::Open(std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize())))),
              HasSubstr("upgrade gemcut"));
}

TEST(TokenizerBuffer, GivesOnlyIdsOfTheVocabularyWhenDamaged) {
  for (const char* name : {"openchat_model", "byte_level"}) {
    const std::string intact = Must(ReadTokenizerAt(TokenizerFixture(name)));
    for (size_t at = 0; at < intact.size(); at += at < 256 ? 1 : 23) {
      std::string buffer = intact;
      buffer[at] = static_cast<char>(~buffer[at]);
      const absl::StatusOr<Tokenizer> tokenizer = Tokenizer::Open(AsBytes(buffer));
      if (!tokenizer.ok()) continue;
      const Ids ids = Must(tokenizer->Encode("<s>the License<table> 😊<|im_end|>", {.parse_special = true}));
      EXPECT_TRUE(std::ranges::all_of(ids, [&](int32_t id) { return id >= 0 && id < tokenizer->size(); })) << at;
      tokenizer->Decode(ids);
    }
  }
}

// Written by the first release. Never write it again: artifacts that users keep hold the same tables.
TEST(TokenizerBuffer, OfTheFirstVersionStillEncodes) {
  const std::string buffer = Contents(TokenizerFixture("version1.bin"));
  const Tokenizer tokenizer = Must(Tokenizer::Open(AsBytes(buffer)));
  EXPECT_EQ(Must(tokenizer.Encode("a <table> the</s>", {.parse_special = true})), (Ids{1, 263, 4, 271, 2}));
}

// Nor these. The ids are those of the publishers' libraries, as in expected.json of word_piece and openchat_model.
TEST(TokenizerBuffer, OfLaterVersionsStillEncode) {
  const std::string second = Contents(TokenizerFixture("version2.bin"));
  EXPECT_EQ(Must(Must(Tokenizer::Open(AsBytes(second))).EncodeEnclosed("  the Work ", 9)).ids, (Ids{2, 185, 187, 3}));
  const std::string third = Contents(TokenizerFixture("version3.bin"));
  EXPECT_EQ(Must(Must(Tokenizer::Open(AsBytes(third))).Encode("of[INST] the", kSpecial)), (Ids{281, 3, 271}));
}

}  // namespace
}  // namespace gemcut
