#include "runtime/artifact/tokenizer_generated.h"
#include "runtime/service/completion_request.h"
#include "tests/runtime/service/prompt_reader.h"

namespace gemcut::service::prompt_fields {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

std::string Turns(std::string_view filter = "") {
  return Cat("{% for m in messages %}{{ m.role }}:{{ m.content", filter,
             " }};{% endfor %}{{ 'assistant:' if add_generation_prompt }}");
}

OrderedJson Asking(std::string_view fields, std::string_view begun = "") {
  OrderedJson body = OrderedJson::parse(fields);
  body["messages"] = {{{"role", "user"}, {"content", "Hi"}}};
  if (!begun.empty()) body["messages"].push_back(OrderedJson::parse(begun));
  return body;
}

constexpr std::string_view kBegun = R"({"role": "assistant", "content": "Oak and "})";
constexpr std::string_view kContinue = R"({"continue_final_message": true})";

TEST(PromptFields, AContinuedMessageEndsThePromptAndIsTrimmedOnlyIfTheTemplateTrims) {
  const PromptReader reader(Turns());
  EXPECT_EQ(reader.Prompt(Asking("{}", kBegun)), "<bos>user:Hi;assistant:Oak and ;assistant:");
  EXPECT_EQ(reader.Prompt(Asking(R"({"add_generation_prompt": false})", kBegun)), "<bos>user:Hi;assistant:Oak and ;");
  for (const OrderedJson& body :
       {Asking(kContinue, kBegun), Asking(R"({"chat_template_kwargs": {"continue_final_message": true}})", kBegun),
        Asking("{}", R"({"role": "assistant", "content": "Oak and ", "prefix": true})"),
        Asking(kContinue, R"({"role": "assistant", "content": [{"type": "text", "text": "Oak and "}]})")}) {
    EXPECT_EQ(reader.Prompt(body), "<bos>user:Hi;assistant:Oak and ");
    EXPECT_EQ(PromptReader(Turns("|trim")).Prompt(body), "<bos>user:Hi;assistant:Oak and");
  }
  EXPECT_THAT(reader.Prompt(Asking(R"({"continue_final_message": true, "add_generation_prompt": true})", kBegun)),
              AllOf(StartsWith("add_generation_prompt! "), HasSubstr("continue_final_message")));
  EXPECT_THAT(PromptReader("{{ messages[0].content }}").Prompt(Asking(kContinue, kBegun)),
              HasSubstr("leaves out the message to continue"));
}

TEST(PromptFields, AReplyKeepsItsLeadingSpaceOnlyInTheMiddleOfAText) {
  const PromptReader reader(Turns());
  const auto position = [&](const OrderedJson& body) {
    return ReadChatRequest(Field(body), reader.model()).options.position;
  };
  EXPECT_EQ(position(Asking(kContinue, kBegun)), StreamDecoder::Position::kContinuation);
  EXPECT_EQ(position(Asking(kContinue, R"({"role": "assistant"})")), StreamDecoder::Position::kStart);
  EXPECT_EQ(position(Asking("{}", kBegun)), StreamDecoder::Position::kStart);
}

TEST(PromptFields, AddSpecialTokensDecidesOnBos) {
  const PromptReader reader(Turns());
  EXPECT_EQ(reader.Prompt(Asking(R"({"add_special_tokens": false})")), "user:Hi;assistant:");
  EXPECT_EQ(reader.PromptOf(R"({"prompt": "a", "add_special_tokens": false})"), "a");
  EXPECT_EQ(reader.PromptOf(R"({"prompt": "a", "add_special_tokens": true})"), "<bos>a");
}

TEST(PromptFields, TheEffortAndDocumentsReachTheTemplate) {
  const PromptReader reader(
      "{{ messages[0].content }} {{ reasoning_effort }} {{ enable_thinking }} {{ documents[0].text if documents }}");
  EXPECT_EQ(reader.Prompt(Asking(R"({"reasoning_effort": "high", "documents": [{"text": "Oak"}]})")),
            "<bos>Hi high True Oak");
  EXPECT_EQ(reader.Prompt(Asking(R"({"reasoning_effort": "none", "documents": []})")), "<bos>Hi none False ");
}

TEST(PromptFields, EachWayToAskForThoughtReachesTheTemplate) {
  const PromptReader both("{{ messages[0].content }} {{ reasoning_effort }} {{ enable_thinking }}");
  EXPECT_EQ(both.Prompt(Asking(R"({"reasoning": {"effort": "none"}})")), "<bos>Hi none False");
  EXPECT_EQ(both.Prompt(Asking(R"({"enable_thinking": false})")), "<bos>Hi  False");
  EXPECT_EQ(both.Prompt(Asking(R"({"reasoning": {"enabled": true}})")), "<bos>Hi  True");
  EXPECT_THAT(both.Prompt(Asking(R"({"reasoning": {"effort": "low"}, "reasoning_effort": "high"})")),
              StartsWith("reasoning.effort! "));
  const PromptReader only_effort("{{ messages[0].content }} {{ reasoning_effort }}");
  EXPECT_EQ(only_effort.Prompt(Asking(R"({"enable_thinking": true})")), "<bos>Hi high");
}

TEST(PromptFields, AnUnknownEffortIsRefusedUnlessTheTemplateTakesIt) {
  const PromptReader reader("{{ messages[0].content }}{{ '!' if reasoning_effort == 'deep' }}");
  EXPECT_EQ(reader.Prompt(Asking(R"({"reasoning_effort": "deep"})")), "<bos>Hi!");
  for (const auto& [fields, param] :
       {std::pair(R"({"reasoning_effort": "off"})", "reasoning_effort"),
        {R"({"reasoning": {"effort": "None"}})", "reasoning.effort"},
        {R"({"chat_template_kwargs": {"reasoning_effort": "off"}})", "chat_template_kwargs.reasoning_effort"}}) {
    EXPECT_THAT(reader.Prompt(Asking(fields)), AllOf(StartsWith(Cat(param, "! ")), HasSubstr("none, minimal")));
  }
}

TEST(PromptFields, InputAndOutputTextAreText) {
  EXPECT_EQ(PromptReader(Turns()).PromptOf(R"({"messages": [
      {"role": "user", "content": [{"type": "input_text", "text": "a"}]},
      {"role": "assistant", "content": [{"type": "output_text", "text": "b"}]}]})"),
            "<bos>user:a;assistant:b;assistant:");
}

