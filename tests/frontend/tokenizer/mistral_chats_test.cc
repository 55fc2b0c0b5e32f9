// The built-in templates against the ids of mistral-common, which make_mistral_chats.py records, and the GGUF files
// that need them.
#include "runtime/text/chat/chat_template.h"
#include "tests/frontend/tokenizer/folder.h"
#include "tests/support/writers.h"

namespace gemcut {
namespace {

void ExpectChatsOfMistralsLibrary(bool of_tekken) {
  using nlohmann::ordered_json;
  const ordered_json recorded = ordered_json::parse(Contents(TokenizerFixture("mistral_chats.json")));
  const ordered_json tekkens = ordered_json::parse(Contents(TokenizerFixture("tekken/versions.json")));
  for (const ordered_json& version : recorded["versions"]) {
    if (version.contains("tekken") != of_tekken) continue;
    const Folder folder("tekken");
    const std::string name = version.value("name", "");
    if (of_tekken) {
      folder.Patch(tekkens[version["tekken"].get<size_t>()]["patch"].dump(), "tekken.json");
    } else {
      folder.Write("tokenizer.model", Contents(SharedData("tokenizers/sentencepiece") / (name + ".model")));
    }
    const LoadedTokenizer tokenizer = folder.Load();
    ChatOptions options = {.special_tokens = tokenizer->template_variables()};
    const ChatTemplate chat = Must(ChatTemplate::Choose(tokenizer->chat_templates(), name, false, options));
    for (size_t i = 0; i < version["ids"].size(); ++i) {
      const ordered_json& variables = recorded["chats"][i];
      options.continue_final_message = variables["messages"].back().contains("prefix");
      const Ids ids = Must(tokenizer->Encode(Must(chat.RenderJson(variables, options))));
      EXPECT_EQ(ids, version["ids"][i].get<Ids>())
          << name << tokenizer->chat_template() << ": " << tokenizer->Decode(ids);
    }
  }
}

TEST(BuiltInTemplates, GiveMistralsIdsWithTekken) { ExpectChatsOfMistralsLibrary(/*of_tekken=*/true); }

TEST(BuiltInTemplates, GiveMistralsIdsWithSentencePiece) {
  SKIP_WITHOUT_SHARED_DATA();
  ExpectChatsOfMistralsLibrary(/*of_tekken=*/false);
}

TEST(BuiltInTemplates, AreChosenByTheSuffixOfASentencePieceFile) {
  const std::map<std::string, std::string> by_suffix = {
      {"v1", "mistral-v1"}, {"v2", ""}, {"v3", "mistral-v3"}, {"v7", "mistral-v7"}, {"v7m1", "mistral-v7"}};
  for (const auto& [suffix, name] : by_suffix) {
    const ScratchFolder folder;
    folder.Write("tokenizer.model." + suffix, Contents(TokenizerFixture("openchat_model/tokenizer.model")));
    EXPECT_EQ(LoadedTokenizer(folder.path())->chat_template(), name);
  }
}

// A GGUF file of these tokens, and of keys that are all strings.
LoadedTokenizer GgufOf(const std::vector<std::string>& tokens, const std::map<std::string, std::string>& keys) {
  std::string file = "GGUF" + Raw(3) + Raw<uint64_t>(0) + Raw<uint64_t>(keys.size() + 2), spellings;
  for (const auto& [key, value] : keys) file += Sized(key) + String(value);
  for (const std::string& token : tokens) spellings += Sized(token);
  file += Sized("tokenizer.ggml.tokens") + Array(8, tokens.size(), spellings);
  file += Sized("tokenizer.ggml.merges") + Array(8, 0, "");
  return LoadedTokenizer(ScratchFolder().Write("made.gguf", file));
}

TEST(GgufTokenizer, OfTekkenWithNoTemplateGetsItsVersionsUnlessItIsABaseModel) {
  const auto chosen = [](const std::vector<std::string>& tokens, const std::string& name = "Mistral Small 3.1") {
    const LoadedTokenizer tokenizer =
        GgufOf(tokens, {{"general.name", name}, {"tokenizer.ggml.model", "gpt2"}, {"tokenizer.ggml.pre", "tekken"}});
    return std::string(tokenizer->chat_template());
  };
  EXPECT_EQ(chosen({"[INST]"}), "mistral-v3-tekken");
  EXPECT_EQ(chosen({"[INST]", "[SYSTEM_PROMPT]"}), "mistral-v7-tekken");
  EXPECT_EQ(chosen({"[INST]", "[SYSTEM_PROMPT]", "[ARGS]", "[CALL_ID]"}), "mistral-v11-tekken");
  EXPECT_EQ(chosen({"[INST]", "[SYSTEM_PROMPT]", "[ARGS]", "[CALL_ID]", "[THINK]"}), "mistral-v13-tekken");
  EXPECT_EQ(chosen({"[INST]", "[SYSTEM_PROMPT]", "[MODEL_SETTINGS]"}), "");
  EXPECT_EQ(chosen({"[INST]", "[SYSTEM_PROMPT]"}, "Mistral Small 24B Base 2501"), "");
  EXPECT_EQ(chosen({"a"}), "");
}

TEST(GgufTokenizer, OfGemmaHasNoPrefixThoughItDoesNotSaySo) {
  const auto ids = [](const std::string& architecture, const std::string& bos) {
    const LoadedTokenizer tokenizer =
        GgufOf({"▁", "<eos>", bos, "a"}, {{"general.architecture", architecture}, {"tokenizer.ggml.model", "llama"}});
    return Must(tokenizer->Encode("a<eos>a", kSpecial));
  };
  EXPECT_EQ(ids("llama", "<s>"), (Ids{0, 3, 1, 0, 3}));
  for (const char* architecture : {"gemma", "gemma3"}) EXPECT_EQ(ids(architecture, "<s>"), (Ids{3, 1, 3}));
  EXPECT_EQ(ids("llama", "<bos>"), (Ids{3, 1, 3}));
}

TEST(GgufTokenizer, AddsNoSpaceWhereATemplateWroteOne) {
  const LoadedTokenizer tokenizer = GgufOf({"▁", "[INST]", "a"}, {{"tokenizer.ggml.model", "llama"}});
  EXPECT_EQ(Must(tokenizer->Encode(" a[INST] a[INST]a[INST]  a", kSpecial)),
            (Ids{0, 0, 2, 1, 0, 2, 1, 0, 2, 1, 0, 0, 2}));
}

}  // namespace
}  // namespace gemcut
