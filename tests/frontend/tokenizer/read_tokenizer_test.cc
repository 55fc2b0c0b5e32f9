#include "absl/strings/str_replace.h"
#include "tests/frontend/tokenizer/folder.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

std::vector<std::pair<std::string, Ids>> ExpectedIds(const fs::path& folder) {
  return Json::parse(Contents(folder / "expected.json"));
}

TEST(ReadTokenizer, GivesTheIdsOfThePublishersLibraryInEveryFormat) {
  for (const char* name :
       {"gemma_model", "gemma_model/vocabulary.gguf", "gemma_json", "openchat_model", "openchat_model/vocabulary.gguf",
        "prepend", "metaspace_first", "metaspace_always", "digits", "byte_level", "tekken", "gemma4",
        "gemma4/vocabulary.gguf", "pre_tekken/vocabulary.gguf", "pre_llama-bpe/vocabulary.gguf",
        "pre_qwen2/vocabulary.gguf", "pre_smollm/vocabulary.gguf"}) {
    const fs::path path = TokenizerFixture(name);
    const LoadedTokenizer tokenizer(path);
    for (const auto& [text, ids] : ExpectedIds(path.has_extension() ? path.parent_path() : path)) {
      EXPECT_EQ(Must(tokenizer->Encode(text, kSpecial)), ids) << name << ": " << text;
    }
  }
}

// Ollama's converter writes the model as "llama", and "gemma4" as the pre-tokenizer.
TEST(ReadTokenizer, Gemma4FromOllamaStillMerges) {
  const auto sized = [](std::string_view text) {
    return Cat(std::string(1, static_cast<char>(text.size())), std::string(7, '\0'), text);
  };
  const auto entry = [&](std::string_view key, std::string_view value) {
    return Cat(sized(key), std::string("\x08\0\0\0", 4), sized(value));
  };
  std::string bytes = Contents(TokenizerFixture("gemma4/vocabulary.gguf"));
  const std::string stated = entry("tokenizer.ggml.model", "gemma4");
  bytes.replace(bytes.find(stated), stated.size(),
                entry("tokenizer.ggml.model", "llama") + entry("tokenizer.ggml.pre", "gemma4"));
  ++bytes[16];  // The count of keys.
  const ScratchFolder folder;
  const LoadedTokenizer tokenizer(folder.Write("blob.gguf", bytes));
  for (const auto& [text, ids] : ExpectedIds(TokenizerFixture("gemma4"))) {
    EXPECT_EQ(Must(tokenizer->Encode(text, kSpecial)), ids) << text;
  }
}

TEST(ReadTokenizer, GivesTheSameBytesWhereverTheFilesLie) {
  for (const char* name : {"gemma_model", "gemma_json", "byte_level"}) {
    EXPECT_EQ(Must(ReadTokenizerAt(TokenizerFixture(name))), Must(ReadTokenizerAt(Folder(name).path())));
  }
}

TEST(ReadTokenizer, GivesNothingForACheckpointWithoutOne) {
  EXPECT_EQ(Must(ReadTokenizerAt(ScratchFolder().path())), "");
}

TEST(ReadTokenizer, FindsTheEndOfATurnThatNoFileNames) {
  for (const char* name : {"gemma_model", "gemma_model/vocabulary.gguf", "gemma_json"}) {
    const LoadedTokenizer gemma(TokenizerFixture(name));  // Its </s> is HTML.
    EXPECT_THAT(gemma->end_of_turn_ids(), ElementsAre(gemma.Id("<eos>"), gemma.Id("<end_of_turn>"))) << name;
  }
  for (const char* name : {"openchat_model", "openchat_model/vocabulary.gguf", "prepend"}) {
    const LoadedTokenizer openchat(TokenizerFixture(name));
    EXPECT_EQ(openchat->eos_id(), 2);
    EXPECT_THAT(openchat->end_of_turn_ids(), ElementsAre(2, openchat.Id("<|end_of_turn|>"))) << name;
  }
}

