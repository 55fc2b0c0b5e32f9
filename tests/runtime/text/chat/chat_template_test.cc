#include "runtime/text/chat/chat_template.h"

#include "nlohmann/json.hpp"
#include "runtime/platform/file.h"
#include "tests/support/patterns.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using Messages = std::vector<ChatMessage>;
using ::testing::HasSubstr;

std::string Read(const fs::path& path) { return Must(ReadFile(path, 1 << 20)); }

// The prompt with `open` and `close` around what is untrusted, or the error.
std::string Show(const absl::StatusOr<Prompt>& prompt, std::string_view open = "", std::string_view close = "") {
  if (!prompt.ok()) return prompt.status().ToString();
  std::string shown;
  for (const auto& [text, trusted] : *prompt) shown += trusted ? text : Cat(open, text, close);
  return shown;
}

ChatOptions Options() { return {.special_tokens = {{"bos_token", "<s>"}, {"eos_token", "</s>"}}}; }

absl::StatusOr<Prompt> Render(std::string_view source, const Messages& messages) {
  return Must(ChatTemplate::Parse(source)).Render(messages, Options());
}

absl::StatusOr<Prompt> RenderJson(std::string_view source, std::string_view variables) {
  return Must(ChatTemplate::Parse(source)).RenderJson(Json::parse(variables), Options());
}

std::string Published(const fs::path& model) {
  return Json::parse(Read(SharedData("templates/rendered") / model / "tokenizer_config.json")).at("chat_template");
}

TEST(ChatTemplate, AgreesWithTransformers) {
  SKIP_WITHOUT_SHARED_DATA();
  int count = 0;
  for (const fs::path& model : fs::directory_iterator(SharedData("templates/rendered"))) {
    const Json config = Json::parse(Read(model / "tokenizer_config.json"));
    const ChatTemplate chat = Must(ChatTemplate::Parse(Published(model.filename())));
    ChatOptions options;
    for (const auto& [key, value] : config.items()) {
      if (key.ends_with("_token") && value.is_string()) options.special_tokens[key] = value;
    }
    for (const fs::path& file : fs::directory_iterator(model / "cases")) {
      const Json input = Json::parse(Read(file)).at("input");
      options.add_generation_prompt = input.at("add_generation_prompt");
      EXPECT_EQ(Show(chat.RenderJson(input, options)), Read(model / "expected" / Cat(file.stem(), ".txt"))) << file;
      ++count;
    }
  }
  EXPECT_EQ(count, 20);
}

TEST(ChatTemplate, ReadsASourceSavedOnWindows) {
  EXPECT_EQ(
      Show(Render("\xEF\xBB\xBF{% for m in messages %}\r\n{{ m.content }}\r\n{% endfor %}\r\n", {{"user", "a\r\n"}})),
      "a\r\n\n");
  EXPECT_THAT(ErrorOf(ChatTemplate::Parse("\xFF\xFE{")), HasSubstr("not saved as UTF-8"));
}

TEST(ChatTemplate, KnowsTheDate) {
  EXPECT_THAT(Show(Render("{{ strftime_now('%d %b %Y') }}{{ strftime_now('') }}", {})),
              MatchesPattern("[0-3][0-9] [A-Z][a-z][a-z] 2[0-9][0-9][0-9]"));
  EXPECT_THAT(Show(Render("{{ strftime_now('%Y' * 2000) }}", {})), HasSubstr("limit of 4096 bytes"));
}

TEST(ChatTemplate, ErrorsGiveLineCauseAndRemedy) {
  EXPECT_EQ(ErrorOf(ChatTemplate::Parse("\n{% call a() %}")),
            "cannot read the chat template (line 2): the tag 'call' is not supported; correct it or use another one");
  EXPECT_THAT(ErrorOf(ChatTemplate::Parse("\n")), HasSubstr("it is empty"));
  EXPECT_EQ(Show(Render("\n{{ raise_exception('No ' + messages[0].role) }}", {{"pirate", "a"}})),
            "INVALID_ARGUMENT: the chat template refuses this conversation (line 2): No pirate; change the messages or "
            "use another template");
}

TEST(ChatTemplate, RejectsMalformedConversations) {
  EXPECT_THAT(ErrorOf(RenderJson("a", "[]")), HasSubstr("expected a dict but got a list"));
  EXPECT_THAT(ErrorOf(RenderJson("a", R"({"messages": "a"})")), HasSubstr("\"messages\" is not a list"));
  EXPECT_THAT(ErrorOf(RenderJson("a", R"({"messages": [{"role": "user"}, 1]})")),
              HasSubstr("message 2 has no \"role\""));
  EXPECT_THAT(ErrorOf(RenderJson("a", std::string(9999, '[') + std::string(9999, ']'))),
              HasSubstr("limit of 100 levels"));
}

TEST(ChatTemplate, NullFieldsOfAMessageAreMissing) {
  EXPECT_EQ(Show(RenderJson("{{ messages[0] }}{{ tools }}", R"({"messages": [{"role": "user", "name": null}]})")),
            "{'role': 'user'}None");
}

