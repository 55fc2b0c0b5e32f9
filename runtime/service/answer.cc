#include "runtime/service/answer.h"

#include <ctime>
#include <random>

#include "absl/strings/str_format.h"
#include "runtime/platform/unicode.h"

namespace gemcut::service {
namespace {

std::string RandomId() {
  std::random_device device;
  return CallIdFrom(uint64_t{device()} << 32 | device());
}

size_t CharactersIn(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

Answer::Answer(const CompletionRequest& request, Tokenizer tokenizer, const std::string& model_name)
    : request_(request), tokenizer_(std::move(tokenizer)), progress_(request.choices()) {
  const char* object = !request.is_chat  ? "text_completion"
                       : request.streams ? "chat.completion.chunk"
                                         : "chat.completion";
  head_ = {{"id", Cat(request.is_chat ? "chatcmpl-" : "cmpl-", RandomId(), RandomId())},
           {"object", object},
           {"created", std::time(nullptr)},
           {"model", model_name}};
  for (const auto& prompt : std::exchange(request_.prompts, {})) prompt_tokens_ += std::ssize(prompt);
}

OrderedJson Answer::Chunk(int choice, const Delta& delta, const Outcome* end) {
  return Envelope(OrderedJson::array({Choice(choice, delta, end)}), /*has_usage=*/false);
}

OrderedJson Answer::UsageChunk() const { return Envelope(OrderedJson::array(), /*has_usage=*/true); }

OrderedJson Answer::Whole(std::span<const Delta> deltas, std::span<const Outcome> ends) {
  OrderedJson choices = OrderedJson::array();
  for (int choice = 0; choice < std::ssize(deltas); ++choice)
    choices.push_back(Choice(choice, deltas[choice], &ends[choice]));
  return Envelope(std::move(choices), /*has_usage=*/true);
}

OrderedJson Answer::Envelope(OrderedJson choices, bool has_usage) const {
  OrderedJson all = head_;
  all["choices"] = std::move(choices);
  if (!has_usage) return all;
  all["usage"] = {{"prompt_tokens", prompt_tokens_},
                  {"completion_tokens", reply_tokens_},
                  {"total_tokens", prompt_tokens_ + reply_tokens_},
                  {"prompt_tokens_details", {{"cached_tokens", cached_tokens_}}},
                  {"completion_tokens_details", {{"reasoning_tokens", thought_tokens_}}}};
  return all;
}

OrderedJson Answer::Choice(int choice, const Delta& delta, const Outcome* end) {
  Progress& progress = progress_[choice];
  OrderedJson result = {{"index", choice}};
  if (request_.is_chat) {
    result[request_.streams ? "delta" : "message"] = Message(progress, delta);
  } else {
    const bool echoes = !progress.has_begun && !request_.echoes.empty();
    result["text"] = Cat(echoes ? request_.echoes[choice / request_.choices_each] : "", delta.text);
  }
  progress.has_begun = true;
  result["logprobs"] = !request_.options.logprobs ? OrderedJson()
                       : request_.is_chat         ? ChatLogprobs(delta.logprobs)
                                                  : TextLogprobs(progress, delta.logprobs);
  result["finish_reason"] = nullptr;
  if (end == nullptr) return result;
  result["finish_reason"] = end->finish == Finish::kLength ? "length" : progress.calls > 0 ? "tool_calls" : "stop";
  if (choice % request_.choices_each == 0) cached_tokens_ += end->cached_tokens;  // A prompt counts once.
  reply_tokens_ += end->reply_tokens;
  thought_tokens_ += end->thought_tokens;
  return result;
}

OrderedJson Answer::Message(Progress& progress, const Delta& delta) {
  OrderedJson message = OrderedJson::object();
  if (!progress.has_begun) {
    message = {{"role", "assistant"},
               {"content", delta.calls.empty() ? OrderedJson("") : OrderedJson()},
               {"refusal", nullptr}};
  }
  if (!delta.text.empty()) message["content"] = delta.text;
  if (!delta.thought.empty()) message["reasoning_content"] = delta.thought;
  for (const ToolCall& call : delta.calls) {
    OrderedJson entry = {
        {"id", IdFor(call)}, {"type", "function"}, {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
    if (request_.streams) entry["index"] = progress.calls;
    ++progress.calls;
    message["tool_calls"].push_back(std::move(entry));
  }
  return message;
}

// The model's own is kept where it can be, so that the next turn's prompt has the very tokens that it wrote.
std::string Answer::IdFor(const ToolCall& call) {
  std::string id = IsCallId(call.id) ? call.id : RandomId();
  while (!request_.call_ids.insert(id).second) id = RandomId();
  return id;
}

OrderedJson Answer::ChatLogprobs(std::span<const Logprobs> tokens) const {
  const auto describe = [&](const ScoredToken& token) {
    const std::string_view text = tokenizer_.TokenText(token.id);
    return OrderedJson{
        {"token", text}, {"logprob", token.logprob}, {"bytes", std::vector<uint8_t>(text.begin(), text.end())}};
  };
  OrderedJson content = OrderedJson::array();
  for (const Logprobs& token : tokens) {
    OrderedJson& likeliest = content.emplace_back(describe(token.chosen))["top_logprobs"] = OrderedJson::array();
    for (const ScoredToken& other : token.likeliest) likeliest.push_back(describe(other));
  }
  return {{"content", std::move(content)}, {"refusal", nullptr}};
}

OrderedJson Answer::TextLogprobs(Progress& progress, std::span<const Logprobs> tokens) const {
  // Tokens are keys here, so those that are parts of a character must still differ.
  const auto name = [&](int32_t id) {
    const std::string_view text = tokenizer_.TokenText(id);
    if (unicode::ValidPrefix(text) == text.size()) return std::string(text);
    std::string escaped = "bytes:";
    for (const unsigned char byte : text) absl::StrAppendFormat(&escaped, "\\x%02x", byte);
    return escaped;
  };
  OrderedJson all = OrderedJson::object();
  for (const char* list : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) all[list] = OrderedJson::array();
  for (const Logprobs& token : tokens) {
    all["tokens"].push_back(name(token.chosen.id));
    all["token_logprobs"].push_back(token.chosen.logprob);
    OrderedJson& likeliest = all["top_logprobs"].emplace_back(OrderedJson::object());
    for (const ScoredToken& other : token.likeliest) likeliest.emplace(name(other.id), other.logprob);
    likeliest.emplace(name(token.chosen.id), token.chosen.logprob);
    all["text_offset"].push_back(progress.characters);
    if (!tokenizer_.IsControl(token.chosen.id))
      progress.characters += CharactersIn(tokenizer_.TokenText(token.chosen.id));
  }
  return all;
}

}  // namespace gemcut::service
