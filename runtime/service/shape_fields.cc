#include "runtime/service/shape_fields.h"

#include "runtime/text/grammar/schema_wrapping.h"

namespace gemcut::service {
namespace {

constexpr const char* kNamesOfParameters[] = {"parameters", "input_schema", "inputSchema", "schema", "json_schema"};

OrderedJson AnyObject() { return {{"type", "object"}}; }

OrderedJson NoParameters() {
  return {{"type", "object"}, {"properties", OrderedJson::object()}, {"additionalProperties", false}};
}

Field FunctionOf(const Field& tool) {
  if (const Field type = tool["type"]; type && type.Text() != "function") {
    type.Refuse("is ", Quoted(type.Text()), ", which is not supported; use \"function\"");
  }
  return tool["function"];
}

// Null if it has none.
const OrderedJson& ParametersOf(const Field& function, std::string& path) {
  for (const char* name : kNamesOfParameters) {
    const Field parameters = function[name];
    if (!parameters) continue;
    path = parameters.path();
    return grammar::Unwrapped(parameters.Object(), &path);
  }
  for (const Field& stray : {function["properties"], function["required"]}) {
    if (!stray.is_empty()) stray.Refuse("would constrain nothing there; move it into parameters");
  }
  return function["parameters"].json();
}

ToolRule ReadTool(const Field& tool) {
  const Field function = FunctionOf(tool), name = function["name"];
  if (const Field stray = tool["parameters"]; stray && !function["parameters"])
    stray.Refuse("would constrain nothing there; move it into function");
  std::string path;
  const OrderedJson& parameters = ParametersOf(function, path);
  if (!IsToolName(name.Text())) {
    name.Refuse("is ", Quoted(name.Text()), "; use 1 to ", kLongestToolName,
                " letters, digits, dots, dashes and underscores");
  }
  ToolRule rule = {name.Text(), parameters.is_null() ? NoParameters() : parameters,
                   function["strict"].Flag(tool["strict"].Flag(false))};
  rule.parameters["type"] = "object";
  return rule;
}

void KeepOnly(std::span<const Field> chosen, std::vector<ToolRule>& tools) {
  std::vector<ToolRule> kept;
  for (const Field& tool : chosen) {
    const Field name = FunctionOf(tool)["name"];
    const auto found = std::ranges::find(tools, name.Text(), &ToolRule::name);
    if (found == tools.end())
      name.Refuse("is ", Quoted(name.Text()), ", which is not among the tools; name one of them");
    kept.push_back(*found);
  }
  tools = std::move(kept);
}

void ReadMode(const Field& mode, ReplyShape& shape) {
  if (mode.Text() == "none") shape.tools.clear();
  shape.must_call = mode.Text() == "required";
  if (shape.must_call && shape.tools.empty()) mode.Refuse("is \"required\", and there are no tools; give some");
  if (!shape.must_call && mode.Text() != "none" && mode.Text() != "auto") {
    mode.Refuse("is ", Quoted(mode.Text()), R"(; give "none", "auto", "required" or a function)");
  }
}

void ReadChoice(const Field& choice, ReplyShape& shape) {
  if (choice.json().is_string()) {
    ReadMode(choice, shape);
  } else if (choice["type"].json() == "allowed_tools") {
    KeepOnly(choice["allowed_tools"]["tools"].List(0, kMostTools), shape.tools);
    shape.knows_other_tools = true;
    ReadMode(choice["allowed_tools"]["mode"], shape);
  } else {
    KeepOnly({&choice, 1}, shape.tools);
    shape.must_call = true;
    shape.may_call_many = false;
  }
}

// Parameters that are only shown to the model may be anything.
void CheckParameters(const Field& tools, std::span<const ToolRule> enforced) {
  for (const Field& tool : tools.List(0, kMostTools)) {
    if (std::ranges::count(enforced, tool["function"]["name"].Text(), &ToolRule::name) == 0) continue;
    std::string path;
    const OrderedJson& parameters = ParametersOf(tool["function"], path);
    try {
      if (parameters.is_object()) grammar::CheckNothingIsStray(parameters, /*is_root=*/true);
    } catch (const grammar::SchemaError& error) {
      Need(Invalid(error.cause, "; ", error.remedy), path);
    }
  }
}

// vLLM also takes one as text.
OrderedJson ReadOneSchema(const Field& field) {
  std::string path = field.path();
  const OrderedJson parsed = field.json().is_string() ? Need(ParseJsonText(field.Text(), path), path) : OrderedJson();
  const OrderedJson& schema = grammar::Unwrapped(field.json().is_string() ? parsed : field.json(), &path);
  Need(CheckSchema(schema), path);
  return schema;
}

void CheckStructuredOutputs(const Field& outputs) {
  if (!outputs) return;
  for (const auto& [name, value] : outputs.Object().items()) {
    if (name == "json" || name == "json_object" || name == "regex" || name == "choice" || name == "disable_fallback" ||
        name.starts_with('_'))
      continue;
    if (const Field other = outputs[name]; !other.is_empty() && value != false)
      other.Refuse("is not supported; give a JSON Schema as structured_outputs.json");
  }
}

// Beside OpenAI's place for a schema are llama-server's two, and vLLM's two.
std::optional<OrderedJson> ReadSchema(const Field& body) {
  const Field format = body["response_format"], outputs = body["structured_outputs"];
  const std::string type = format && !format.Object().empty() ? format["type"].Text() : "text";
  if (type != "text" && type != "json_object" && type != "json_schema") {
    format["type"].Refuse("is ", Quoted(type), R"(; give "text", "json_object" or "json_schema")");
  }
  CheckStructuredOutputs(outputs);
  std::optional<OrderedJson> schema;
  bool allows_any_value = false;
  for (const Field& field :
       {format["json_schema"], format["schema"], body["json_schema"], body["guided_json"], outputs["json"]}) {
    allows_any_value |= field.json() == OrderedJson::object();
    if (field.is_empty()) continue;
    OrderedJson read = ReadOneSchema(field);
    if (schema && *schema != read) field.Refuse("differs from another schema of the request; give one");
    schema.emplace(std::move(read));
  }
  if (schema) return schema;
  for (const auto& [name, value] : format.json().items()) {
    if (value.is_structured() && !value.empty())
      format[name].Refuse("would constrain nothing there; give a JSON Schema as response_format.json_schema.schema");
  }
  if (type == "json_schema")
    format["json_schema"]["schema"].Refuse(R"(is missing; give one, or the type "json_object")");
  if (type == "json_object" || outputs["json_object"].Flag(false)) schema.emplace(AnyObject());
  if (!schema && allows_any_value) schema.emplace(OrderedJson::object());
  return schema;
}

}  // namespace

ReplyShape ReadAnswerShape(const Field& body) {
  constexpr size_t kMostChoices = 20'000;
  ReplyShape shape = {.schema = ReadSchema(body)};
  const auto constrain = [&](const Field& field, OrderedJson schema) {
    if (shape.schema) field.Refuse("is a second constraint on the reply; give one schema, regex or list of choices");
    shape = {.schema = std::move(schema), .is_bare = true};
  };
  for (const Field& regex : {body["guided_regex"], body["structured_outputs"]["regex"]}) {
    if (!regex.is_empty()) constrain(regex, Need(SchemaOfRegex(regex.Text()), regex.path()));
  }
  for (const Field& choices : {body["guided_choice"], body["structured_outputs"]["choice"]}) {
    if (choices.is_empty()) continue;
    for (const Field& choice : choices.List(1, kMostChoices)) choice.Text();
    constrain(choices, {{"enum", choices.json()}});
  }
  return shape;
}

ReplyShape ReadShape(const Field& body, const TextModel& model) {
  ReplyShape shape = ReadAnswerShape(body);
  shape.may_call_many = body["parallel_tool_calls"].Flag(true);
  const Field tools = body["tools"];
  if (tools) std::ranges::transform(tools.List(0, kMostTools), std::back_inserter(shape.tools), ReadTool);
  if (const Field choice = body["tool_choice"]) ReadChoice(choice, shape);
  if (shape.tools.empty()) return shape;
  shape.style = model.tool_style;
  if (shape.needs_rules()) CheckParameters(tools, shape.tools);
  return shape;
}

OrderedJson ToolsForTemplate(const Field& tools) {
  OrderedJson all = tools.json();
  auto written = all.begin();
  for (const Field& given : tools.List(0, kMostTools)) {
    OrderedJson& tool = *written++;
    std::string path;
    const OrderedJson& parameters = ParametersOf(given["function"], path);
    tool["type"] = "function";
    OrderedJson& function = tool["function"];
    function.erase("strict");
    if (function["description"].is_null()) function["description"] = "";
    for (const char* name : std::span(kNamesOfParameters).subspan(1)) function.erase(name);
    function["parameters"] = parameters;
    if (parameters.is_null()) function["parameters"] = {{"type", "object"}, {"properties", OrderedJson::object()}};
  }
  return all;
}

}  // namespace gemcut::service
