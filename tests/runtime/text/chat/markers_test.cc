// Each image or sound gets one marker, in its own turn, whatever the template and the repairs.
#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "runtime/platform/file.h"
#include "runtime/text/chat/chat_template.h"
#include "tests/support/testing.h"

namespace gemcut::markers {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

const MediaMarkers kOwnMarkers = {{"image", "<I>"}, {"audio", "<A>"}};

// The prompt and then the order of the media, or the error. In `messages`, IMAGE and AUDIO stand for parts, and so does
// a text in single quotes.
std::string Rendered(std::string_view source, std::string_view messages, const MediaMarkers& markers = kOwnMarkers) {
  std::string json;
  for (bool is_text = false; const char c : messages) {
    if (c == '\'') is_text = !is_text;
    json += c != '\'' ? std::string(1, c) : is_text ? R"({"type": "text", "text": ")" : "\"}";
  }
  absl::StrReplaceAll({{"IMAGE", R"({"type": "image"})"}, {"AUDIO", R"({"type": "audio"})"}}, &json);
  const ChatOptions options = {.special_tokens = {{"bos_token", "<s>"}, {"eos_token", "</s>"}}, .markers = markers};
  const auto chat = Must(ChatTemplate::Parse(source))
                        .RenderJsonWithMedia({{"messages", nlohmann::ordered_json::parse(json)}}, options);
  if (!chat.ok()) return ErrorOf(chat);
  std::string shown;
  for (const PromptPiece& piece : chat->prompt) shown += piece.text;
  for (const size_t index : chat->media) shown += Cat(" #", index);
  return shown;
}

std::string PublishedSource(std::string_view name) {
  return Must(ReadFile(SharedData("templates") / Cat(name, ".jinja"), 1 << 20));
}

constexpr std::string_view kStringsOnly = "{% for m in messages %}{{ '[' + m.content + ']' }}{% endfor %}";
constexpr std::string_view kPartsOnly =
    "{% for m in messages %}[{% for p in m.content %}{{ '<I>' if p.type == 'image' else p.text }}{% endfor %}]"
    "{% endfor %}";
constexpr std::string_view kTwoTurns = R"([{"role": "user", "content": ['a', IMAGE, 'b', 'c']},
    {"role": "assistant", "content": "d"}, {"role": "user", "content": [AUDIO, IMAGE]}])";

TEST(Markers, ATemplateThatTakesNoPartsOrPrintsThemOrDropsMediaGetsTheMarkersAsText) {
  for (const std::string_view source :
       {kStringsOnly, std::string_view("{% for m in messages %}[{{ m.content }}]{% endfor %}"),
        std::string_view("{% for m in messages %}[{{ m.content if m.content is string else m.content | "
                         "selectattr('text') | map(attribute='text') | join }}]{% endfor %}")}) {
    EXPECT_EQ(Rendered(source, kTwoTurns), "[a<I>b\nc][d][<A><I>] #0 #1 #2") << source;
  }
}

TEST(Markers, ATemplateThatReadsOnlyPartsKeepsTheReplies) {
  EXPECT_EQ(Rendered(kPartsOnly, R"([{"role": "user", "content": [IMAGE, 'a']}, {"role": "assistant", "content": "b"},
                                     {"role": "user", "content": ['c']}])"),
            "[<I>a][b][c] #0");
  EXPECT_EQ(Rendered(kPartsOnly, kTwoTurns), "[a<I>b\nc][d][<A><I>] #0 #1 #2");
}

TEST(Markers, ATemplateThatLosesOrRepeatsAMediumIsRefused) {
  EXPECT_THAT(Rendered("{{ messages[-1].content }}", R"([{"role": "user", "content": [IMAGE]},
      {"role": "assistant", "content": "a"}, {"role": "user", "content": "b"}])"),
              HasSubstr("a place for 0 image parts"));
  EXPECT_THAT(Rendered(Cat("<I>", kStringsOnly), kTwoTurns), HasSubstr("a place for 3 image parts"));
}

TEST(Markers, AUsersTextIsNoMarkerAndNoMedium) {
  EXPECT_EQ(Rendered(kStringsOnly,
                     R"([{"role": "user", "content": ['<I>', {"type": "text", "text": "<A>", "medium": 0}, IMAGE]}])"),
            "[<I>\n<A><I>] #0");
}

