// Every way to give a schema constrains the reply, or is refused.
#include "tests/runtime/service/scripted_service.h"

namespace gemcut::service {
namespace {

constexpr std::string_view kToolTemplate = "{# [TOOL_CALLS][ARGS] #}{{ tools|tojson }}{{ messages[0].content }}";

// With a schema of the one value {"a": 7} in place of each $.
OrderedJson BodyWithSchema(std::string_view fields) {
  constexpr absl::string_view kSchema = R"({"properties": {"a": {"const": 7}}, "required": ["a"]})";
  OrderedJson body = OrderedJson::parse(absl::StrJoin(absl::StrSplit(std::string(fields), '$'), kSchema));
  body["messages"] = {{{"role", "user"}, {"content", "Hi"}}};
  body["reasoning_effort"] = "none";
  return body;
}

TEST(Schemas, AWrappedOrBareOneIsEnforced) {
  ScriptedService service(kToolTemplate);
  for (const std::string_view fields : {
           R"({"response_format": {"type": "json_schema", "json_schema": {"name": "n", "strict": true, "schema": $}}})",
           R"({"response_format": {"type": "json_schema", "json_schema": $}})",
           R"({"response_format": {"type": "json_schema", "name": "n", "schema": $}})",
           R"({"response_format": {"type": "json_schema", "json_schema": {"schema": {"name": "n", "schema": $}}}})",
           R"({"response_format": {"type": "json_object", "schema": {"type": "object", "schema": $}}})",
           R"({"response_format": {"type": "json_object"}, "json_schema": $, "guided_json": $})",
           R"({"json_schema": {"type": "json_schema", "json_schema": {"name": "n", "schema": $}}})",
           R"({"json_schema": {}, "guided_json": {"name": "n", "parameters": $}})",
           R"({"guided_json": "{\"const\": {\"a\": 7}}"})",
           R"({"structured_outputs": {"json": $, "regex": null, "disable_any_whitespace": false}})",
       }) {
    const std::string content = service.Chat(BodyWithSchema(fields), R"({"b": 1, "c": 2})")["message"]["content"];
    EXPECT_EQ(OrderedJson::parse(content), (OrderedJson{{"a", 7}})) << fields;
  }
}

TEST(Schemas, AToolsWrappedParametersAreShownAndEnforced) {
  ScriptedService service(kToolTemplate);
  for (const std::string_view parameters : {R"("parameters": $)", R"("parameters": {"name": "n", "schema": $})",
                                            R"("parameters": {"parameters": $})", R"("input_schema": $)"}) {
    const OrderedJson body =
        BodyWithSchema(Cat(R"({"tool_choice": "required", "tools": [{"function": {"name": "f", )", parameters, "}}]}"));
    EXPECT_EQ(ScriptedService::Summary(service.Chat(body, R"([TOOL_CALLS]f[ARGS]{"b": 1})")),
              R"(||f({"a":7})|tool_calls)");
    EXPECT_THAT(service.prompt(), testing::HasSubstr(R"("parameters": {"properties": {"a")")) << parameters;
  }
}

TEST(Schemas, AToolThatIsNotStrictKeepsWhatCanBeEnforced) {
  ScriptedService service(kToolTemplate);
  OrderedJson body = BodyWithSchema(R"({"tool_choice": "required", "tools": [{"function": {"name": "f",
      "parameters": {"minProperties": 5, "allOf": [$]}}}]})");
  EXPECT_EQ(ScriptedService::Summary(service.Chat(body, "[TOOL_CALLS]f[ARGS]{}")), R"(||f({"a":7})|tool_calls)");
  body["tools"][0]["function"]["strict"] = true;
  EXPECT_THAT(service.Post(body).body, testing::HasSubstr("minProperties"));
}