TEST(PromptFields, WhatWouldBeIgnoredIsRefusedByName) {
  for (const auto& [fields, param] :
       {std::pair(R"({"documents": [{"text": "Oak"}]})", "documents"),
        {R"({"chat_template": "{{ 1 }}"})", "chat_template"},
        {R"({"chat_template_kwargs": {"tools": []}})", "chat_template_kwargs.tools"},
        {R"({"chat_template_kwargs": {"bos_token": ""}})", "chat_template_kwargs.bos_token"}}) {
    EXPECT_THAT(PromptReader(Turns()).Prompt(Asking(fields)), StartsWith(Cat(param, "! ")));
  }
}

TEST(PromptFields, PartsReachATemplateThatReadsThemAndAreJoinedForOneThatDoesNot) {
  const std::string_view body = R"({"messages": [{"role": "user", "content": [
      {"type": "text", "text": "a", "lang": "nl"}, {"type": "text", "text": "b"}]}]})";
  const PromptReader reads_parts("{% for p in messages[0].content %}{{ p.lang }}({{ p.text }}){% endfor %}");
  EXPECT_EQ(reads_parts.PromptOf(body), "<bos>nl(a)(b)");
  EXPECT_EQ(reads_parts.Prompt(Asking("{}")), "<bos>(Hi)");
  for (const char* source : {"{{ messages[0].content }}", "{{ '' + messages[0].content }}",
                             "{% set c = messages[0].content %}{{ c if c is string else c[0].text }}",
                             "{{ messages[0].content.strip() }}"}) {
    EXPECT_EQ(PromptReader(source).PromptOf(body), "<bos>a\nb") << source;
  }
}

TEST(PromptFields, ARequestWithToolsGetsTheTemplateForThem) {
  const std::string plain = ByteTokenizerBuffer(/*adds_bos=*/true);
  const std::unique_ptr<schema::TokenizerT> stored = schema::UnPackTokenizer(plain.data());
  for (const auto& [name, end] : {std::pair("default", "."), {"tool_use", "<tool_call>"}, {"rag", "?"}}) {
    stored->chat_templates.push_back(std::make_unique<schema::NamedTextT>());
    stored->chat_templates.back()->name = name;
    stored->chat_templates.back()->text = Cat("{{ messages[0].content }}", end);
  }
  flatbuffers::FlatBufferBuilder builder;
  schema::FinishTokenizerBuffer(builder, schema::Tokenizer::Pack(builder, stored.get()));
  const Tokenizer named =
      Must(Tokenizer::Open(std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()))));
  const OrderedJson with_tools = Asking(R"({"tools": [{"function": {"name": "f"}}]})");

  const PromptReader reader("", 64, named);
  EXPECT_EQ(reader.Prompt(Asking("{}")), "<bos>Hi.");
  EXPECT_EQ(reader.Prompt(with_tools), "<bos>Hi<tool_call>");
  EXPECT_EQ(reader.model().tool_style->kind, ToolStyle::kQwen);
  EXPECT_THAT(PromptReader("rag", 1024, named).Prompt(with_tools), testing::EndsWith("answer in words.\n\nHi?"));
  EXPECT_EQ(PromptReader("mistral-v7-tekken").model().tool_style->kind, ToolStyle::kMistralList);
  EXPECT_EQ(PromptReader("mistral-v11-tekken").model().tool_style->kind, ToolStyle::kMistralWithId);
  EXPECT_EQ(PromptReader("mistral-v13-tekken").model().tool_style->kind, ToolStyle::kMistralNamed);
}

TEST(PromptFields, APromptFarPastTheContextIsRefusedBeforeItIsRendered) {
  const PromptReader reader("{{ raise_exception('rendered') if messages | length != 1 }}" + Turns("|trim"), 64);
  const auto too_long =
      AllOf(HasSubstr("far more tokens than the context of 64"), HasSubstr("context_length_exceeded"));
  const OrderedJson word = {{"role", "user"}, {"content", std::string(20'000, 'a')}};
  EXPECT_THAT(reader.Prompt({{"messages", {word, word}}}), too_long);
  EXPECT_THAT(reader.Prompt({{"messages", OrderedJson(5000, {{"role", "assistant"}, {"content", "a"}})}}), too_long);
  EXPECT_THAT(reader.Prompt({{"prompt", word["content"]}}), too_long);
  EXPECT_THAT(reader.Prompt({{"prompt", std::string(99, 'a')}}), HasSubstr("has 100 tokens"));
  // What the template drops does not count.
  EXPECT_EQ(reader.Prompt({{"messages", {{{"role", "user"}, {"content", std::string(20'000, ' ') + "a"}}}}}),
            "<bos>user:a;assistant:");
}

}  // namespace
}  // namespace gemcut::service::prompt_fields