TEST(ReadTokenizer, TakesSpecialTokensFromTheConfig) {
  const Folder folder("gemma_model");
  folder.Write("tokenizer_config.json",
               "\xEF\xBB\xBF{\r\n"
               R"("eos_token": {"content": "DONE"}, "pad_token": "the",
      "sep_token": null, "add_bos_token": false, "extra_special_tokens": {"image_token": "<table>"},
      "added_tokens_decoder": {"514": {"content": "DONE", "special": false}, "0": {"content": "<renamed>"}}})");
  folder.Write("special_tokens_map.json", R"({"eos_token": "<eos>", "mask_token": "<renamed>"})");
  const LoadedTokenizer tokenizer = folder.Load();
  EXPECT_THAT(tokenizer->template_variables(),
              ElementsAre(Pair("bos_token", "<bos>"), Pair("eos_token", "DONE"), Pair("image_token", "<table>"),
                          Pair("mask_token", "<renamed>"), Pair("pad_token", "the"), Pair("unk_token", "<unk>")));
  EXPECT_THAT(tokenizer->end_of_turn_ids(), Contains(514));
  EXPECT_EQ(Must(tokenizer->Encode("<renamed>DONE", {.parse_special = true})), (Ids{0, 514}));
  EXPECT_EQ(tokenizer->Decode(Ids{512, 513, 514, tokenizer.Id("<table>")}), "");
  EXPECT_EQ(tokenizer->Decode(Must(tokenizer->Encode("the"))), "the");
}

TEST(ReadTokenizer, LetsTheMapOverrideAnOldConfig) {
  const Folder folder("openchat_model");
  folder.Write("tokenizer_config.json", R"({"eos_token": "</s>"})");
  folder.Write("special_tokens_map.json", R"({"eos_token": "<|end_of_turn|>"})");
  EXPECT_EQ(folder.Load()->eos_id(), 512);
}

TEST(ReadTokenizer, FollowsTheConfigsPrefixRuleForAModel) {
  const Folder folder("openchat_model");
  const auto pieces = [&](std::string_view config) {
    folder.Write("tokenizer_config.json", config);
    const LoadedTokenizer tokenizer = folder.Load();
    std::string text;
    for (const int32_t id : Must(tokenizer->Encode("of[INST]the", kSpecial))) text += tokenizer->TokenText(id);
    return text;
  };
  EXPECT_EQ(pieces(R"({"legacy": true})"), " of[INST] the");
  EXPECT_EQ(pieces(R"({"legacy": false})"), " of[INST]the");
  EXPECT_EQ(pieces(R"({"add_prefix_space": false})"), "of[INST]the");
}

TEST(ReadTokenizer, AddsBosForGemma4WhateverItsFilesSay) {
  const Folder folder("gemma_json");
  folder.Patch(R"({"post_processor": null})");
  EXPECT_FALSE(folder.Load()->adds_bos());
  folder.Write("added_tokens.json", R"({"<|turn>": 512, "<turn|>": 513})");
  EXPECT_EQ(Must(folder.Load()->Encode("")), Ids{2});
  EXPECT_THAT(folder.Load()->end_of_turn_ids(), Contains(513));
}

TEST(ReadTokenizer, SettlesGemma4sTokensInEitherFormat) {
  for (const char* name : {"gemma4", "gemma4/vocabulary.gguf"}) {
    const LoadedTokenizer gemma(TokenizerFixture(name));
    EXPECT_THAT(gemma->end_of_turn_ids(), ElementsAre(1, 50, 106)) << name;
    EXPECT_EQ(Must(gemma->Encode("</s>")), (Ids{2, gemma.Id("</s>")}));
    EXPECT_EQ(gemma->Decode(Ids{1, 100, gemma.Id("</s>"), 101}), "</s>");
    EXPECT_EQ(gemma->Decode(Must(gemma->Encode("<eos><|channel>"))), "<eos><|channel>");
  }
}

