// Whatever the server can have said, and whatever an interrupted agent leaves, gives a prompt.
#include <random>

#include "runtime/service/chat_history.h"
#include "runtime/text/jinja/evaluator.h"
#include "runtime/text/jinja/json.h"
#include "runtime/text/jinja/parser.h"
#include "tests/runtime/service/prompt_reader.h"
#include "tests/support/patterns.h"

namespace gemcut::service::histories {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;
using Templates = std::map<std::string, std::string>;

// Prints each message and its calls, unless `refused` holds for one.
std::string Strict(std::string_view refused, std::string_view printed = "true") {
  return Cat("{% for m in messages %}{{ raise_exception('no') if ", refused, " }}{% if ", printed,
             " %}[{{ m.role }}:{{ m.content }}{% for c in m.tool_calls or [] %}"
             "<{{ c.function.name }}{{ c.function.arguments | tojson }}>{% endfor %}]{% endif %}{% endfor %}");
}

const std::string kAlternates = Strict("m.role != ['user', 'assistant'][loop.index0 % 2] or m.tool_calls");
const std::string kOneCall = Strict("(m.tool_calls or []) | length > 1");
const std::string kObjectsOnly = Strict("(m.tool_calls or []) | selectattr('function.arguments', 'string') | list");
const std::string kNothingEmpty = Strict("not m.content and not m.tool_calls");
const std::string kAnswersFirst = Strict("m.role == 'user' and not loop.first and loop.previtem.role == 'tool'");
const std::string kDropsStrayResults = Strict(
    "false", "m.role != 'tool' or not loop.first and (loop.previtem.tool_calls or loop.previtem.role == 'tool')");
const std::string kSystemFirst = Strict("m.role == 'system' and not loop.first");
const std::string kPartsOnly = "{% for m in messages %}[{% for p in m.content %}{{ p.text }}{% endfor %}]{% endfor %}";

Templates OwnTemplates() {
  Templates all;
  for (const std::string& source : {kAlternates, kOneCall, kObjectsOnly, kNothingEmpty, kAnswersFirst,
                                    kDropsStrayResults, kSystemFirst, kPartsOnly}) {
    all[source] = source;
  }
  for (const char* name : {"mistral-v1", "mistral-v3", "mistral-v7-tekken", "mistral-v13-tekken"}) all[name] = name;
  return all;
}

Templates PublishedTemplates() {
  Templates all;
  for (const std::filesystem::path& file : std::filesystem::recursive_directory_iterator(SharedData("templates"))) {
    if (file.extension() == ".jinja") all[file.string()] = Must(ReadFile(file, 1 << 20));
    if (file.filename() != "tokenizer_config.json") continue;
    all[file.string()] = OrderedJson::parse(Must(ReadFile(file, 1 << 20)))["chat_template"];
  }
  return all;
}

struct RandomHistory {
  explicit RandomHistory(uint32_t seed) : random(seed) {
    for (size_t left = 1 + Below(8); left > 0; --left) {
      const char* role = std::array{"user", "user", "assistant", "assistant", "assistant", "tool", "system"}[Below(7)];
      role == std::string_view("assistant") ? AddReply() : Add(role);
    }
  }

  size_t Below(size_t count) { return random() % count; }

  std::string Word(bool is_kept) {
    std::string word = Cat("w", words++, ".");
    if (is_kept) kept.push_back(word);
    return word;
  }

  OrderedJson Content(bool is_kept) {
    const size_t kind = Below(12);
    if (kind < 2) return kind == 0 ? "" : " \n";
    if (kind > 2) return Word(is_kept);
    has_parts = true;
    return {{{"type", "text"}, {"text", Word(is_kept)}}, {{"type", "text"}, {"text", Word(is_kept)}}};
  }

  void Add(const char* role, const OrderedJson& call_id = "unknown") {
    messages.push_back({{"role", role}, {"content", Content(true)}});
    if (role == std::string_view("tool")) messages.back()["tool_call_id"] = call_id;
  }

  void AddReply() {
    constexpr std::array kCut = {"<|tool_call>call:w", "[TOOL_CALLS]sky[ARGS]{\"a", "<tool_call>\n{", "a</think>"};
    constexpr std::array kArguments = {R"({"a": [1, null]})", R"({"a": "b"})", R"({"a": "b)", "", "[1]", "null"};
    const size_t kind = Below(6);
    OrderedJson reply = {{"role", "assistant"}};
    reply["content"] = kind == 0 ? OrderedJson() : kind == 1 ? OrderedJson(kCut[Below(4)]) : Content(false);
    if (Below(4) == 0) reply["reasoning_content"] = Word(false);
    OrderedJson& calls = reply["tool_calls"] = OrderedJson::array();
    for (size_t left = Below(2) * Below(4); left > 0; --left) {
      const OrderedJson function = {{"name", Below(4) == 0 ? "no such" : "sky"}, {"arguments", kArguments[Below(6)]}};
      calls.push_back({{"id", Cat("call_", words++)}, {"type", "function"}, {"function", function}});
    }
    messages.push_back(reply);
    for (const OrderedJson& call : calls) {
      if (Below(5) != 0) Add("tool", call["id"]);
    }
  }

