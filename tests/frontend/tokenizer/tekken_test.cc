#include "runtime/text/chat/chat_template.h"
#include "tests/frontend/tokenizer/folder.h"

namespace gemcut {
namespace {

using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;

Json Versions() { return Json::parse(Contents(TokenizerFixture("tekken/versions.json"))); }

absl::StatusOr<Ids> EncodeChat(const Tokenizer& tokenizer, const Json& messages) {
  const auto variables = nlohmann::ordered_json::parse(Json({{"messages", messages}}).dump());
  ASSIGN_OR_RETURN(const Prompt prompt, Must(ChatTemplate::Parse(tokenizer.chat_template()))
                                            .RenderJson(variables, {.special_tokens = tokenizer.template_variables()}));
  return tokenizer.Encode(prompt);
}

TEST(Tekken, HasTheSpecialTokensAndChatsOfMistralsLibraryAtEachVersion) {
  for (const Json& version : Versions()) {
    SCOPED_TRACE(version["patch"]["config"].dump());
    const Folder folder("tekken");
    folder.Patch(version["patch"].dump(), "tekken.json");
    const LoadedTokenizer tokenizer = folder.Load();
    for (int32_t id = 0; id < std::ssize(version["specials"]); ++id) {
      EXPECT_EQ(Must(tokenizer->Encode(version["specials"][id].get<std::string>(), kSpecial)), Ids{id});
    }
    for (const Json& chat : version["chats"]) {
      EXPECT_EQ(Must(EncodeChat(*tokenizer, chat["messages"])), chat["ids"].get<Ids>()) << chat["messages"];
    }
    EXPECT_EQ(Must(tokenizer->Encode("")), Ids{1});
    EXPECT_EQ(tokenizer->end_of_turn_ids(), Ids{2});
  }
}

TEST(Tekken, ItsBuiltInTemplateGivesWayToTheFolders) {
  const Folder folder("tekken");
  folder.Write("chat_template.json", R"({"chat_template": "own"})");
  EXPECT_EQ(folder.Load()->chat_template(), "own");
}

TEST(Tekken, ALaterVersionEncodesButHasNoBuiltInTemplate) {
  const Folder folder("tekken");
  folder.Patch(Versions().back()["patch"].dump(), "tekken.json");
  folder.Patch(R"({"config": {"version": "v15"}})", "tekken.json");
  EXPECT_EQ(folder.Load()->chat_template(), "");
}

TEST(Tekken, GivesWayToATokenizerJson) {
  const Folder folder("byte_level");
  folder.Write("tekken.json", Contents(TokenizerFixture("tekken/tekken.json")));
  EXPECT_EQ(Must(ReadTokenizerAt(folder.path())), Must(ReadTokenizerAt(TokenizerFixture("byte_level"))));
}

TEST(Tekken, NamesWhatIsWrongWithTheFile) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"config": null})", "lacks a usable default_vocab_size"},
      {R"({"config": {"default_num_special_tokens": 9999}})", "lacks a usable"},
      {R"({"config": {"default_vocab_size": 4000000000}})", "2097152"},
      {R"({"config": {"default_vocab_size": 9999}})", "fewer than the 9959 tokens"},
      {R"({"config": {"default_num_special_tokens": 19}})", "more than the 19 special tokens"},
      {R"({"config": {"pattern": "(a+)+b"}})", R"(the pattern "(a+)+b")"},
      {R"({"config": {"version": "v11"}})", "lacks special_tokens"},
      {R"({"special_tokens": [{"rank": 1, "token_str": "<s>"}]})", "special token 0 lacks"},
      {R"({"config": {"default_vocab_size": 41}, "vocab": [{"rank": 0, "token_bytes": "?"}]})", "token 0 lacks"},
      {R"({"config": {"default_vocab_size": 41}, "vocab": [7]})", "token 0 lacks"},
  };
  for (const auto& [patch, cause] : cases) {
    const Folder folder("tekken");
    folder.Patch(patch, "tekken.json");
    EXPECT_THAT(folder.Error(), AllOf(HasSubstr(cause), HasSubstr("tekken.json"), HasSubstr("; ")));
  }
}

}  // namespace
}  // namespace gemcut
