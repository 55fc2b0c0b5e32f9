// The Responses, Messages and Ollama routes: their prompts, events and errors. tests/tools/server has their clients.
#include "runtime/service/anthropic_api.h"
#include "runtime/service/ollama_api.h"
#include "runtime/service/responses_api.h"
#include "tests/runtime/service/scripted_service.h"

namespace gemcut::service::other_apis {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view kShowing = "{# <|tool_call> #}{{ tools|tojson }}{{ messages|tojson }}";
constexpr std::string_view kThinksTalksAndCalls =
    R"(<|channel>thought
Hm.<channel|>Wait.<|tool_call>call:weather{city:<|"|>Oslo<|"|>}<tool_call|>)";

OrderedJson Json(std::string_view text) { return OrderedJson::parse(text); }

OrderedJson Answer(ScriptedService& service, const char* path, std::string_view body) {
  return Json(service.Post(Json(body), path).body);
}

std::string PromptOf(const char* path, std::string_view body) {
  ScriptedService service(kShowing);
  const Response response = service.Post(Json(body), path);
  return response.status == 200 ? service.prompt() : response.body;
}

// The JSON of each line that has any.
std::vector<OrderedJson> EventsOf(const Response& response) {
  std::string text = response.body;
  while (const auto more = response.stream ? response.stream->Next() : std::nullopt) text += *more;
  std::vector<OrderedJson> events;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (const size_t start = line.find('{'); start != line.npos)
      events.push_back(OrderedJson::parse(line.substr(start)));
  }
  return events;
}

// A run of one type counts once.
std::vector<std::string> TypesOf(const std::vector<OrderedJson>& events) {
  std::vector<std::string> types;
  for (const OrderedJson& event : events) {
    const std::string type = event["type"];
    if (types.empty() || types.back() != type) types.push_back(type);
  }
  return types;
}

TEST(OtherApis, OneConversationMakesOnePrompt) {
  const std::string expected = PromptOf("/v1/chat/completions", R"({
      "tools": [{"type": "function", "function": {"name": "f", "description": "Does.", "parameters": {"type": "object"}}}],
      "messages": [{"role": "system", "content": "Be brief.\nVery."}, {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Wait.", "reasoning_content": "Hm.",
         "tool_calls": [{"id": "a1b2c3d4e", "function": {"name": "f", "arguments": "{\"x\": 1}"}}]},
        {"role": "tool", "tool_call_id": "a1b2c3d4e", "content": "Done"}, {"role": "user", "content": "Go on."}]})");
  ASSERT_THAT(expected, HasSubstr(R"("role": "tool", "content": "Done", "tool_call_id": "a1b2c3d4e", "name": "f")"));
  EXPECT_EQ(expected, PromptOf("/v1/responses", R"({"instructions": "Be brief.", "store": false,
      "include": ["reasoning.encrypted_content"], "prompt_cache_key": "k",
      "tools": [{"type": "function", "name": "f", "description": "Does.", "parameters": {"type": "object"}},
                {"type": "web_search"}],
      "input": [{"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "Very."}]},
        {"role": "user", "content": "Hi"},
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Wait."}]},
        {"type": "function_call", "call_id": "a1b2c3d4e", "name": "f", "arguments": "{\"x\": 1}"},
        {"type": "function_call_output", "call_id": "a1b2c3d4e", "output": "Done"},
        {"role": "developer", "content": "Go on."}]})"));
  EXPECT_EQ(expected, PromptOf("/v1/messages", R"({"context_management": {"edits": []},
      "system": [{"type": "text", "text": "x-anthropic-billing-header: 123"}, {"type": "text", "text": "Be brief."},
                 {"type": "text", "text": "Very.", "cache_control": {"type": "ephemeral"}}],
      "tools": [{"name": "f", "description": "Does.", "input_schema": {"type": "object"}, "defer_loading": true}],
      "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": ""},
          {"type": "text", "text": "Wait."}, {"type": "tool_use", "id": "a1b2c3d4e", "name": "f", "input": {"x": 1}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a1b2c3d4e", "content": "Done"}]},
        {"role": "system", "content": "Go on."}]})"));
  EXPECT_EQ(expected, PromptOf("/api/chat", R"({"stream": false,
      "tools": [{"type": "function", "function": {"name": "f", "description": "Does.", "parameters": {"type": "object"}}}],
      "messages": [{"role": "system", "content": "Be brief.\nVery."}, {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Wait.", "thinking": "Hm.",
         "tool_calls": [{"id": "a1b2c3d4e", "function": {"name": "f", "arguments": {"x": 1}}}]},
        {"role": "tool", "content": "Done"}, {"role": "user", "content": "Go on."}]})"));
}

