#include "runtime/platform/file.h"
#include "tests/runtime/service/scripted_service.h"
#include "tests/support/patterns.h"

namespace gemcut::service {
namespace {

using testing::HasSubstr;
using testing::Not;

// Shows all that it is given. Only a comment makes it a family's.
std::string Showing(std::string_view markers) {
  return Cat("{# ", markers, " #}{{ tools|tojson }}{{ messages|tojson }}");
}

OrderedJson WithTools(std::string_view more = "{}") {
  OrderedJson body = OrderedJson::parse(R"({"tools": [
      {"type": "function", "function": {"name": "weather", "description": "Forecasts.", "parameters": {"type": "object",
          "properties": {"city": {"type": "string", "description": "Where"}}, "required": ["city"]}}},
      {"type": "function", "function": {"name": "clock"}}]})");
  body.update(OrderedJson::parse(more));
  return body;
}

std::string Said(ScriptedService& service, const OrderedJson& body, std::string_view written) {
  return ScriptedService::Summary(service.Chat(body, written));
}

const OrderedJson kPlainChat = OrderedJson::object();

struct Family {
  std::string_view markers, file;
  std::string_view weather, both;  // As the model writes one call, and two.
};
constexpr Family kFamilies[] = {
    {"<|tool_call>", "gemma-4-E2B-it-2026-07.jinja", R"(<|tool_call>call:weather{city:<|"|>Oslo<|"|>}<tool_call|>)",
     R"(<|tool_call>call:weather{city:<|"|>Oslo<|"|>}<tool_call|><|tool_call>call:clock{}<tool_call|>)"},
    {"<tool_call>", "Qwen-Qwen3-0.6B.jinja",
     "<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": \"Oslo\"}}\n</tool_call>",
     "<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": \"Oslo\"}}\n</tool_call>\n"
     "<tool_call>\n{\"name\": \"clock\", \"arguments\": {}}\n</tool_call>"},
    {"[TOOL_CALLS]", "mistralai-Mistral-Nemo-Instruct-2407.jinja",
     R"([TOOL_CALLS][{"name": "weather", "arguments": {"city": "Oslo"}, "id": "a1b2c3d4e"}])",
     R"([TOOL_CALLS][{"name": "weather", "arguments": {"city": "Oslo"}}, {"name": "clock", "arguments": {}}])"},
    {"[TOOL_CALLS][ARGS]", "mistralai-Ministral-3-14B-Reasoning-2512.jinja",
     R"([TOOL_CALLS]weather[ARGS]{"city": "Oslo"})",
     R"([TOOL_CALLS]weather[ARGS]{"city": "Oslo"}[TOOL_CALLS]clock[ARGS]{})"},
    {"[TOOL_CALLS][CALL_ID]", "Mistral-Small-3.2-24B-Instruct-2506.jinja",
     R"([TOOL_CALLS]weather[CALL_ID]a1b2c3d4e[ARGS]{"city": "Oslo"})",
     R"([TOOL_CALLS]weather[CALL_ID]a1b2c3d4e[ARGS]{"city": "Oslo"}[TOOL_CALLS]clock[CALL_ID]a1b2c3d4e[ARGS]{})"}};

constexpr std::string_view kOneCall = R"(||weather({"city":"Oslo"})|tool_calls)";
constexpr std::string_view kTwoCalls = R"(||weather({"city":"Oslo"})clock({})|tool_calls)";

TEST(Tools, EachFamilysCallsAreReadStreamedOrNot) {
  for (const Family& family : kFamilies) {
    SCOPED_TRACE(family.markers);
    ScriptedService service(Showing(family.markers));
    const OrderedJson choice = service.Chat(WithTools(), family.both);
    EXPECT_EQ(ScriptedService::Summary(choice), kTwoCalls);
    const OrderedJson& calls = choice["message"]["tool_calls"];
    EXPECT_THAT(calls[0]["id"].get<std::string>(), MatchesPattern("[0-9A-Za-z]{9}"));
    EXPECT_NE(calls[0]["id"], calls[1]["id"]);
    EXPECT_EQ(Said(service, WithTools(R"({"parallel_tool_calls": false})"), family.both), kOneCall);
    EXPECT_EQ(Said(service, WithTools(), "No need."), "|No need.||stop");
  }
}