  std::mt19937 random;
  OrderedJson messages = OrderedJson::array();
  std::vector<std::string> kept;  // What the system, the user and the tools said.
  int words = 0;
  bool has_parts = false;
};

// What the template alone makes of the messages, or nothing if it fails.
std::string Unrepaired(const jinja::Template& parsed, const ChatTemplate& chat, const OrderedJson& messages) {
  static const PromptReader kTextOnly("{{ messages[0].content }}");
  const MediaList none;
  MediaParts media(kTextOnly.model(), none);
  std::set<std::string> ids;
  OrderedJson variables = OrderedJson::parse(
      R"({"bos_token": "<bos>", "eos_token": "<eos>", "add_generation_prompt": true, "tools": null})");
  variables["messages"] = ReadHistory(Field(messages), chat, ids, media);
  try {
    const jinja::Budget budget;
    return std::string(jinja::Render(parsed, jinja::FromJson(variables).entries()).view());
  } catch (const jinja::Error&) {
    return "";
  }
}

OrderedJson WithOtherArguments(OrderedJson messages) {
  for (OrderedJson& message : messages) {
    if (!message.contains("tool_calls")) continue;
    for (OrderedJson& call : message["tool_calls"]) call["function"]["arguments"] = R"({"other": 1})";
  }
  return messages;
}

void ExpectEveryHistoryGoesOn(const Templates& templates) {
  constexpr uint32_t kHistories = 60;
  uint32_t seed = 0;
  for (const auto& [name, source] : templates) {
    const PromptReader reader(source);
    const ChatTemplate chat = Must(reader.model().chat);
    const jinja::Template parsed = jinja::Parse(chat.source());
    for (const uint32_t end = seed + kHistories; seed < end; ++seed) {
      const RandomHistory history(seed);
      SCOPED_TRACE(Cat(name, "\n", history.messages.dump()));
      const auto keeps_all = [&](const std::string& text) {
        return std::ranges::all_of(history.kept, [&](const std::string& word) { return text.find(word) != text.npos; });
      };
      OrderedJson body = {{"messages", history.messages}};
      const std::string prompt = reader.Prompt(body);
      ASSERT_THAT(prompt, StartsWith("<bos>"));
      ASSERT_TRUE(keeps_all(prompt)) << prompt;
      const std::string plain = Unrepaired(parsed, chat, history.messages);
      const bool has_date = source.find("strftime_now") != source.npos;
      const OrderedJson other_calls = WithOtherArguments(history.messages);
      const bool drops_calls = other_calls != history.messages && Unrepaired(parsed, chat, other_calls) == plain;
      if (!history.has_parts && !has_date && keeps_all(plain) && !drops_calls) ASSERT_THAT(prompt, EndsWith(plain));

      if (seed % 2 == 0) continue;
      body["tools"] = OrderedJson::parse(R"([{"type": "function", "function": {"name": "sky"}}])");
      const std::string with_tools = reader.Prompt(body);
      ASSERT_TRUE(with_tools.starts_with("<bos>") && keeps_all(with_tools)) << with_tools;
    }
  }
}

TEST(RandomHistories, GoOnWithNothingLostUnderStrictAndBuiltInTemplates) { ExpectEveryHistoryGoesOn(OwnTemplates()); }

TEST(RandomHistories, GoOnWithNothingLostUnderEveryPublishedTemplate) {
  SKIP_WITHOUT_SHARED_DATA();
  ASSERT_EQ(PublishedTemplates().size(), 20);
  ExpectEveryHistoryGoesOn(PublishedTemplates());
}

// Each word is a message: a role's initial, and its text. "c" calls once for each further letter, and "t" answers one.
std::string PromptFor(std::string_view source, const std::vector<std::string>& words, std::string_view arguments = "") {
  const std::map<char, std::string> roles = {{'s', "system"}, {'u', "user"}, {'a', "assistant"}, {'t', "tool"}};
  OrderedJson messages;
  for (const std::string& word : words) {
    const std::string text = word.substr(1);
    if (word[0] != 'c') {
      messages.push_back({{"role", roles.at(word[0])}, {"content", text}, {"tool_call_id", text}});
      continue;
    }
    messages.push_back({{"role", "assistant"}});
    for (const char letter : text) {
      const std::string name(1, letter);
      messages.back()["tool_calls"].push_back({{"id", name}, {"function", {{"name", name}, {"arguments", arguments}}}});
    }
  }
  return PromptReader(source).Prompt({{"messages", messages}}).substr(std::size("<bos>") - 1);
}

TEST(History, GetsOnlyTheRepairsThatItsTemplateNeeds) {
  EXPECT_EQ(PromptFor(kObjectsOnly, {"u1", "u2", "cx"}, "{\"a"),
            R"([user:1][user:2][assistant:<x{"invalid_json": "{\"a"}>])");
  EXPECT_EQ(PromptFor(kOneCall, {"u1", "s2", "cxy", "ty", "tx"}),
            "[user:1][system:2][assistant:<x{}>][tool:x][assistant:<y{}>][tool:y]");
  EXPECT_EQ(PromptFor(kAnswersFirst, {"u1", "a", "cx", "tx", "u2"}),
            "[user:1][assistant:][assistant:<x{}>][tool:x][assistant:(interrupted)][user:2]");
  EXPECT_EQ(PromptFor(kDropsStrayResults, {"u1", "a2", "tx"}), "[user:1][assistant:2][user:Tool result: x]");
  EXPECT_EQ(PromptFor(kNothingEmpty, {"u1", "a", "u"}), "[user:1][user:(empty)]");
  EXPECT_EQ(PromptFor(kAlternates, {"cx", "tx", "u1"}),
            "[user:(empty)][assistant:Tool call (x): {}][user:Tool result (x): x\n\n1]");
}