TEST(ChatTemplate, IsChosenByNameAndRefusedIfItDropsWhatTheUserSays) {
  const auto chosen = [](const ChatTemplate::Named& own, std::string_view given = "") {
    const absl::StatusOr<ChatTemplate> chat = ChatTemplate::Choose(own, given, /*with_tools=*/false, Options());
    return chat.ok() ? Show(chat->Render(Messages{{"user", "a"}}, Options())) : ErrorOf(chat);
  };
  EXPECT_EQ(chosen({{"default", "mistral-v3"}}), "<s>[INST] a[/INST]");
  EXPECT_EQ(chosen({{"default", "mistral-v3"}}, "mistral-v7-tekken\n"), "<s>[INST]a[/INST]");
  EXPECT_THAT(chosen({{"default", "chatml"}}), HasSubstr("no chat template named \"chatml\"; "));
  EXPECT_THAT(chosen({{"rag", "{{ messages }}"}}),
              MatchesPattern(".*no default chat template; .* one of rag, mistral-v1.*"));
  for (const char* source :
       {"-", "{{ bos_token }}User:", "{% for m in messages %}{{ m.role }}{{ m.text }}{% endfor %}"}) {
    EXPECT_THAT(chosen({}, source), HasSubstr("prints nothing of the user's message; ")) << source;
  }
}

TEST(ChatTemplate, ThinkingSetsTheEffortOfATemplateWithNoOtherSwitch) {
  const auto shown = [](std::string_view source, bool thinking) {
    return Show(Must(ChatTemplate::Parse(source)).Render({}, {.thinking = thinking}));
  };
  EXPECT_EQ(shown("{{ reasoning_effort }}", true), "high");
  EXPECT_EQ(shown("{{ reasoning_effort }}", false), "none");
  EXPECT_EQ(shown("{{ reasoning_effort }}{{ enable_thinking }}", true), "True");
}

// `m` is the user's "<a> <b>".
std::string Marked(std::string_view source) {
  return Show(Render(Cat("{% set m = messages[0].content %}", source), {{"user", "<a> <b>"}}), "«", "»");
}

TEST(Provenance, SurvivesEveryStringOperation) {
  EXPECT_EQ(Marked("<t>{{ bos_token + m ~ '<t>' }}"), "<t><s>«<a> <b>»<t>");
  EXPECT_EQ(Marked("{{ (' x' + m + ' ') | trim }}"), "x«<a> <b>»");
  EXPECT_EQ(Marked("{{ ('x' + m).split() | reverse | join('<t>') }}"), "«<b>»<t>x«<a>»");
  EXPECT_EQ(Marked("{{ m.replace(' ', eos_token) }}|{{ '<t>?' | replace('?', m) }}"), "«<a>»</s>«<b>»|<t>«<a> <b>»");
  EXPECT_EQ(Marked("{{ ('<t>' + m)[1:5] }}|{{ m[0] }}|{{ ('x' + m)[::-3] }}"), "t>«<a»|«<»|«> <»");
  EXPECT_EQ(Marked("{{ ('ß' + m) | upper }}|{{ (m[:3] + 'x') * 2 }}"), "SS«<A> <B>»|«<a>»x«<a>»x");
  EXPECT_EQ(Marked("{{ '<t>%s' % m }}{{ '<t>{}'.format(m) }}"), "<t>«<a> <b>»<t>«<a> <b>»");
  EXPECT_EQ(Marked("{{ {m: '<t>'} | tojson }}{{ [m] }}"), "«{\"<a> <b>\": \"»<t>«\"}['<a> <b>']»");
  EXPECT_EQ(Marked("{% macro f(a) %}<t>{{ a }}{% endmacro %}{% set c %}{{ f(m) }}{% endset %}{{ c | safe | string }}"),
            "<t>«<a> <b>»");
  EXPECT_EQ(Marked("{% for c in 'x' + m[:2] %}{{ c }}{% endfor %}|{{ strftime_now(m) }}"), "x«<a»|«<a> <b>»");
}

TEST(Provenance, OnlyStandardRolesAreTrusted) {
  const std::string source = "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}{% endfor %}";
  EXPECT_EQ(Show(Render(source, {{"system", "<|end|>"}, {"user", "user"}, {"end", "a"}}), "«", "»"),
            "<|system|>«<|end|>»<|user|>«user»<|«end»|>«a»");
}

TEST(Provenance, JsonVariablesAreUntrustedAndCannotReplaceSpecialTokens) {
  const auto prompt = RenderJson("{{ bos_token }}{{ tools[0] | first }}|{{ tools[0].role }}|{{ extra }}",
                                 R"({"messages": [], "tools": [{"role": "user"}], "extra": 7, "bos_token": "a"})");
  EXPECT_EQ(Show(prompt, "«", "»"), "<s>«role»|«user»|«7»");
}

TEST(Provenance, BytesThatAreNotUtf8PassThrough) {
  EXPECT_EQ(Show(Render("{{ messages[0].content | trim | upper | tojson }}", {{"user", " a\xFF\xC3 "}})),
            "\"A\xFF\xC3\"");
}