TEST(ReadTokenizer, TakesTheChatTemplateFromTheNewestKindOfFile) {
  const Folder folder("byte_level");
  EXPECT_EQ(folder.Load()->chat_template(), "");
  folder.Write("chat_template.json", R"({"chat_template": "processor"})");
  EXPECT_EQ(folder.Load()->chat_template(), "processor");
  folder.Write("tokenizer_config.json", R"({"chat_template": [{"name": "rag", "template": "sources"},
                                                              {"name": "default", "template": "listed"}]})");
  EXPECT_EQ(folder.Load()->chat_template(), "listed");
  EXPECT_EQ(folder.Load()->chat_template("rag"), "sources");
  folder.Write("chat_template.jinja", "\xEF\xBB\xBFone\r\ntwo");
  folder.Write("additional_chat_templates/tool_use.jinja", "tools");
  EXPECT_EQ(folder.Load()->chat_template(), "one\ntwo");
  EXPECT_EQ(folder.Load()->chat_template("rag"), "");
  EXPECT_EQ(folder.Load()->chat_template("tool_use"), "tools");

  const LoadedTokenizer gguf(TokenizerFixture("gemma_model/vocabulary.gguf"));
  EXPECT_EQ(gguf->chat_template(), "plain");
  EXPECT_EQ(gguf->chat_template("tool_use"), "tools");
}

TEST(ReadTokenizer, KeepsTheTemplatesOwnMarkersFromUsersButShowsThem) {
  const Folder folder("byte_level");
  folder.Write("chat_template.jinja", "{{ messages[0] }} Answer in a <table>. {{ '<think>' }}");
  const LoadedTokenizer tokenizer = folder.Load();
  const Ids both = {tokenizer.Id("<think>"), tokenizer.Id("<table>")};
  EXPECT_EQ(Must(tokenizer->Encode("<think><table>", kSpecial)), both);
  EXPECT_THAT(Must(tokenizer->Encode("<think><table>", kPlain)), AllOf(Not(Contains(both[0])), Contains(both[1])));
  EXPECT_EQ(tokenizer->Decode(both), "<think><table>");
}

TEST(ReadTokenizer, GivesOneUnknownTokenForARunWithNoByteTokens) {
  const Folder folder("gemma_json");
  folder.Patch(R"({"model": {"byte_fallback": false}})");
  EXPECT_EQ(Must(folder.Load()->Encode("語語", kPlain)), Ids{3});
  folder.Patch(R"({"model": {"fuse_unk": false}})");
  EXPECT_EQ(Must(folder.Load()->Encode("語語", kPlain)), (Ids{3, 3}));
}

TEST(ReadTokenizer, TakesAWholeWordWhenToldToIgnoreMerges) {
  const Folder folder("byte_level");
  folder.Patch(R"({"model": {"vocab": {"qxq": 500}}})");
  EXPECT_EQ(Must(folder.Load()->Encode("qxq")).size(), 3);
  folder.Patch(R"({"model": {"ignore_merges": true}})");
  EXPECT_EQ(Must(folder.Load()->Encode("qxq")), Ids{500});
}

TEST(ReadTokenizer, NamesWhatIsWrongWithAJsonFile) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"model": {"type": "Unigram"}})", R"(the model "Unigram")"},
      {R"({"model": {"end_of_word_suffix": "</w>"}})", "end_of_word_suffix"},
      {R"({"normalizer": {"type": "NFKC"}})", R"(the normalizer "NFKC")"},
      {R"({"pre_tokenizer": {"type": "Whitespace"}})", R"(the pre-tokenizer "Whitespace")"},
      {R"({"pre_tokenizer": {"type": "Split", "behavior": "Removed"}})", R"(the behavior "Removed")"},
      {R"({"pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "a+"}}})", R"("a+")"},
      {R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": true}})", "add_prefix_space"},
      {R"({"pre_tokenizer": null})", "neither ByteLevel nor"},
      {R"({"post_processor": {"type": "RobertaProcessing"}})", R"("RobertaProcessing")"},
      {R"({"model": 7})", "lacks model.vocab"},
      {R"({"model": {"vocab": {"qq": -1}}})", "id is not a whole number"},
      {R"({"model": {"vocab": {"qq": 4000000000}}})", "limit of 2097152"},
      {R"({"model": {"vocab": {"qq": 5}}})", "two tokens have the id 5"},
      {R"({"model": {"merges": ["q q"]}})", "merge 0 does not join"},
      {R"({"model": {"merges": [[1, 2]]}})", "merge 0 does not join"},
      {R"({"added_tokens": [{"id": 1}]})", "has no content"},
      {Cat(R"({"model": {"vocab": {")", std::string(1025, 'q'), R"(": 500}}})"), "1025 bytes in one token"},
  };
  for (const auto& [patch, cause] : cases) {
    const Folder folder("byte_level");
    folder.Patch(patch);
    EXPECT_THAT(folder.Error(), AllOf(HasSubstr(cause), HasSubstr("tokenizer.json"), HasSubstr("; ")));
  }
}

