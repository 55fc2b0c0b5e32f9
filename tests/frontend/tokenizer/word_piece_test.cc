#include "absl/strings/str_replace.h"
#include "tests/frontend/tokenizer/folder.h"

namespace gemcut {
namespace {

using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;

const Json& Expected() {
  static const Json kExpected = Json::parse(Contents(TokenizerFixture("word_piece/expected.json")));
  return kExpected;
}

const Json& UsualCase(bool lowercase) { return Expected()["cases"][lowercase ? 0 : 3]; }

void ExpectIds(const LoadedTokenizer& tokenizer, const Json& expected) {
  for (size_t i = 0; i < Expected()["texts"].size(); ++i) {
    const std::string text = Expected()["texts"][i];
    EXPECT_EQ(Must(tokenizer->EncodeEnclosed(text, 512, {.parse_special = true})).ids, expected["ids"][i].get<Ids>())
        << expected["options"] << ": " << text;
  }
}

TEST(WordPiece, GivesTheLibrarysIdsUnderEveryOptionOfTheNormalizer) {
  for (const Json& expected : Expected()["cases"]) {
    const Folder folder("word_piece");
    folder.Patch(Cat(R"({"normalizer": )", expected["options"].dump(), "}"));
    ExpectIds(folder.Load(), expected);
  }
}

TEST(WordPiece, TakesTheConfigsOptionsForEitherFile) {
  for (const char* other_file : {"tokenizer.json", "vocab.txt"}) {
    const Folder folder("word_piece");
    folder.Remove(other_file);
    ExpectIds(folder.Load(), UsualCase(/*lowercase=*/true));
    for (const Json& expected : Expected()["cases"]) {
      const Json& options = expected["options"];
      if (options["clean_text"] == false) continue;
      const Json config = {{"do_lower_case", options["lowercase"]},
                           {"strip_accents", options["strip_accents"]},
                           {"tokenize_chinese_chars", options["handle_chinese_chars"]}};
      folder.Write("tokenizer_config.json", config.dump());
      ExpectIds(folder.Load(), expected);
    }
  }
}

TEST(WordPiece, ReadsAVocabTxtSavedOnWindows) {
  const Folder folder("word_piece");
  folder.Remove("tokenizer.json");
  folder.Write("vocab.txt",
               "\xEF\xBB\xBF" + absl::StrReplaceAll(Contents(folder.path() / "vocab.txt"), {{"\n", "\r\n"}}));
  ExpectIds(folder.Load(), UsualCase(/*lowercase=*/true));
  EXPECT_EQ(folder.Load()->TokenText(0), "[PAD]");
}

TEST(WordPiece, IsCasedIfAGgufFileHasCapitalsAndSaysNothingElse) {
  ExpectIds(LoadedTokenizer(TokenizerFixture("word_piece/uncased.gguf")), UsualCase(/*lowercase=*/true));
  ExpectIds(LoadedTokenizer(TokenizerFixture("word_piece/cased.gguf")), UsualCase(/*lowercase=*/false));
}

TEST(WordPiece, ReadsTheOlderPostProcessor) {
  const Folder folder("word_piece");
  folder.Patch(R"({"post_processor": {"type": "BertProcessing", "cls": ["[MASK]", 4], "sep": ["[PAD]", 0]}})");
  EXPECT_EQ(Must(folder.Load()->EncodeEnclosed("", 8)).ids, (Ids{4, 0}));
}

TEST(WordPiece, NormalizesAnAddedTokenAsItDoesTheText) {
  const Folder folder("word_piece");
  folder.Patch(
      Cat(R"({"added_tokens": [{"content": "CAFÉ-au", "normalized": true, "id": )", folder.Load()->size(), "}]}"));
  EXPECT_EQ(Must(folder.Load()->EncodeEnclosed("the Café-Aux", 16)).ids, Expected()["with_added_token"].get<Ids>());
}

TEST(WordPiece, DecodesToWordsAndKeepsSpecialTokensFromText) {
  const LoadedTokenizer tokenizer(TokenizerFixture("word_piece"));
  EXPECT_EQ(tokenizer->Decode(Must(tokenizer->EncodeEnclosed("Un\xFF"
                                                             "affable[SEP]",
                                                             16))
                                  .ids),
            "unaffable [ sep ]");
}

TEST(WordPiece, NamesWhatItCannotRead) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"model": {"vocab": []}})", "lacks model.vocab"},
      {R"({"model": {"continuing_subword_prefix": "@@"}})", R"(the prefix "@@")"},
      {R"({"model": {"max_input_chars_per_word": 1000000}})", "characters in a word"},
      {R"({"normalizer": {"type": "NFKC"}})", R"(the normalizer "NFKC")"},
      {R"({"pre_tokenizer": {"type": "Whitespace"}})", "BertPreTokenizer"},
  };
  for (const auto& [patch, cause] : cases) {
    const Folder folder("word_piece");
    folder.Patch(patch);
    EXPECT_THAT(folder.Error(), AllOf(HasSubstr(cause), HasSubstr("tokenizer.json"), HasSubstr("; ")));
  }
  const ScratchFolder folder;
  for (const char* contents : {"", "<!DOCTYPE html>", "version https://git-lfs.github.com/spec/v1\n", "caf\xE9\n"}) {
    folder.Write("vocab.txt", contents);
    EXPECT_THAT(ErrorOf(ReadTokenizerAt(folder.path())), HasSubstr("vocab.txt")) << contents;
  }
}

TEST(EnclosedText, LosesItsEndButKeepsTheClosingToken) {
  const LoadedTokenizer bert(TokenizerFixture("word_piece"));
  const int32_t a = bert.Id(" a"), b = bert.Id(" b");
  EXPECT_EQ(Must(bert->EncodeEnclosed("a b", 4)).ids, (Ids{2, a, b, 3}));
  EXPECT_EQ(Must(bert->EncodeEnclosed("a b", 4)).dropped, 0);
  EXPECT_EQ(Must(bert->EncodeEnclosed("a b c", 3)).ids, (Ids{2, a, 3}));
  EXPECT_EQ(Must(bert->EncodeEnclosed("a b c", 3)).dropped, 2);
  EXPECT_THAT(ErrorOf(bert->EncodeEnclosed("a", 2)), HasSubstr("at least 3"));
}

TEST(EnclosedText, EndsWithEosOnlyIfTheFilesSaySo) {
  for (const char* name : {"gemma_json", "gemma_model"}) {
    const Folder folder(name);
    const int32_t table = folder.Load().Id("<table>");
    EXPECT_EQ(Must(folder.Load()->EncodeEnclosed("<table><table>", 2)).ids, (Ids{2, table}));
    folder.Write("tokenizer_config.json", R"({"add_eos_token": true})");
    EXPECT_EQ(Must(folder.Load()->EncodeEnclosed("<table>", 8)).ids, (Ids{2, table, 1}));
    EXPECT_EQ(Must(folder.Load()->Encode("<table>")), (Ids{2, table}));
  }
  const Folder folder("gemma_json");
  folder.Patch(R"({"post_processor": {"single": [{"SpecialToken": {"id": "<bos>"}}, {"Sequence": {"id": "A"}},
                                                 {"SpecialToken": {"id": "<eos>"}}]}})");
  EXPECT_EQ(Must(folder.Load()->EncodeEnclosed("", 8)).ids, (Ids{2, 1}));
}

}  // namespace
}  // namespace gemcut
