#include <ctime>

#include "runtime/service/responses_api.h"

namespace gemcut::service::responses {
namespace {

// A thought and an answer are each an item with one part of text.
struct TextKind {
  std::string_view item, part;  // As JSON, while they are empty.
  const char *id_prefix, *event;
};
constexpr TextKind kThought = {R"({"type": "reasoning", "summary": [], "content": []})",
                               R"({"type": "reasoning_text", "text": ""})", "rs_", "reasoning_text"};
constexpr TextKind kAnswer = {R"({"type": "message", "role": "assistant", "content": []})",
                              R"({"type": "output_text", "text": "", "annotations": [], "logprobs": []})", "msg_",
                              "output_text"};

OrderedJson UsageJson(const Usage& usage) {
  return {{"input_tokens", usage.prompt_tokens},
          {"input_tokens_details", {{"cached_tokens", usage.cached_tokens}, {"cache_write_tokens", 0}}},
          {"output_tokens", usage.reply_tokens},
          {"output_tokens_details", {{"reasoning_tokens", usage.thought_tokens}}},
          {"total_tokens", usage.prompt_tokens + usage.reply_tokens}};
}

// A model that ignores the one argument's name has still said something, which the tool may judge.
std::string CustomInputOf(const ToolCall& call) {
  const OrderedJson input = OrderedJson::parse(call.arguments).value(kCustomArgument, OrderedJson());
  return input.is_string() ? input.get<std::string>() : call.arguments;
}

class ResponseWriter : public ReplyWriter {
 public:
  ResponseWriter(OrderedJson settings, ToolOrigins tools) : response_(std::move(settings)), tools_(std::move(tools)) {
    response_.update(OrderedJson::parse(R"({"object": "response", "status": "in_progress", "error": null,
                                            "incomplete_details": null, "output": [], "usage": null})"));
    response_["id"] = Cat("resp_", RandomId(), RandomId());
    response_["created_at"] = std::time(nullptr);
  }

  std::string Begin(int64_t /*prompt_tokens*/) override {
    Status("created");
    return Heartbeat();
  }

  std::string Heartbeat() override {
    Status("in_progress");
    return Take();
  }

  std::string Add(const Delta& delta) override {
    Append(kThought, delta.thought);
    Append(kAnswer, delta.text);
    for (const ToolCall& call : delta.calls) AddCall(call);
    return Take();
  }

  std::string End(const ChoiceEnd& end, const Usage& usage) override {
    const bool is_cut = end.reason == FinishReason::kLength;
    const char* const status = is_cut ? "incomplete" : "completed";
    CloseText(status);
    response_["status"] = status;
    response_["usage"] = UsageJson(usage);
    if (is_cut) response_["incomplete_details"]["reason"] = "max_output_tokens";
    Status(status);
    return Take();
  }

  std::string Fail(const ApiError& error) override {
    const char* const code = error.status >= 500 ? "server_error" : "invalid_prompt";
    response_["status"] = "failed";
    response_["error"] = {{"code", error.code == kContextExceeded ? error.code : code}, {"message", error.message}};
    Status("failed");
    return Take();
  }

  OrderedJson Whole() override { return std::move(response_); }

 private:
  OrderedJson& item() { return response_["output"].back(); }
  std::string Take() { return std::exchange(events_, {}); }

  void Emit(std::string_view name, OrderedJson members) {
    members["sequence_number"] = sequence_number_++;
    events_ += NamedEvent(Cat("response.", name), members);
  }

  void Status(std::string_view name) { Emit(name, {{"response", response_}}); }

  void EmitItem(std::string_view name) {
    Emit(name, {{"output_index", response_["output"].size() - 1}, {"item", item()}});
  }

  // An event about what is inside the last item.
  void EmitInside(std::string_view name, const char* member, const OrderedJson& value) {
    OrderedJson members = {{"item_id", item()["id"]}, {"output_index", response_["output"].size() - 1}};
    members[member] = value;
    if (open_ != nullptr) members["content_index"] = 0;
    if (name.starts_with(kAnswer.event)) members["logprobs"] = OrderedJson::array();
    Emit(name, std::move(members));
  }

  void OpenItem(OrderedJson opened, const char* id_prefix) {
    CloseText("completed");
    opened["id"] = Cat(id_prefix, RandomId(), RandomId());
    opened["status"] = "in_progress";
    response_["output"].push_back(std::move(opened));
    EmitItem("output_item.added");
  }

  void CloseItem(const char* status) {
    item()["status"] = status;
    EmitItem("output_item.done");
  }

  void Append(const TextKind& kind, const std::string& text) {
    if (text.empty()) return;
    if (open_ != &kind) {
      OpenItem(OrderedJson::parse(kind.item), kind.id_prefix);
      open_ = &kind;
      EmitInside("content_part.added", "part", item()["content"].emplace_back(OrderedJson::parse(kind.part)));
    }
    item()["content"][0]["text"].get_ref<std::string&>() += text;
    EmitInside(Cat(kind.event, ".delta"), "delta", text);
  }

  void CloseText(const char* status) {
    if (open_ == nullptr) return;
    EmitInside(Cat(open_->event, ".done"), "text", item()["content"][0]["text"]);
    EmitInside("content_part.done", "part", item()["content"][0]);
    open_ = nullptr;
    CloseItem(status);
  }

  void AddCall(const ToolCall& call) {
    const auto known = tools_.find(call.name);
    const ToolOrigin tool = known == tools_.end() ? ToolOrigin{call.name, "", false} : known->second;
    const char* const type = tool.is_custom ? "custom_tool_call" : "function_call";
    const char* const member = tool.is_custom ? "input" : "arguments";
    OrderedJson opened = {{"type", type}, {"call_id", call.id}, {"name", tool.name}, {member, ""}};
    if (!tool.name_space.empty()) opened["namespace"] = tool.name_space;
    OpenItem(std::move(opened), tool.is_custom ? "ctc_" : "fc_");
    item()[member] = tool.is_custom ? CustomInputOf(call) : call.arguments;
    EmitInside(Cat(type, "_", member, ".delta"), "delta", item()[member]);
    EmitInside(Cat(type, "_", member, ".done"), member, item()[member]);
    CloseItem("completed");
  }

  OrderedJson response_;
  ToolOrigins tools_;
  const TextKind* open_ = nullptr;  // Of the last item, until it is done.
  int64_t sequence_number_ = 0;
  std::string events_;
};

}  // namespace

std::unique_ptr<ReplyWriter> MakeWriter(OrderedJson settings, ToolOrigins tools) {
  return std::make_unique<ResponseWriter>(std::move(settings), std::move(tools));
}

}  // namespace gemcut::service::responses