TEST(OtherApis, OllamasResultsFindTheirCallsByName) {
  ScriptedService service("{# <|tool_call> #}{% for m in messages %}{{ m.name }}={{ m.content }};{% endfor %}");
  Answer(service, "/api/chat", R"({"stream": false, "messages": [{"role": "user", "content": "Hi"},
      {"role": "assistant", "tool_calls": [{"function": {"name": "f"}}, {"function": {"name": "g"}}]},
      {"role": "tool", "tool_name": "g", "content": "2"}, {"role": "tool", "content": "1"}]})");
  EXPECT_THAT(service.prompt(), HasSubstr("g=2;f=1;"));
}

TEST(OtherApis, MessagesGivesBlocksInOrder) {
  ScriptedService service(kShowing);
  service.Dictate(kThinksTalksAndCalls);
  OrderedJson body = Json(R"({"tools": [{"name": "weather", "input_schema": {}}],
                              "messages": [{"role": "user", "content": "Hi"}]})");
  OrderedJson whole = Json(service.Post(body, "/v1/messages").body);
  whole["content"][2].erase("id");
  EXPECT_EQ(whole["content"], Json(R"([{"type": "thinking", "thinking": "Hm.", "signature": ""},
      {"type": "text", "text": "Wait."}, {"type": "tool_use", "name": "weather", "input": {"city": "Oslo"}}])"));
  EXPECT_EQ(whole["stop_reason"], "tool_use");
  body["stream"] = true;
  const char *start = "content_block_start", *delta = "content_block_delta", *stop = "content_block_stop";
  EXPECT_THAT(TypesOf(EventsOf(service.Post(body, "/v1/messages"))),
              ElementsAre("message_start", start, delta, stop, start, delta, stop, start, delta, stop, "message_delta",
                          "message_stop"));
}

TEST(OtherApis, ResponsesGivesNamespacedAndCustomCallsBackAsTheyWereOffered) {
  ScriptedService service(kShowing);
  service.Dictate(R"(<|channel>thought
Hm.<channel|><|tool_call>call:mcp__sky__look{}<tool_call|><|tool_call>call:patch{input:<|"|>+a<|"|>}<tool_call|>)");
  const std::vector<OrderedJson> events = EventsOf(service.Post(Json(R"({"input": "Hi", "stream": true, "tools": [
      {"type": "namespace", "name": "mcp__sky", "description": "The sky.", "tools": [{"type": "function", "name": "look"}]},
      {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"}}]})"),
                                                                "/v1/responses"));
  EXPECT_THAT(service.prompt(), AllOf(HasSubstr("The sky."), HasSubstr("start: /.+/")));
  std::vector<std::string> items;
  for (size_t i = 0; i < events.size(); ++i) {
    EXPECT_EQ(events[i]["sequence_number"], i);
    if (events[i]["type"] != "response.output_item.done") continue;
    OrderedJson item = events[i]["item"];
    EXPECT_EQ(item, events.back()["response"]["output"][items.size()]);
    for (const char* name : {"id", "call_id", "status"}) item.erase(name);
    items.push_back(JsonText(item));
  }
  EXPECT_THAT(items,
              ElementsAre(R"({"type":"reasoning","summary":[],"content":[{"type":"reasoning_text","text":"Hm."}]})",
                          R"({"type":"function_call","name":"look","arguments":"{}","namespace":"mcp__sky"})",
                          R"({"type":"custom_tool_call","name":"patch","input":"+a"})"));
  EXPECT_EQ(events.back()["type"], "response.completed");
  EXPECT_THAT(PromptOf("/v1/responses", R"({"input": [{"role": "user", "content": "Hi"},
      {"type": "function_call", "call_id": "a", "namespace": "mcp__sky__", "name": "look", "arguments": "{}"},
      {"type": "custom_tool_call", "call_id": "b", "name": "patch", "input": "+a"}]})"),
              AllOf(HasSubstr(R"("name": "mcp__sky__look")"), HasSubstr(R"("arguments": {"input": "+a"})")));
}

TEST(OtherApis, OllamaGivesAThoughtAndArgumentsAsAnObject) {
  ScriptedService service(kShowing);
  service.Dictate(kThinksTalksAndCalls);
  OrderedJson answer = Answer(service, "/api/chat", R"({"stream": false, "tools": [{"function": {"name": "weather"}}],
                                                        "messages": [{"role": "user", "content": "Hi"}]})");
  answer["message"]["tool_calls"][0].erase("id");
  EXPECT_EQ(answer["message"], Json(R"({"role": "assistant", "content": "Wait.", "thinking": "Hm.",
      "tool_calls": [{"function": {"name": "weather", "arguments": {"city": "Oslo"}}}]})"));
}