constexpr std::string_view kWithoutTools = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}";

TEST(Tools, AreDescribedToAModelWhoseTemplateHasNone) {
  ScriptedService service(kWithoutTools);
  const Family& written = kFamilies[1];
  EXPECT_EQ(Said(service, WithTools(), written.both), kTwoCalls);
  EXPECT_EQ(Said(service, WithTools(), "No <tool> need <<"), "|No <tool> need <<||stop");
  service.Chat(WithTools(R"({"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"},
      {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "weather", "arguments": {"city": "Oslo"}}}]},
      {"role": "tool", "tool_call_id": "a", "content": "Snow"}]})"),
               "");
  EXPECT_THAT(service.prompt(), HasSubstr("[system]Be brief.\n\nYou have these tools."));
  EXPECT_THAT(service.prompt(), HasSubstr(R"({"name": "weather", "description": "Forecasts.", "parameters": {"type")"));
  EXPECT_THAT(service.prompt(), testing::EndsWith(Cat("[user]Hi[assistant]", written.weather,
                                                      "[user]<tool_result name=\"weather\">\nSnow\n</tool_result>")));
}

TEST(Tools, EarlierCallsStayInThePromptWhenNoneIsOffered) {
  ScriptedService service(kWithoutTools);
  service.Chat(WithTools(R"({"tool_choice": "none", "messages": [{"role": "user", "content": "Hi"},
      {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "weather", "arguments": {"city": "Oslo"}}}]},
      {"role": "tool", "tool_call_id": "a", "content": "Snow"}]})"),
               "");
  EXPECT_THAT(service.prompt(), HasSubstr(Cat("<bos>[user]Hi[assistant]", kFamilies[1].weather)));
}

TEST(Tools, AMarkerThatIsCutAfterACallIsNoText) {
  const std::string call(kFamilies[1].weather);
  for (const std::string& written : {call.substr(0, call.size() - 4), call + "\n<tool"}) {
    CallSplitter splitter(kDescribedTools);
    const TextAndCalls parts = splitter.Push(written);
    EXPECT_EQ(parts.calls.size(), 1);
    EXPECT_EQ(parts.text + splitter.Flush().text, "");
  }
}

// The marker is spelled in bytes, as by a model that has no token for it.
TEST(Tools, ADescribedCallCannotEscapeItsSchemaAsFreeText) {
  const Tokenizer tokenizer = ByteTokenizer();
  const ReplyShape shape = {.style = &kDescribedTools, .tools = {{"f", {{"required", {"x"}}}, /*is_strict=*/false}}};
  const grammar::Rules rules = Must(ReplyRules(tokenizer, kVocabulary, {}).For(shape, {}));
  const auto allows = [&](std::string_view text) {
    grammar::Automaton automaton(rules.grammar);
    grammar::Automaton::State state = automaton.Start();
    for (const char byte : text) state = automaton.AfterByte(state, byte);
    return automaton.may_end(state);
  };
  const auto call = [](const char* body) { return Cat("So <<tool_call>\n", body, "\n</tool_call>"); };
  EXPECT_TRUE(allows("é <tool_call <tool_cal>"));
  EXPECT_TRUE(allows(call(R"({"name": "f", "arguments": {"x": 1}})")));
  EXPECT_FALSE(allows(call(R"({"name": "f", "arguments": {}})")));
  EXPECT_FALSE(allows(call(R"({"name": "g", "arguments": {"x": 1}})")));
}

