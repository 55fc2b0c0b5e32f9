// Real vocabularies against the ids that their publishers' libraries give.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "frontend/tokenizer/patterns.h"
#include "tests/frontend/tokenizer/load.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

fs::path Data(const fs::path& name) { return SharedData("tokenizers") / name; }

void Gunzip(const fs::path& from, const fs::path& to) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, 0, from.c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, 1, to.c_str(), O_WRONLY | O_CREAT, 0600);
  std::string program = "gzip", flag = "-d";
  const std::array<char*, 3> arguments = {program.data(), flag.data(), nullptr};
  pid_t child = 0;
  int status = -1;
  if (posix_spawnp(&child, "gzip", &files, nullptr, arguments.data(), &arguments.back()) == 0) {
    waitpid(child, &status, 0);
  }
  posix_spawn_file_actions_destroy(&files);
  ASSERT_EQ(status, 0) << "gzip cannot unpack " << from;
}

// Gives a vocabulary the name that it has in a checkpoint, and returns that checkpoint's path.
fs::path Stage(const ScratchFolder& folder, const fs::path& name) {
  if (name.extension() == ".gguf") return Data(name);
  if (name.extension() == ".gz") {
    Gunzip(Data(name), folder.path() / "tokenizer.json");
  } else {
    fs::create_symlink(Data(name), folder.path() / Cat("tokenizer", name.extension()));
  }
  return folder.path();
}

Ids ParseIds(const std::string& text) {
  Ids ids;
  for (const absl::string_view id : absl::StrSplit(text, absl::ByAnyChar(", \r\n"), absl::SkipEmpty())) {
    ids.push_back(std::stoi(std::string(id)));
  }
  return ids;
}

void ExpectLlamaCppCases(const Tokenizer& tokenizer, std::string_view name, bool restores_text = true) {
  const std::string stem = Cat("gguf/ggml-vocab-", name, ".gguf");
  std::vector<std::string> texts = absl::StrSplit(Contents(Data(stem + ".inp")), "\n__ggml_vocab_test__\n");
  if (texts.back().empty()) texts.pop_back();
  const std::vector<std::string> lines = absl::StrSplit(Contents(Data(stem + ".out")), '\n');
  ASSERT_EQ(texts.size(), 46);
  for (size_t i = 0; i < texts.size(); ++i) {
    EXPECT_EQ(Must(tokenizer.Encode(texts[i], kPlain)), ParseIds(lines.at(i))) << texts[i];
    if (restores_text) EXPECT_EQ(tokenizer.Decode(ParseIds(lines.at(i))), texts[i]);
  }
}

void ExpectKitokenCases(const Tokenizer& tokenizer, std::string_view library, std::string_view name) {
  const auto encode = [&](std::string_view text) {
    Ids ids = Must(tokenizer.Encode(text, library == "tokenizers" ? kSpecial : kPlain));
    if (name == "gte") ids.resize(512);  // Its file asks for padding and truncation.
    return ids;
  };
  const auto expected = [&](std::string_view input) {
    return Contents(Data(Cat("expected/", library, "/", input, "_tokens_", name, ".txt")));
  };
  EXPECT_EQ(encode(Contents(Data("expected/utf8_input.txt"))), ParseIds(expected("utf8")));

  const std::vector<std::string> texts =
      absl::StrSplit(Contents(Data("expected/small_input.txt")), '\n', absl::SkipEmpty());
  const std::vector<std::string> lines = absl::StrSplit(expected("small"), '\n', absl::SkipEmpty());
  ASSERT_EQ(texts.size(), lines.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::string text = absl::StrReplaceAll(texts[i], {{"\\n", "\n"}, {"\\s", " "}, {"\\x", ""}});
    EXPECT_EQ(encode(text), ParseIds(lines[i])) << text;
  }
}

// The text is a chat as pieces, and so shows the prefix that the tokenizer puts after each control token.
void ExpectMistralChat(const Tokenizer& tokenizer, const fs::path& folder, std::string_view version) {
  const std::string pieces = Contents(folder / Cat("text_", version, ".txt"));
  const std::vector<std::string> json =
      absl::StrSplit(Contents(folder / Cat("tokens_", version, ".json")), absl::ByAnyChar("[]"));
  std::vector<std::pair<std::string, std::string>> replacements = {{"▁", " "}, {"<0x0A>", "\n"}};
  for (int32_t id = 0; tokenizer.IsControl(id); ++id) {
    replacements.emplace_back(Cat(tokenizer.TokenText(id), "▁"), tokenizer.TokenText(id));
  }
  EXPECT_EQ(Must(tokenizer.Encode(absl::StrReplaceAll(pieces, replacements), {.parse_special = true})),
            ParseIds(json.at(1)))
      << folder;
}