TEST(OtherApis, AnErrorNamesTheClientsOwnField) {
  const auto error = [](const char* path, std::string_view body) {
    const OrderedJson found = Json(PromptOf(path, body))["error"];
    return (found.is_string() ? found : found["message"]).get<std::string>();
  };
  EXPECT_THAT(error("/v1/responses", R"({"input": "a", "max_output_tokens": "b"})"),
              StartsWith("max_output_tokens is"));
  EXPECT_THAT(error("/v1/responses", R"({"input": "a", "previous_response_id": "b"})"),
              StartsWith("previous_response_id"));
  EXPECT_THAT(error("/v1/responses", R"({"instructions": "a", "input": [{"role": "critic", "content": "b"}]})"),
              StartsWith("input[0] is \"critic\""));
  EXPECT_THAT(error("/v1/messages", R"({"stop_sequences": ["a", 1], "messages": [{"role": "user", "content": "a"}]})"),
              StartsWith("stop_sequences[1] is"));
  EXPECT_THAT(error("/v1/messages", R"({"system": "a", "messages": [{"role": "user", "content": [
                  {"type": "image", "source": {"type": "base64", "data": "AA"}}]}]})"),
              AllOf(StartsWith("messages[0].content[0].source.data is"), HasSubstr("takes no images")));
  EXPECT_THAT(error("/v1/messages", R"({"messages": [{"role": "user", "content": [
                  {"type": "image", "source": {"type": "url", "url": "https://example.invalid/a"}}]}]})"),
              HasSubstr("opens no URL"));
  EXPECT_THAT(error("/v1/messages", R"({"output_config": {"format": {"schema": {"type": "object"}}},
                  "messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "{"}]})"),
              StartsWith("output_config.format.schema cannot"));
  EXPECT_THAT(error("/v1/responses", R"({"input": "a", "guided_regex": "[[:alpha:]]"})"), HasSubstr("POSIX"));
  EXPECT_THAT(error("/api/generate", R"({"prompt": "a", "options": {"mirostat": 2}})"),
              StartsWith("options.mirostat is"));
}

TEST(OtherApis, APromptPastTheContextIsCountedAndRefusedAsEachAgentExpects) {
  ScriptedService service("{{ messages[0].content }}");
  const OrderedJson messages = {{{"role", "user"}, {"content", std::string(5000, 'a')}}};
  EXPECT_EQ(Json(service.Post({{"messages", messages}}, "/v1/messages/count_tokens").body)["input_tokens"], 5001);
  EXPECT_THAT(service.Post({{"messages", messages}}, "/v1/messages").body, HasSubstr("prompt is too long"));
  EXPECT_EQ(service.Post({{"input", messages}}, "/v1/responses").status, 400);
  const OrderedJson last = EventsOf(service.Post({{"input", messages}, {"stream", true}}, "/v1/responses")).back();
  EXPECT_EQ(last["type"], "response.failed");
  EXPECT_EQ(last["response"]["error"]["code"], "context_length_exceeded");
}

TEST(OtherApis, EachStreamSendsEventsWhileItWaitsAndEndsWithItsOwnError) {
  const std::tuple<ApiReader, const char*, const char*> apis[] = {
      {anthropic::Read, "event: ping\n", "event: error\n"},
      {responses::Read, "event: response.in_progress\n", "event: response.failed\n"},
      {ollama::ReadChat, R"("done":false)", R"({"error":"lost)"}};
  const OrderedJson body = Json(R"({"input": "a", "messages": [{"role": "user", "content": "a"}]})");
  for (const auto& [read, heartbeat, failure] : apis) {
    const Client client = {.poll_interval = std::chrono::milliseconds(1), .heartbeat_interval = {}};
    UnsentBudget budget = {1 << 20};
    const auto mailbox = std::make_shared<Mailbox>(client.is_gone, /*streams=*/true, client.poll_interval, budget);
    auto replies = std::make_unique<ReplyStream>(CompletionRequest{.prompts = {{{1}}}}, mailbox, nullptr);
    const Response response = WriteReply(read(Field(body), "m").writer, std::move(replies), /*streams=*/true, client);
    response.stream->Next();
    EXPECT_THAT(response.stream->Next().value_or(""), HasSubstr(heartbeat));
    mailbox->End(0, absl::UnavailableError("lost; retry"));
    EXPECT_THAT(response.stream->Next().value_or(""), HasSubstr(failure));
    EXPECT_EQ(response.stream->Next(), std::nullopt);
  }
}

}  // namespace
}  // namespace gemcut::service::other_apis