TEST(Tools, AChoiceIsEnforcedAndLetsTheFamilysOwnWritingThrough) {
  for (const Family& family : kFamilies) {
    SCOPED_TRACE(family.markers);
    ScriptedService service(Showing(family.markers));
    const OrderedJson required = WithTools(R"({"tool_choice": "required", "reasoning_effort": "none"})");
    EXPECT_EQ(Said(service, required, family.both), kTwoCalls);
    EXPECT_THAT(Said(service, required, "I would rather not."),
                MatchesPattern(R"(\|\|(clock|weather)\(\{.*\}\)\|tool_calls)"));
    EXPECT_EQ(Said(service, WithTools(R"({"tool_choice": {"type": "function", "function": {"name": "clock"}}})"),
                   family.weather),
              "||clock({})|tool_calls");
    EXPECT_EQ(Said(service, WithTools(R"({"tool_choice": "none"})"), "Hello"), "|Hello||stop");
    EXPECT_THAT(service.prompt(), Not(HasSubstr("weather")));
  }
}

TEST(Tools, BesideASchemaTheReplyIsACallOrElseJson) {
  ScriptedService service(Showing(kFamilies[0].markers));
  const OrderedJson body = WithTools(R"({"response_format": {"type": "json_object"}})");
  EXPECT_EQ(Said(service, body, kFamilies[0].weather), kOneCall);
  EXPECT_EQ(Said(service, body, R"({"a": 1} and more)"), R"(|{"a": 1}||stop)");
}

TEST(Tools, ACallThatIsBrokenOrCutComesBackAsText) {
  ScriptedService service(Showing(kFamilies[0].markers));
  const std::string_view broken = R"(<|tool_call>call:weather{city:<|"|>Oslo}<tool_call|>)";
  EXPECT_EQ(Said(service, WithTools(), broken), Cat("|", broken, "||stop"));
  EXPECT_EQ(Said(service, WithTools(R"({"max_tokens": 7})"), broken), "|<|tool_call>call:w||length");
}

OrderedJson Replaying(const OrderedJson& message) {
  OrderedJson body = WithTools();
  body["messages"] = {{{"role", "user"}, {"content", "Hi"}}, message};
  for (const OrderedJson& call : message["tool_calls"]) {
    body["messages"].push_back({{"role", "tool"}, {"tool_call_id", call["id"]}, {"content", "Rain"}});
  }
  return body;
}

const OrderedJson kForeignCall = OrderedJson::parse(R"({"role": "assistant", "content": null, "tool_calls": [
    {"id": "call_from-another_service", "type": "function", "function": {"name": "weather", "arguments": "{\"city\": \"Oslo\"}"}}]})");

TEST(Tools, AnotherServicesIdBecomesTheSameNineCharactersEachTime) {
  ScriptedService service(Showing("[TOOL_CALLS]"));
  service.Chat(Replaying(kForeignCall), "");
  const std::string first = service.prompt();
  const OrderedJson messages = OrderedJson::parse(first.substr(first.find(R"([{"role")")));
  EXPECT_THAT(messages[1]["tool_calls"][0]["id"].get<std::string>(), MatchesPattern("[0-9A-Za-z]{9}"));
  EXPECT_EQ(messages[2]["tool_call_id"], messages[1]["tool_calls"][0]["id"]);
  EXPECT_EQ(messages[2]["name"], "weather");
  EXPECT_EQ(messages[1]["tool_calls"][0]["function"]["arguments"]["city"], "Oslo");
  service.Chat(Replaying(kForeignCall), "");
  EXPECT_EQ(service.prompt(), first);
}

TEST(Tools, ThePublishedTemplatesReplayACallAsTheModelWroteIt) {
  SKIP_WITHOUT_SHARED_DATA();
  for (const Family& family : kFamilies) {
    SCOPED_TRACE(family.file);
    ScriptedService service(Must(ReadFile(SharedData("templates") / family.file, 1 << 20)));
    const OrderedJson choice = service.Chat(WithTools(), family.weather);
    EXPECT_EQ(Said(service, Replaying(choice["message"]), "It rains."), "|It rains.||stop");
    EXPECT_THAT(service.prompt(), HasSubstr(std::string(family.weather)));
    EXPECT_THAT(service.prompt(), HasSubstr("Rain"));
    EXPECT_EQ(Said(service, Replaying(kForeignCall), "It rains."), "|It rains.||stop");
  }
}

