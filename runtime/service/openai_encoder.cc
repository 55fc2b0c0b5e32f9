#include "runtime/service/openai_encoder.h"

#include <ctime>

#include "runtime/service/logprobs_json.h"

namespace gemcut::service {
namespace {

constexpr size_t kPieceBytes = size_t{256} << 10;

// The object's text with a comma in place of its closing brace, so that more members may follow.
std::string OpenObject(const OrderedJson& object) {
  std::string text = JsonText(object);
  text.back() = ',';
  return text;
}

// Writes the parts of a completion object, which is the same for a chunk and for a whole reply.
class CompletionJson {
 public:
  CompletionJson(CompletionRequest request, Tokenizer tokenizer, const std::string& model_name)
      : request_(std::move(request)), tokenizer_(std::move(tokenizer)), progress_(request_.choices()) {
    request_.prompts.clear();
    const char* chat_object = request_.streams ? "chat.completion.chunk" : "chat.completion";
    head_ = Cat(OpenObject({{"id", Cat(request_.is_chat ? "chatcmpl-" : "cmpl-", RandomId(), RandomId())},
                            {"object", request_.is_chat ? chat_object : "text_completion"},
                            {"created", std::time(nullptr)},
                            {"model", model_name}}),
                R"("choices":[)");
  }

  // The text before the first choice, and that after the last.
  const std::string& head() const { return head_; }
  static std::string Tail(const Usage& usage) {
    const OrderedJson json = {{"prompt_tokens", usage.prompt_tokens},
                              {"completion_tokens", usage.reply_tokens},
                              {"total_tokens", usage.prompt_tokens + usage.reply_tokens},
                              {"prompt_tokens_details", {{"cached_tokens", usage.cached_tokens}}},
                              {"completion_tokens_details", {{"reasoning_tokens", usage.thought_tokens}}}};
    return Cat(R"(],"usage":)", JsonText(json), "}");
  }

  // This object must outlive the text.
  void AddChoice(LazyText& out, int choice, Delta delta, std::optional<FinishReason> reason) {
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
      out.Add(R"({"content":)");
      AddChatLogprobs(out, tokenizer_, std::move(delta.logprobs));
      out.Add(R"(,"refusal":null})");
    } else {
      AddTextLogprobs(out, tokenizer_, std::move(delta.logprobs), progress.characters);
    }
    out.Add(Cat(R"(,"finish_reason":)", reason ? JsonText(NameOf(*reason)) : "null", "}"));
  }

 private:
  struct Progress {
    bool has_begun = false;
    int calls = 0;
    size_t characters = 0;  // In the choice's tokens so far.
  };

  OrderedJson Message(Progress& progress, const Delta& delta) const {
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
          {"id", call.id}, {"type", "function"}, {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
      if (request_.streams) entry["index"] = progress.calls++;
      message["tool_calls"].push_back(std::move(entry));
    }
    return message;
  }

  CompletionRequest request_;  // Without its prompts.
  Tokenizer tokenizer_;
  std::vector<Progress> progress_;  // By choice.
  std::string head_;
};

class ServerSentEvents : public Stream {
 public:
  ServerSentEvents(CompletionJson json, std::unique_ptr<ReplyStream> replies, bool sends_usage)
      : json_(std::move(json)), replies_(std::move(replies)), sends_usage_(sends_usage) {}

  // A piece always holds complete events.
  std::optional<std::string> Next() override try {
    if (!unsent_.empty()) return unsent_.Take(kPieceBytes);
    if (!replies_ || replies_->is_over()) return std::nullopt;
    for (ReplyEvent& event : replies_->Take()) {
      unsent_.AddLater([this, event = std::move(event)]() mutable {
        return std::visit([&](auto& typed) { return Encode(std::move(typed)); }, event);
      });
    }
    return unsent_.empty() ? std::string(kKeepAlive) : unsent_.Take(kPieceBytes);
  } catch (const std::bad_alloc&) {
    replies_.reset();
    unsent_.Clear();
    return Encode(ErrorOf(OutOfMemory()));
  }

 private:
  static std::string Data(const std::string& data) { return Cat("data: ", data, "\n\n"); }

  std::string Chunk(int choice, Delta delta, std::optional<FinishReason> reason) {
    LazyText text;
    json_.AddChoice(text, choice, std::move(delta), reason);
    return Data(Cat(json_.head(), text.Take(), sends_usage_ ? R"(],"usage":null})" : "]}"));
  }

  std::string Encode(ChoiceDelta event) { return Chunk(event.choice, std::move(event.delta), std::nullopt); }
  std::string Encode(ChoiceEnd event) { return Chunk(event.choice, {}, event.reason); }
  std::string Encode(const Usage& usage) const {
    return Cat(sends_usage_ ? Data(json_.head() + CompletionJson::Tail(usage)) : "", Data("[DONE]"));
  }
  static std::string Encode(const ApiError& error) { return Data(JsonText(ErrorJson(error))); }

  CompletionJson json_;
  std::unique_ptr<ReplyStream> replies_;
  bool sends_usage_;
  LazyText unsent_;
};

class WholeJson : public Stream {
 public:
  WholeJson(CompletionJson json, std::unique_ptr<ReplyStream> replies, int choices)
      : json_(std::move(json)), replies_(std::move(replies)) {
    std::vector<Delta> deltas(choices);
    std::vector<FinishReason> reasons(choices);
    Usage usage;
    while (!replies_->is_over()) {
      for (ReplyEvent& event : replies_->Take()) {
        if (auto* more = std::get_if<ChoiceDelta>(&event)) deltas[more->choice].Append(std::move(more->delta));
        if (const auto* end = std::get_if<ChoiceEnd>(&event)) reasons[end->choice] = end->reason;
        if (const auto* counts = std::get_if<Usage>(&event)) usage = *counts;
        if (const auto* error = std::get_if<ApiError>(&event)) throw ApiError(*error);
      }
    }
    for (int choice = 0; choice < choices; ++choice) {
      unsent_.Add(choice == 0 ? json_.head() : ",");
      json_.AddChoice(unsent_, choice, std::move(deltas[choice]), reasons[choice]);
    }
    unsent_.Add(CompletionJson::Tail(usage));
  }

  // Gives the text if it is one piece, and otherwise leaves all of it for Next().
  std::optional<std::string> TakeIfShort() {
    std::string start = unsent_.Take(kPieceBytes);
    if (unsent_.empty()) return start;
    unsent_.PutBack(std::move(start));
    return std::nullopt;
  }

  std::optional<std::string> Next() override {
    return unsent_.empty() ? std::nullopt : std::optional(unsent_.Take(kPieceBytes));
  }

 private:
  CompletionJson json_;
  std::unique_ptr<ReplyStream> replies_;  // It holds the request's share of the UnsentBudget until the text is sent.
  LazyText unsent_;
};

}  // namespace

Response EncodeOpenAi(const CompletionRequest& request, std::unique_ptr<ReplyStream> replies,
                      const Tokenizer& tokenizer, const std::string& model_name) {
  CompletionJson json(request, tokenizer, model_name);
  if (request.streams) {
    return {.content_type = "text/event-stream",
            .stream = std::make_unique<ServerSentEvents>(std::move(json), std::move(replies), request.streams_usage)};
  }
  auto whole = std::make_unique<WholeJson>(std::move(json), std::move(replies), request.choices());
  if (std::optional<std::string> body = whole->TakeIfShort()) return {.body = *std::move(body)};
  return {.stream = std::move(whole)};
}

}  // namespace gemcut::service