TEST(History, ALaterSystemMessageLeavesEarlierTurnsAsTheyWere) {
  Templates templates = {{"alternates", kAlternates}, {"first", kSystemFirst}, {"v7", "mistral-v7"}};
  if (std::filesystem::exists(SharedData("."))) templates.merge(PublishedTemplates());
  for (const auto& [name, source] : templates) {
    // Mistral's of version 3 move the leading system text to the last turn.
    const bool moves_system = source.find("loop.last and system_message") != source.npos;
    std::vector<std::string> words = {moves_system ? "uRules" : "sRules", "uFirst"};
    const std::string before = PromptFor(source, words);
    words.insert(words.end(), {"aReply", "sReminder", "uSecond"});
    const std::string after = PromptFor(source, words);
    EXPECT_THAT(after, StartsWith(before.substr(0, before.find("First") + 5))) << name;
    EXPECT_THAT(after, MatchesPattern("[^]*Reply[^]*Reminder[^]*Second[^]*")) << name;
  }
}

TEST(History, TextCutInsideACharacterGetsAReplacementCharacter) {
  const PromptReader reader("{{ messages[0].content }}");
  for (const auto& [sent, read] : std::vector<std::pair<std::string, std::string>>{
           {R"(a\ud83d)", "a\uFFFD"},
           {R"(\uDE00b\ud83d\ud83d\ude00\ud83d\n)", "\uFFFDb\uFFFD😀\uFFFD\n"},
           {R"(\\ud83d\u00e9)", "\\ud83dé"},
           {"é\xF0\x9F\x98", "é\uFFFD"},
           {"\x98\x80z\xFF", "\uFFFD\uFFFDz\uFFFD"}}) {
    EXPECT_EQ(reader.PromptOf(Cat(R"({"messages": [{"role": "user", "content": ")", sent, R"("}]})")), "<bos>" + read);
  }
}

TEST(History, TakesMessagesAsOtherServicesWriteThem) {
  const PromptReader reader(Strict("false") + "{{ messages[1].reasoning_content }}{{ messages[0].lang }}");
  EXPECT_EQ(reader.PromptOf(R"({"messages": [{"role": "user", "content": "1", "lang": "nl"},
      {"role": "assistant", "content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}],
       "function_call": {"name": "f", "arguments": "{\"a\": 1}"}},
      {"role": "function", "content": {"b": 2}}, {"role": "tool", "content": null},
      {"role": "assistant", "content": null, "refusal": "No"}]})"),
            R"(<bos>[user:1][assistant:<f{"a": 1}>][tool:{"b":2}][tool:][assistant:No]Hmnl)");
  EXPECT_THAT(reader.PromptOf(R"({"messages": [{"role": "assistant", "audio": {"id": "a"}}]})"),
              HasSubstr("messages[0].audio! "));
}

}  // namespace
}  // namespace gemcut::service::histories
