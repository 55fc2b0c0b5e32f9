#include "runtime/service/answer.h"

#include <ctime>
#include <random>

#include "runtime/service/logprobs_json.h"

namespace gemcut::service {
namespace {

std::string RandomId() {
  std::random_device device;
  return CallIdFrom(uint64_t{device()} << 32 | device());
}

// With a comma for its closing brace, so that more members may follow.
std::string OpenObject(const OrderedJson& object) {
  std::string text = JsonText(object);
  text.back() = ',';
  return text;
}

}  // namespace

Answer::Answer(const CompletionRequest& request, Tokenizer tokenizer, const std::string& model_name)
    : request_(request), tokenizer_(std::move(tokenizer)), progress_(request.choices()) {
  const char* object = !request.is_chat  ? "text_completion"
                       : request.streams ? "chat.completion.chunk"
                                         : "chat.completion";
  head_ = Cat(OpenObject({{"id", Cat(request.is_chat ? "chatcmpl-" : "cmpl-", RandomId(), RandomId())},
                          {"object", object},
                          {"created", std::time(nullptr)},
                          {"model", model_name}}),
              R"("choices":[)");
  for (const auto& prompt : std::exchange(request_.prompts, {})) prompt_tokens_ += std::ssize(prompt);
}

std::string Answer::Chunk(int choice, Delta delta, const Outcome* end) {
  LazyText text;
  AddChoice(text, choice, std::move(delta), end);
  return Cat(head_, text.Take(), request_.streams_usage ? R"(],"usage":null})" : "]}");
}

std::string Answer::UsageChunk() const { return head_ + Usage(); }

LazyText Answer::Whole(std::vector<Delta> deltas, std::span<const Outcome> ends) {
  LazyText text;
  for (int choice = 0; choice < std::ssize(deltas); ++choice) {
    text.Add(choice == 0 ? head_ : ",");
    AddChoice(text, choice, std::move(deltas[choice]), &ends[choice]);
  }
  text.Add(Usage());
  return text;
}

// All that follows the last choice.
std::string Answer::Usage() const {
  const OrderedJson usage = {{"prompt_tokens", prompt_tokens_},
                             {"completion_tokens", reply_tokens_},
                             {"total_tokens", prompt_tokens_ + reply_tokens_},
                             {"prompt_tokens_details", {{"cached_tokens", cached_tokens_}}},
                             {"completion_tokens_details", {{"reasoning_tokens", thought_tokens_}}}};
  return Cat(R"(],"usage":)", JsonText(usage), "}");
}

void Answer::AddChoice(LazyText& out, int choice, Delta delta, const Outcome* end) {
  Progress& progress = progress_[choice];
  OrderedJson result = {{"index", choice}};
  if (request_.is_chat) {
    result[request_.streams ? "delta" : "message"] = Message(progress, delta);
  } else {
    const bool echoes = !progress.has_begun && !request_.echoes.empty();
    result["text"] = Cat(echoes ? request_.echoes[choice / request_.choices_each] : "", delta.text);
  }
  progress.has_begun = true;
  out.Add(Cat(OpenObject(result), R"("logprobs":)"));
  if (!request_.options.logprobs) {
    out.Add("null");
  } else if (request_.is_chat) {
    AddChatLogprobs(out, tokenizer_, std::move(delta.logprobs));
  } else {
    AddTextLogprobs(out, tokenizer_, std::move(delta.logprobs), progress.characters);
  }
  const char* finish = end == nullptr                   ? "null"
                       : end->finish == Finish::kLength ? R"("length")"
                       : progress.calls > 0             ? R"("tool_calls")"
                                                        : R"("stop")";
  out.Add(Cat(R"(,"finish_reason":)", finish, "}"));
  if (end == nullptr) return;
  if (choice % request_.choices_each == 0) cached_tokens_ += end->cached_tokens;  // A prompt counts once.
  reply_tokens_ += end->reply_tokens;
  thought_tokens_ += end->thought_tokens;
}

OrderedJson Answer::Message(Progress& progress, const Delta& delta) {
  OrderedJson message = OrderedJson::object();
  if (!progress.has_begun) {
    message = {{"role", "assistant"},
               {"content", delta.calls.empty() ? OrderedJson("") : OrderedJson()},
               {"refusal", nullptr}};
  }
  if (!delta.text.empty()) message["content"] = delta.text;
  if (!delta.thought.empty() && request_.shows_thoughts) message["reasoning_content"] = delta.thought;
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

}  // namespace gemcut::service