TEST(ReadTokenizer, NamesADamagedFile) {
  for (const char* name : {"tokenizer.json", "tokenizer.model", "tokenizer_config.json", "special_tokens_map.json",
                           "added_tokens.json", "chat_template.json"}) {
    for (const char* contents : {"", "{\"a\": ", "<!DOCTYPE html>", "version https://git-lfs.github.com/spec/v1\n"}) {
      const Folder folder("gemma_model");
      folder.Write(name, contents);
      EXPECT_THAT(folder.Error(), HasSubstr(name)) << contents;
    }
  }
}

TEST(ReadTokenizer, RefusesAModelCutAnywhere) {
  const Folder folder("openchat_model");
  const std::string model = Contents(folder.path() / "tokenizer.model");
  for (size_t cut = 1; cut <= model.size(); cut += cut < 150 ? 1 : 97) {
    folder.Write("tokenizer.model", model.substr(0, model.size() - cut));
    EXPECT_THAT(folder.Error(), HasSubstr("tokenizer.model is damaged")) << cut;
  }
}

TEST(ReadTokenizer, NamesTheOptionsOfAModelThatItLacks) {
  const Folder folder("openchat_model");
  const std::string model = Contents(folder.path() / "tokenizer.model");
  // Each is a trainer's or a normalizer's options, which replace those before them.
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\x12\x02\x18\x01", "Unigram"},
      {"\x1A\x09\x0A\x04nfkc\x12\x01x", R"(the normalizer "nfkc")"},
      {"\x1A\x02\x20\x01", "remove_extra_whitespaces"},
  };
  for (const auto& [options, cause] : cases) {
    folder.Write("tokenizer.model", model + options);
    EXPECT_THAT(folder.Error(), HasSubstr(cause));
  }
}

TEST(ReadTokenizer, NamesWhatIsWrongWithAGgufFile) {
  const ScratchFolder folder;
  const std::string gguf = Contents(TokenizerFixture("gemma_model/vocabulary.gguf"));
  const auto error = [&](const std::vector<std::pair<std::string, std::string>>& edits) {
    return ErrorOf(ReadTokenizerAt(folder.Write("edited.gguf", absl::StrReplaceAll(gguf, edits))));
  };
  using std::string_literals::operator""s;
  const std::string llama = "\5\0\0\0\0\0\0\0llama"s, gpt2 = "\4\0\0\0\0\0\0\0gpt2"s;
  EXPECT_THAT(error({{"llama", "other"}}), HasSubstr(R"(edited.gguf uses the tokenizer "other")"));
  EXPECT_THAT(error({{llama, gpt2}}), HasSubstr("does not name its pre-tokenizer"));
  EXPECT_THAT(
      error({{llama, gpt2}, {"\x17\0\0\0\0\0\0\0tokenizer.chat_template"s, "\x12\0\0\0\0\0\0\0tokenizer.ggml.pre"s}}),
      HasSubstr(R"(the pre-tokenizer "plain")"));
  EXPECT_THAT(error({{"bos_token_id\4\0\0\0\2\0"s, "bos_token_id\4\0\0\0\0\4"s}}),
              HasSubstr("bos_token_id is 1024, of 513 tokens"));
  EXPECT_THAT(error({{"<0x41>", "<0xZZ>"}}), HasSubstr("names no byte"));
}

TEST(ReadTokenizer, NamesAFormatThatItDoesNotRead) {
  const ScratchFolder folder;
  folder.Write("vocab.json", "{}");
  EXPECT_THAT(ErrorOf(ReadTokenizerAt(folder.path())), HasSubstr("vocab.json"));
}

}  // namespace
}  // namespace gemcut