TEST(Schemas, ARegexOrChoicesHoldTheWholeBareText) {
  ScriptedService service(kToolTemplate);
  const auto said = [&](const OrderedJson& body, std::string_view written) {
    return service.Chat(body, written)["message"]["content"];
  };
  EXPECT_EQ(said({{"guided_regex", R"("\d+\n|x)"}}, "\"12\nmore"), "\"12\n");
  EXPECT_EQ(said({{"structured_outputs", {{"regex", "^a{2}(?=b)[a-c]$"}}}}, "aacc"), "aab");
  EXPECT_EQ(said({{"guided_choice", {"yes", "yes \"é\"", "no"}}}, "yes \"é\"!"), "yes \"é\"");
  EXPECT_EQ(said({{"structured_outputs", {{"choice", {"yes", "no"}}}}}, "nay"), "no");
}

TEST(Schemas, NoStopEndsAReplyInsideItsValue) {
  ScriptedService service(kToolTemplate);
  const std::string written = "{\n\"a\": 7}";
  OrderedJson body = BodyWithSchema(R"({"response_format": {"type": "json_object"}, "stop": ["\n", "}"]})");
  body["stop_token_ids"] = ByteIds(":");
  EXPECT_EQ(ScriptedService::Summary(service.Chat(body, written)), Cat("|", written, "||stop"));
  body = BodyWithSchema(R"({"tools": [{"function": {"name": "f", "strict": true}}], "stop": ["\n"]})");
  EXPECT_EQ(ScriptedService::Summary(service.Chat(body, "Free\ntext")), "|Free||stop");
}

TEST(Schemas, OneThatWouldConstrainNothingIsRefusedByItsPath) {
  ScriptedService service(kToolTemplate);
  const std::pair<std::string_view, std::string_view> refused[] = {
      {R"({"response_format": {"type": "json_schema"}})", "response_format.json_schema.schema"},
      {R"({"response_format": {"type": "json_schema", "json_schema": {"name": "n"}}})", "response_format.json_schema"},
      {R"({"response_format": {"type": "json_object", "properties": {"a": $}}})", "response_format.properties"},
      {R"({"response_format": $})", "response_format.type"},
      {R"({"json_schema": {"city": {"type": "string"}}})", "json_schema"},
      {R"({"json_schema": {"title": {"type": "string"}}})", "json_schema"},
      {R"({"json_schema": {"city": "string"}})", "json_schema"},
      {R"({"json_schema": {"type": "object", "city": {"type": "string"}}})", "json_schema"},
      {R"({"json_schema": {"required": ["a"], "schema": $}})", "json_schema"},
      {R"({"json_schema": {"properties": {"b": {"schema": $}}}})", "json_schema"},
      {R"({"json_schema": $, "guided_json": {"type": "null"}})", "guided_json"},
      {R"({"structured_outputs": $})", "structured_outputs.properties"},
      {R"({"structured_outputs": {"grammar": "a"}})", "structured_outputs.grammar"},
      {R"({"json_schema": $, "guided_choice": ["a"]})", "guided_choice"},
      {R"({"guided_choice": ["a", 1]})", "guided_choice[1]"},
      {R"x({"guided_regex": "a)(b"})x", "guided_regex"},
      {R"({"json_schema": $, "min_tokens": 5})", "min_tokens"},
      {R"({"tools": [{"function": {"name": "f"}, "parameters": $}]})", "tools[0].parameters"},
      {R"({"tools": [{"function": {"name": "f", "properties": {"a": $}}}]})", "tools[0].function.properties"},
      {R"({"tools": [{"function": {"name": "f", "strict": true, "parameters": {"a": $}}}]})",
       "tools[0].function.parameters"},
  };
  for (const auto& [fields, path] : refused) {
    const Response response = service.Post(BodyWithSchema(fields));
    EXPECT_EQ(response.status, 400) << fields;
    EXPECT_EQ(OrderedJson::parse(response.body)["error"]["param"], path) << fields;
  }
}

TEST(Schemas, AnnotationsAndNamesThatLookLikeWrappersAreLeftAlone) {
  ScriptedService service(kToolTemplate);
  for (const std::string_view fields : {
           R"({"json_schema": {"properties": {"schema": {"type": "integer"}}}})",
           R"({"json_schema": {"title": "Anything", "default": {"type": "cat"}, "x-tool": {"type": "hint"}}})",
           R"({"json_schema": {"type": "object", "strict": true, "propertyNames": {"type": "string"}}})",
           R"({"json_schema": {"properties": {"schema": {"label": "any"}}, "discriminator": {"type": "a"}}})",
           R"({"structured_outputs": {"json_object": true}})",
           R"({"tools": [{"function": {"name": "f", "parameters": {"only": "shown"}}}]})",
       }) {
    EXPECT_EQ(service.Chat(BodyWithSchema(fields), R"({"schema": 1})")["message"]["content"], R"({"schema": 1})")
        << fields;
  }
}

}  // namespace
}  // namespace gemcut::service
