#include "runtime/service/logprobs_json.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/platform/unicode.h"
#include "runtime/text/json/json_text.h"

namespace gemcut::service {
namespace {

using SharedLogprobs = std::shared_ptr<const std::vector<Logprobs>>;

// Writes `before`, and then a list with an item for each token.
template <typename Describe>
void AddList(LazyText& out, std::string_view before, const SharedLogprobs& tokens, const Describe& describe) {
  out.Add(Cat(before, "["));
  for (size_t first = 0; first < tokens->size(); first += kLogprobsAtOnce) {
    out.AddLater([=] {
      std::string text;
      for (size_t i = first; i < std::min(first + kLogprobsAtOnce, tokens->size()); ++i)
        text += Cat(i == 0 ? "" : ",", describe((*tokens)[i]));
      return text;
    });
  }
  out.Add("]");
}

// A token's JSON object, without its closing brace.
std::string OpenEntry(const Tokenizer& tokenizer, const ScoredToken& token) {
  const std::string_view text = tokenizer.TokenText(token.id);
  return Cat(R"({"token":)", JsonText(text), R"(,"logprob":)", JsonText(token.logprob), R"(,"bytes":[)",
             absl::StrJoin(std::vector<uint8_t>(text.begin(), text.end()), ",",
                           [](std::string* out, int byte) { absl::StrAppend(out, byte); }),
             "]");
}

// Tokens are the keys of an object, so those that are not valid UTF-8 are escaped to keep them distinct.
std::string KeyOf(const Tokenizer& tokenizer, int32_t id) {
  const std::string_view text = tokenizer.TokenText(id);
  if (unicode::ValidPrefix(text) == text.size()) return std::string(text);
  std::string escaped = "bytes:";
  for (const unsigned char byte : text) absl::StrAppendFormat(&escaped, "\\x%02x", byte);
  return escaped;
}

size_t CharactersOf(const Tokenizer& tokenizer, int32_t id) {
  if (tokenizer.IsControl(id)) return 0;
  return std::ranges::count_if(tokenizer.TokenText(id), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void AddChatLogprobs(LazyText& out, const Tokenizer& tokenizer, std::vector<Logprobs> tokens) {
  const SharedLogprobs shared = std::make_shared<std::vector<Logprobs>>(std::move(tokens));
  AddList(out, "", shared, [tokenizer](const Logprobs& token) {
    const auto write = [&](std::string* text, const ScoredToken& other) { *text += OpenEntry(tokenizer, other) + "}"; };
    return Cat(OpenEntry(tokenizer, token.chosen), R"(,"top_logprobs":[)", absl::StrJoin(token.likeliest, ",", write),
               "]}");
  });
}

void AddTextLogprobs(LazyText& out, const Tokenizer& tokenizer, std::vector<Logprobs> tokens, size_t& characters) {
  const SharedLogprobs shared = std::make_shared<std::vector<Logprobs>>(std::move(tokens));
  AddList(out, R"({"tokens":)", shared,
          [tokenizer](const Logprobs& token) { return JsonText(KeyOf(tokenizer, token.chosen.id)); });
  AddList(out, R"(,"token_logprobs":)", shared, [](const Logprobs& token) { return JsonText(token.chosen.logprob); });
  AddList(out, R"(,"top_logprobs":)", shared, [tokenizer](const Logprobs& token) {
    if (std::isnan(token.chosen.logprob)) return JsonText(nullptr);  // A prompt's first token.
    OrderedJson likeliest = OrderedJson::object();
    for (const ScoredToken& other : token.likeliest) likeliest.emplace(KeyOf(tokenizer, other.id), other.logprob);
    likeliest.emplace(KeyOf(tokenizer, token.chosen.id), token.chosen.logprob);
    return JsonText(likeliest);
  });
  AddList(out, R"(,"text_offset":)", shared, [tokenizer, &characters](const Logprobs& token) {
    return std::exchange(characters, characters + CharactersOf(tokenizer, token.chosen.id));
  });
  out.Add("}");
}

}  // namespace gemcut::service