class PublishedIds : public ::testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_SHARED_DATA(); }
  LoadedTokenizer Load(const fs::path& name) { return LoadedTokenizer(Stage(ScratchFolder(), name)); }
};

TEST_F(PublishedIds, LlamaFromGguf) { ExpectLlamaCppCases(*Load("gguf/ggml-vocab-llama-spm.gguf"), "llama-spm"); }

TEST_F(PublishedIds, Gpt2FromGguf) {
  const LoadedTokenizer tokenizer = Load("gguf/ggml-vocab-gpt-2.gguf");
  ExpectLlamaCppCases(*tokenizer, "gpt-2");
  ExpectKitokenCases(*tokenizer, "tokenizers", "gpt2");
  EXPECT_EQ(tokenizer->end_of_turn_ids(), Ids{50256});
}

TEST_F(PublishedIds, Qwen2FromJsonWithNoBos) {
  const LoadedTokenizer tokenizer = Load("json/qwen2.json.gz");
  ExpectLlamaCppCases(*tokenizer, "qwen2");
  EXPECT_EQ(Must(tokenizer->Encode("")), Ids{});
  EXPECT_EQ(tokenizer->end_of_turn_ids(), (Ids{151643, 151645}));
}

TEST_F(PublishedIds, NemoFromJson) { ExpectKitokenCases(*Load("json/nemo.json.gz"), "tokenizers", "mistral2410"); }

TEST_F(PublishedIds, NemoFromJsonWithLlama3sPattern) {
  const ScratchFolder folder;
  std::string json = Contents(Stage(folder, "json/nemo.json.gz") / "tokenizer.json");
  const auto in_json = [](std::string_view pattern) {
    return absl::StrReplaceAll(std::string(pattern), {{"\\", "\\\\"}});
  };
  ASSERT_EQ(absl::StrReplaceAll({{in_json(patterns::kTekken), in_json(patterns::kLlama3)}}, &json), 1);
  folder.Write("tokenizer.json", json);
  ExpectKitokenCases(*LoadedTokenizer(folder.path()), "tokenizers", "mistral2410");
}

TEST_F(PublishedIds, MistralFromJson) {
  ExpectKitokenCases(*Load("json/mistral01.json"), "tokenizers", "mistral01");
  ExpectKitokenCases(*Load("json/mistral03.json"), "tokenizers", "mistral03");
}

TEST_F(PublishedIds, MistralFromModel) {
  const LoadedTokenizer v1 = Load("sentencepiece/mistral-v1.model");
  ExpectKitokenCases(*v1, "sentencepiece", "mistral01");
  ExpectMistralChat(*v1, Data("mistral-chats/no_tools"), "v1");
  ExpectKitokenCases(*Load("sentencepiece/mistral-v2.model"), "sentencepiece", "mistral03");
}

TEST_F(PublishedIds, MistralChatsFromModel) {
  const LoadedTokenizer v3 = Load("sentencepiece/mistral-v3.model");
  for (const fs::path& chat : fs::directory_iterator(Data("mistral-chats"))) ExpectMistralChat(*v3, chat, "v3");
  const LoadedTokenizer v7 = Load("sentencepiece/mistral-v7.model");
  EXPECT_EQ(Must(v7->Encode("[TOOL_CALLS][SYSTEM_PROMPT][/SYSTEM_PROMPT]", kSpecial)), (Ids{5, 16, 17}));
}

TEST_F(PublishedIds, WordPieceFromGgufAndJson) {
  for (const char* name : {"gguf/ggml-vocab-bert-bge.gguf", "json/gte.json"}) {
    const LoadedTokenizer tokenizer = Load(name);
    ExpectLlamaCppCases(*tokenizer, "bert-bge", /*restores_text=*/false);
    ExpectKitokenCases(*tokenizer, "tokenizers", "gte");
    EXPECT_EQ(Must(tokenizer->EncodeEnclosed("Hello", 512)).ids, (Ids{101, 7592, 102})) << name;
  }
}

}  // namespace
}  // namespace gemcut
