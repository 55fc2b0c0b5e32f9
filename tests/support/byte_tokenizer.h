// A tokenizer with Gemma's control tokens at Gemma's ids, and otherwise one token for each byte.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "frontend/tokenizer/read_tokenizer.h"
#include "runtime/text/json/json_text.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "tests/support/testing.h"

namespace gemcut {

inline constexpr int32_t kEos = 1;
inline constexpr int32_t kBos = 2;
inline constexpr int32_t kEndOfTurn = 106;
inline constexpr int32_t kFirstByte = 256;
inline constexpr int32_t kVocabulary = 512;

inline std::vector<int32_t> ByteIds(std::string_view text) {
  std::vector<int32_t> ids;
  for (const unsigned char byte : text) ids.push_back(kFirstByte + byte);
  return ids;
}

inline std::string ByteTokenizerBuffer(bool adds_bos, std::span<const std::string_view> markers = {}) {
  std::map<int32_t, std::string> control = {{kEos, "<eos>"}, {kBos, "<bos>"}, {kEndOfTurn, "<end_of_turn>"}};
  for (const std::string_view marker : markers)
    control.emplace(control.size(), JsonText(marker).substr(1, JsonText(marker).size() - 2));
  std::string vocabulary = R"("▁": 0)";
  std::string added;
  for (int32_t id = 1; id < kVocabulary; ++id) {
    const std::string plain = id < kFirstByte ? Cat("unused", id) : absl::StrFormat("<0x%02X>", id - kFirstByte);
    vocabulary += Cat(", \"", control.contains(id) ? control.at(id) : plain, "\": ", id);
  }
  for (const auto& [id, name] : control) {
    added += absl::StrFormat(R"(%s{"id": %d, "content": "%s", "special": true})", added.empty() ? "" : ",", id, name);
  }
  const char* bos_first = R"({"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<bos>"}}]})";
  const ScratchFolder folder;
  folder.Write("tokenizer_config.json", R"({"bos_token": "<bos>", "eos_token": "<eos>"})");
  folder.Write("tokenizer.json", absl::StrFormat(R"({
      "added_tokens": [%s], "post_processor": %s,
      "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
      "model": {"type": "BPE", "byte_fallback": true, "merges": [], "vocab": {%s}}})",
                                                 added, adds_bos ? bos_first : "null", vocabulary));
  return Must(ReadTokenizer({.path = folder.path()}));
}

inline Tokenizer ByteTokenizer(bool adds_bos = true) {
  static const std::string with_bos = ByteTokenizerBuffer(true);
  static const std::string without_bos = ByteTokenizerBuffer(false);
  return Must(Tokenizer::Open(AsBytes(adds_bos ? with_bos : without_bos)));
}

}  // namespace gemcut
