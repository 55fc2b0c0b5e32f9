#include "runtime/service/anthropic_api.h"

namespace gemcut::service::anthropic {
namespace {

// Cached tokens are not among the input's.
OrderedJson UsageJson(const Usage& usage) {
  return {{"input_tokens", usage.prompt_tokens - usage.cached_tokens},
          {"cache_creation_input_tokens", 0},
          {"cache_read_input_tokens", usage.cached_tokens},
          {"output_tokens", usage.reply_tokens}};
}

const char* StopReasonOf(const ChoiceEnd& end) {
  if (end.reason == FinishReason::kToolCalls) return "tool_use";
  if (end.reason == FinishReason::kLength) return "max_tokens";
  return end.stop_string.empty() ? "end_turn" : "stop_sequence";
}

class MessageWriter : public ReplyWriter {
 public:
  explicit MessageWriter(const std::string& model_name)
      : message_({{"id", Cat("msg_", RandomId(), RandomId())},
                  {"type", "message"},
                  {"role", "assistant"},
                  {"model", model_name},
                  {"content", OrderedJson::array()},
                  {"stop_reason", nullptr},
                  {"stop_sequence", nullptr}}) {}

  std::string Begin(int64_t prompt_tokens) override {
    message_["usage"] = UsageJson({.prompt_tokens = prompt_tokens});
    return NamedEvent("message_start", {{"message", message_}});
  }

  std::string Heartbeat() override { return NamedEvent("ping"); }

  std::string Add(const Delta& delta) override {
    std::string events = Append("thinking", delta.thought);
    events += Append("text", delta.text);
    for (const ToolCall& call : delta.calls) {
      events += Open({{"type", "tool_use"}, {"id", call.id}, {"name", call.name}, {"input", OrderedJson::object()}});
      blocks().back()["input"] = OrderedJson::parse(call.arguments);
      events += BlockDelta("input_json_delta", "partial_json", call.arguments);
    }
    return events;
  }

  std::string End(const ChoiceEnd& end, const Usage& usage) override {
    OrderedJson stop = {{"stop_reason", StopReasonOf(end)}, {"stop_sequence", nullptr}};
    if (stop["stop_reason"] == "stop_sequence") stop["stop_sequence"] = end.stop_string;
    message_.update(stop);
    message_["usage"] = UsageJson(usage);
    return Cat(Close(), NamedEvent("message_delta", {{"delta", stop}, {"usage", UsageJson(usage)}}),
               NamedEvent("message_stop"));
  }

  std::string Fail(const ApiError& error) override { return NamedEvent("error", ErrorBody(error)); }
  OrderedJson Whole() override { return std::move(message_); }

 private:
  OrderedJson& blocks() { return message_["content"]; }

  std::string Close() {
    return blocks().empty() ? "" : NamedEvent("content_block_stop", {{"index", blocks().size() - 1}});
  }

  std::string Open(const OrderedJson& block) {
    const std::string closing = Close();
    blocks().push_back(block);
    return closing + NamedEvent("content_block_start", {{"index", blocks().size() - 1}, {"content_block", block}});
  }

  std::string BlockDelta(const std::string& type, const std::string& member, const std::string& text) {
    return NamedEvent("content_block_delta",
                      {{"index", blocks().size() - 1}, {"delta", {{"type", type}, {member, text}}}});
  }

  // Such a block's text is in the member that its type names.
  std::string Append(const std::string& type, const std::string& text) {
    if (text.empty()) return "";
    std::string opening;
    if (blocks().empty() || blocks().back()["type"] != type) {
      OrderedJson block = {{"type", type}, {type, ""}};
      if (type == "thinking") block["signature"] = "";
      opening = Open(block);
    }
    blocks().back()[type].get_ref<std::string&>() += text;
    return opening + BlockDelta(type + "_delta", type, text);
  }

  OrderedJson message_;
};

const char* ErrorTypeOf(int status) {
  constexpr std::pair<int, const char*> kTypes[] = {{401, "authentication_error"}, {403, "permission_error"},
                                                    {404, "not_found_error"},      {413, "request_too_large"},
                                                    {429, "rate_limit_error"},     {503, "overloaded_error"}};
  for (const auto& [its_status, type] : kTypes) {
    if (its_status == status) return type;
  }
  return status >= 500 ? "api_error" : "invalid_request_error";
}

}  // namespace

std::unique_ptr<ReplyWriter> MakeWriter(const std::string& model_name) {
  return std::make_unique<MessageWriter>(model_name);
}

// Claude Code compacts its history when an error has these words.
OrderedJson ErrorBody(const ApiError& error) {
  const std::string message = Cat(error.code == kContextExceeded ? "prompt is too long: " : "", error.message);
  return {{"type", "error"}, {"error", {{"type", ErrorTypeOf(error.status)}, {"message", message}}}};
}

}  // namespace gemcut::service::anthropic
