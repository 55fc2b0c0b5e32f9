// Against the ids of the tokenizers library, which make_added_tokens.py records.
#include "tests/frontend/tokenizer/folder.h"

namespace gemcut {
namespace {

nlohmann::json RecordedIds() { return nlohmann::json::parse(Contents(TokenizerFixture("added_tokens.json"))); }

TEST(AddedTokens, TreatTheSpacesAroundThemAsTheLibraryDoesUnderEveryOption) {
  const nlohmann::json recorded = RecordedIds();
  const std::vector<std::string> texts = recorded["texts"];
  std::map<std::string, nlohmann::json> fixtures;
  for (const nlohmann::json& one : recorded["cases"]) {
    const std::string name = one["fixture"];
    if (!fixtures.contains(name))
      fixtures[name] = nlohmann::json::parse(Contents(TokenizerFixture(name) / "tokenizer.json"));
    nlohmann::json token = {{"id", one["id"]}, {"content", "<note>"}}, described = fixtures[name];
    for (const std::string option : one["options"]) token[option] = true;
    described["added_tokens"].push_back(token);
    const ScratchFolder folder;
    folder.Write("tokenizer.json", described.dump());
    const LoadedTokenizer tokenizer(folder.path());
    for (size_t i = 0; i < texts.size(); ++i) {
      // The library misses such a token where no space precedes it. A template's control token must not be missed.
      const bool needs_space = name == "prepend" && token.contains("special") && token.contains("normalized");
      if (needs_space && (texts[i] == "b<note>" || texts[i] == "b \n<note>\n")) continue;
      EXPECT_EQ(Must(tokenizer->Encode(texts[i], kSpecial)), one["ids"][i].get<Ids>()) << name << token << texts[i];
    }
  }
}

TEST(LongWords, HaveTheIdsOfTheLibraryAndSoHaveTheirStarts) {
  const nlohmann::json recorded = RecordedIds();
  for (const nlohmann::json& word : recorded["long_words"]) {
    const LoadedTokenizer tokenizer(TokenizerFixture(word["fixture"].get<std::string>()));
    std::string text;
    for (int i = 0; i < word["times"]; ++i) text += word["unit"].get<std::string>();
    const Ids ids = Must(tokenizer->Encode(text, kPlain));
    int64_t checksum = 0;
    for (int64_t i = 0; i < std::ssize(ids); ++i) checksum += (i + 1) * ids[i];
    EXPECT_EQ(ids.size(), word["count"]) << word;
    EXPECT_EQ(checksum, word["checksum"]) << word;
    EXPECT_EQ(Must(tokenizer->Encode(text, {.add_bos = false, .max_tokens = 999})),
              Ids(ids.begin(), ids.begin() + 999));
  }
}

TEST(LongTexts, AreCountedOnlySoFarPastTheirLimit) {
  const LoadedTokenizer tokenizer(TokenizerFixture("word_piece"));
  const EnclosedText near = Must(tokenizer->EncodeEnclosed(std::string(100, '.'), 8));
  const EnclosedText far = Must(tokenizer->EncodeEnclosed(std::string(1 << 20, '.'), 8));
  EXPECT_EQ(std::pair(near.dropped, near.may_drop_more), std::pair(size_t{94}, false));
  EXPECT_EQ(std::pair(far.dropped, far.may_drop_more), std::pair(kCountedExcess + 1, true));
  EXPECT_EQ(far.ids, near.ids);
  // A word that no pieces spell is one token, however long.
  EXPECT_EQ(Must(tokenizer->EncodeEnclosed(std::string(100'000, 'a') + ".", 8)).ids.size(), 4);
}

}  // namespace
}  // namespace gemcut