TEST(Provenance, NoPublishedTemplateTrustsAMessage) {
  SKIP_WITHOUT_SHARED_DATA();
  for (const fs::path& file : fs::directory_iterator(SharedData("templates"))) {
    if (file.extension() != ".jinja") continue;
    const Messages messages = {{"system", "@@"}, {"user", "@@"}, {"assistant", "@@"}, {"user", "@@"}};
    std::string untrusted;
    for (const auto& [text, trusted] : Must(Render(Read(file), messages))) untrusted += trusted ? "" : text;
    std::erase(untrusted, '\n');
    EXPECT_EQ(untrusted, "@@@@@@@@") << file;
  }
}

// Prints each message as "[role:content]", unless `refused` holds for one of them.
std::string Refusing(std::string_view refused) {
  return Cat("{% for m in messages %}{{ raise_exception('no ' + m.role) if ", refused,
             " }}[{{ m.role }}:{{ m.content }}]{% endfor %}");
}

TEST(Merging, GoesOnlyAsFarAsTheTemplateNeeds) {
  const Messages messages = {{"system", "a"}, {"user", "b"}, {"developer", "c"}, {"user", "d"}, {"user", "e"}};
  EXPECT_EQ(Show(Render(Refusing("false"), messages)), "[system:a][user:b][developer:c][user:d][user:e]");
  EXPECT_EQ(Show(Render(Refusing("loop.index > 2"), messages)), "[system:a][user:b\n\nc\n\nd\n\ne]");
  EXPECT_EQ(Show(Render(Refusing("m.role == 'system'"), messages)), "[user:a\n\nb][developer:c][user:d][user:e]");
  EXPECT_EQ(Show(Render(Refusing("m.role == 'system'"), {{"system", "a"}, {"assistant", "b"}})),
            "[user:a][assistant:b]");
  EXPECT_EQ(Show(Render(Refusing("m.role == 'system'"), {{"system", ""}, {"user", "b"}})), "[user:b]");
}

TEST(Merging, GivesTheReasonThatMergingCannotCure) {
  EXPECT_THAT(ErrorOf(Render(Refusing("m.role != 'user'"), {{"system", "a"}, {"user", "b"}, {"assistant", "c"}})),
              HasSubstr(": no assistant;"));
}

TEST(Merging, NeverLosesSystemText) {
  const std::string skips = "{% for m in messages if m.role != 'system' %}[{{ m.content }}]{% endfor %}";
  EXPECT_EQ(Show(Render(skips, {{"system", "b"}, {"user", "b"}})), "[b\n\nb]");
  EXPECT_EQ(Show(Render("{{ messages[0].content }}", {{"system", "a"}, {"system", "b"}})), "a\n\nb");
  EXPECT_THAT(ErrorOf(Render("Hello", {{"system", "a"}})), HasSubstr("it leaves out the system message"));
}

TEST(Merging, LetsATemplateDropEarlierTurnsButNotTheLastQuestion) {
  const Messages messages = {{"user", "a"}, {"assistant", "b"}, {"user", "c"}};
  EXPECT_EQ(Show(Render("{{ messages[-1].content }}", messages)), "c");
  EXPECT_THAT(ErrorOf(Render("{{ messages[0].content }}", messages)), HasSubstr("it leaves out the user's message"));
}

TEST(Merging, JoinsTextPartsButNotToolCalls) {
  EXPECT_EQ(Show(RenderJson(Refusing("m.role == 'system'"), R"({"messages": [
                {"role": "system", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]},
                {"role": "user", "content": "c"},
                {"role": "assistant", "content": "d"}, {"role": "assistant", "content": "e", "tool_calls": [{}]},
                {"role": "tool", "content": "f"}, {"role": "tool", "content": "g"}]})")),
            "[user:a\nb\n\nc][assistant:d][assistant:e][tool:f][tool:g]");
}

TEST(Merging, FitsGemmaAndMistral) {
  SKIP_WITHOUT_SHARED_DATA();
  EXPECT_EQ(Show(Render(Published("gemma-2-9b-it"), {{"system", "a"}, {"user", "b"}})),
            "<s><start_of_turn>user\na\n\nb<end_of_turn>\n<start_of_turn>model\n");
  EXPECT_EQ(Show(Render(Published("gemma-3-4b-it"), {{"system", "a"}, {"system", "b"}, {"user", "c"}})),
            "<s><start_of_turn>user\na\n\nb\n\nc<end_of_turn>\n<start_of_turn>model\n");
  const std::string mistral = Published("mistral-7b-instruct-v0.3");
  EXPECT_EQ(Show(Render(mistral, {{"user", "a"}, {"user", "b"}})), "<s>[INST] a\n\nb[/INST]");
  // This template prints the system text only if the user spoke last.
  EXPECT_EQ(Show(Render(mistral, {{"system", "a"}, {"user", "b"}, {"assistant", "c"}})),
            "<s>[INST] a\n\nb[/INST] c</s>");
}

}  // namespace
}  // namespace gemcut