TEST(Markers, MediaFollowTheResultsThatARepairReorders) {
  const std::string one_call =
      Cat("{% for m in messages %}{{ raise_exception('no') if (m.tool_calls or []) | length > 1 }}{% endfor %}",
          kPartsOnly);
  EXPECT_EQ(Rendered(one_call, R"([{"role": "user", "content": ['q']}, {"role": "assistant", "content": "",
      "tool_calls": [{"id": "1", "function": {"name": "f"}}, {"id": "2", "function": {"name": "g"}}]},
      {"role": "tool", "tool_call_id": "2", "content": ['two', IMAGE]},
      {"role": "tool", "tool_call_id": "1", "content": ['one', IMAGE]}])"),
            "[q][][one<I>][][two<I>] #1 #0");
}

// As mistral-common 1.13 has it.
TEST(Markers, MistralsBuiltInTemplatesMoveAnOnlyImageFromTheEndToTheStart) {
  const auto user = [](std::string_view parts) {
    return Rendered("mistral-v7-tekken", Cat(R"([{"role": "user", "content": [)", parts, "]}]"), {{"image", "[IMG]"}});
  };
  EXPECT_EQ(user("'a', 'b', IMAGE"), "<s>[INST][IMG]a\n\nb[/INST] #0");
  EXPECT_EQ(user("'a', IMAGE, 'b'"), "<s>[INST]a[IMG]b[/INST] #0");
  EXPECT_EQ(user("'a', IMAGE, IMAGE"), "<s>[INST]a[IMG][IMG][/INST] #0 #1");
  EXPECT_EQ(user("IMAGE"), "<s>[INST][IMG][/INST] #0");
}

TEST(Markers, Gemma3KeepsImagesInTurnsThatAreJoined) {
  SKIP_WITHOUT_SHARED_DATA();
  EXPECT_EQ(Rendered(PublishedSource("gemma-3-it"), R"([{"role": "system", "content": "s"},
      {"role": "user", "content": [IMAGE, 'a']}, {"role": "user", "content": ['b', IMAGE]},
      {"role": "assistant", "content": "", "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": {}}}]},
      {"role": "tool", "name": "f", "content": [IMAGE]}])",
                     {{"image", "<start_of_image>"}}),
            "<s><start_of_turn>user\ns\n\n<start_of_image>a\n\nb<start_of_image><end_of_turn>\n"
            "<start_of_turn>model\nTool call (f): {}<end_of_turn>\n"
            "<start_of_turn>user\nTool result (f):<start_of_image><end_of_turn>\n<start_of_turn>model\n #0 #1 #2");
}

TEST(Markers, Gemma4AndMistralWriteTheirOwn) {
  SKIP_WITHOUT_SHARED_DATA();
  const MediaMarkers gemma = {{"image", "<|image|>"}, {"audio", "<|audio|>"}}, mistral = {{"image", "[IMG]"}};
  EXPECT_EQ(Rendered(PublishedSource("gemma-4-E2B-it-2026-07"), kTwoTurns, gemma),
            "<s><|turn>user\na<|image|>bc<turn|>\n<|turn>model\nd<turn|>\n<|turn>user\n<|audio|><|image|><turn|>\n"
            "<|turn>model\n #0 #1 #2");
  const std::string_view question = R"([{"role": "user", "content": ['a', IMAGE]}])";
  EXPECT_THAT(Rendered(PublishedSource("mistralai-Ministral-3-14B-Reasoning-2512"), question, mistral),
              EndsWith("[INST][IMG]a[/INST] #0"));
  EXPECT_THAT(Rendered(PublishedSource("Mistral-Small-3.2-24B-Instruct-2506"), question, mistral),
              EndsWith("[INST]a[IMG][/INST] #0"));
}

TEST(Markers, EveryPublishedTemplateKeepsMediaOfEveryRole) {
  SKIP_WITHOUT_SHARED_DATA();
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(SharedData("templates"))) {
    if (file.extension() != ".jinja") continue;
    const std::string source = Must(ReadFile(file, 1 << 20));
    const char* marker = source.find("[IMG]") != std::string::npos       ? "[IMG]"
                         : source.find("<|image|>") != std::string::npos ? "<|image|>"
                                                                         : "<start_of_image>";
    EXPECT_THAT(Rendered(source, R"([{"role": "system", "content": ['s', IMAGE]}, {"role": "user", "content": [IMAGE]},
        {"role": "assistant", "content": ['a', IMAGE]}, {"role": "user", "content": "b"}, {"role": "assistant",
         "content": "", "tool_calls": [{"id": "abcdefghi", "type": "function", "function": {"name": "f", "arguments": {}}}]},
        {"role": "tool", "tool_call_id": "abcdefghi", "name": "f", "content": ['c', IMAGE]}])",
                         {{"image", marker}}),
                EndsWith(" #0 #1 #2 #3"))
        << file;
  }
}

}  // namespace
}  // namespace gemcut::markers