TEST(Chat, ACharacterOfFourByteTokensIsNeverSplit) {
  ScriptedService service(Showing(""));
  EXPECT_EQ(Said(service, kPlainChat, "a😀b"), "|a😀b||stop");
  EXPECT_EQ(Said(service, {{"max_tokens", 3}}, "a😀b"), "|a\uFFFD||length");
}

TEST(Chat, AThoughtHasItsOwnFieldAndNoMarkerLeaks) {
  ScriptedService service(Showing(kFamilies[0].markers));
  const std::string_view thoughtful = "<|channel>thought\nHmm.<channel|>Yes.";
  EXPECT_EQ(Said(service, kPlainChat, thoughtful), "Hmm.|Yes.||stop");
  EXPECT_EQ(Said(service, {{"max_tokens", 11}}, thoughtful), "Hm|||length");
  EXPECT_EQ(Said(service, kPlainChat, "<channel|>Yes."), "|Yes.||stop");
  EXPECT_EQ(Said(service, WithTools(), Cat("<|channel>thought\nHmm.", kFamilies[0].weather)), Cat("Hmm.", kOneCall));
  EXPECT_EQ(Said(service, {{"json_schema", {{"type", "boolean"}}}}, "<|channel>thought\nHmm.<channel|>true"),
            "Hmm.|true||stop");
}

TEST(Chat, GemmasThinkingIsSwitchedWithOrWithoutASystemMessage) {
  SKIP_WITHOUT_SHARED_DATA();
  ScriptedService service(Must(ReadFile(SharedData("templates/gemma-4-31B-it-2026-07.jinja"), 1 << 20)));
  for (const char* first : {"system", "user"}) {
    OrderedJson body = {{"messages", {{{"role", first}, {"content", "A"}}, {{"role", "user"}, {"content", "B"}}}}};
    EXPECT_EQ(Said(service, body, "Yes."), "|Yes.||stop");
    EXPECT_THAT(service.prompt(), Not(HasSubstr("<|think|>")));
    body["chat_template_kwargs"] = {{"enable_thinking", true}};
    EXPECT_EQ(Said(service, body, "<|channel>thought\nHmm.<channel|>Yes."), "Hmm.|Yes.||stop");
    EXPECT_THAT(service.prompt(), HasSubstr("<|think|>"));
  }
}

TEST(Chat, RolesThatAPublishedTemplateRefusesAreMerged) {
  SKIP_WITHOUT_SHARED_DATA();
  for (const auto& [file, first, second] : {std::tuple("google-gemma-2-2b-it.jinja", "system", "user"),
                                            {"mistralai-Mistral-Nemo-Instruct-2407.jinja", "user", "user"},
                                            {"gemma-3-it.jinja", "system", "developer"}}) {
    ScriptedService service(Must(ReadFile(SharedData("templates") / file, 1 << 20)));
    OrderedJson messages = {{{"role", first}, {"content", "One"}}, {{"role", second}, {"content", "Two"}}};
    if (std::string_view(second) != "user") messages.push_back({{"role", "user"}, {"content", "Three"}});
    EXPECT_EQ(Said(service, {{"messages", messages}}, "Yes."), "|Yes.||stop");
    EXPECT_THAT(service.prompt(), HasSubstr("One\n\nTwo")) << file;
  }
}

TEST(Chat, ATemplatesRefusalIsA400WithItsReason) {
  ScriptedService service("{{ raise_exception('Only on Sundays') }}");
  const Response response = service.Post(OrderedJson::parse(R"({"messages": [{"role": "user", "content": "Hi"}]})"));
  EXPECT_EQ(response.status, 400);
  EXPECT_THAT(response.body, HasSubstr("Only on Sundays"));
}

}  // namespace
}  // namespace gemcut::service
