#include "runtime/text/toolcalls/call_splitter.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

constexpr std::string_view kGemma = "<|tool_call>", kQwen = "<tool_call>", kList = "[TOOL_CALLS]";
constexpr std::string_view kNamed = "[TOOL_CALLS] [ARGS]", kWithId = "[TOOL_CALLS] [CALL_ID]";

struct CallCase {
  std::string_view chat_template, written;
  std::string_view text;
  std::vector<ToolCall> calls = {};
};

// Whole, cut in two at every byte, and a byte at a time.
void ExpectSplit(const CallCase& expected) {
  const std::string_view written = expected.written;
  for (size_t cut = 0; cut <= written.size() + 1; ++cut) {
    CallSplitter splitter(*ToolStyleOf(expected.chat_template));
    TextAndCalls all;
    const auto add = [&](const TextAndCalls& more) {
      all.text += more.text;
      all.calls.insert(all.calls.end(), more.calls.begin(), more.calls.end());
    };
    for (size_t at = 0, end = 0; at < written.size(); at = end) {
      end = cut > written.size() ? at + 1 : at < cut ? cut : written.size();
      add(splitter.Push(written.substr(at, end - at)));
    }
    add(splitter.Flush());
    ASSERT_EQ(all.text, expected.text) << "cut at " << cut;
    ASSERT_EQ(all.calls.size(), expected.calls.size()) << written << ", cut at " << cut;
    for (size_t i = 0; i < all.calls.size(); ++i)
      ASSERT_TRUE(all.calls[i] == expected.calls[i]) << all.calls[i].arguments;
  }
}

TEST(Calls, GemmasArgumentsBecomeJsonHoweverTheStreamIsCut) {
  ExpectSplit(
      {kGemma,
       R"(Sure.<|tool_call>call:find{deep:{a:[1,-2.5,{b:true}],c:null},q:<|"|>a}, "b":<tool_call|><|"|>}<tool_call|>)",
       "Sure.",
       {{"find", R"({"deep":{"a":[1,-2.5,{"b":true}],"c":null},"q":"a}, \"b\":<tool_call|>"})"}}});
  ExpectSplit({kGemma,
               R"(<|tool_call>call:a{x:"p,}",y:'it\'s'}<tool_call|><|tool_call>call:b{}<tool_call|>)",
               "",
               {{"a", R"({"x":"p,}","y":"it's"})"}, {"b", "{}"}}});
}

TEST(Calls, WhatCannotBeReadComesBackAsText) {
  for (const std::string_view written :
       {R"(<|tool_call>call:f{city:<|"|>Oslo}<tool_call|>)", R"(<|tool_call>call:f{city:Oslo<|"|>}<tool_call|>)",
        "<|tool_call>call:f{a:1", "<|tool_call>f{}", "a <|tool_cal", "<|tool_call><|tool_call>"}) {
    ExpectSplit({kGemma, written, written});
  }
  const std::string deep = Cat("<|tool_call>call:f{a:", std::string(70, '['), std::string(70, ']'), "}");
  ExpectSplit({kGemma, deep, deep});
  ExpectSplit({kQwen, R"(<tool_call>{"arguments": {}}</tool_call>)", R"(<tool_call>{"arguments": {}}</tool_call>)"});
}

TEST(Calls, QwensAndMistralsAreReadToo) {
  const ToolCall oslo = {"weather", R"({"city":"Oslo"})"}, clock = {"clock", "{}"};
  ExpectSplit(
      {kQwen,
       "Let me see.\n\n<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": \"Oslo\"}}\n</tool_call>\n"
       "<tool_call>\n{\"name\": \"clock\", \"arguments\": \"{}\"}\n</tool_call>",
       "Let me see.",
       {oslo, clock}});
  ExpectSplit(
      {kList,
       R"([TOOL_CALLS] [{"name": "weather", "arguments": {"city": "Oslo"}}, {"name": "clock", "id": "a1b2c3d4e"}])",
       "",
       {oslo, {"clock", "{}", "a1b2c3d4e"}}});
  ExpectSplit({kNamed, R"([TOOL_CALLS]weather[ARGS]{"city": "Oslo"}[TOOL_CALLS]clock[ARGS]{})", "", {oslo, clock}});
  ExpectSplit({kWithId, "[TOOL_CALLS]clock[CALL_ID]a1b2c3d4e[ARGS]{}", "", {{"clock", "{}", "a1b2c3d4e"}}});
}

}  // namespace
}  // namespace gemcut
