#include "runtime/service/shape_fields.h"

namespace gemcut::service {
namespace {

constexpr size_t kMostTools = 512;

OrderedJson NoParameters() {
  return {{"type", "object"}, {"properties", OrderedJson::object()}, {"additionalProperties", false}};
}

Field FunctionOf(const Field& tool) {
  if (const Field type = tool["type"]; type && type.Text() != "function") {
    type.Refuse("is ", Quoted(type.Text()), ", which is not supported; use \"function\"");
  }
  return tool["function"];
}

ToolRule ReadTool(const Field& tool) {
  const Field function = FunctionOf(tool), name = function["name"], parameters = function["parameters"];
  if (!IsToolName(name.Text())) {
    name.Refuse("is ", Quoted(name.Text()), "; use 1 to ", kLongestToolName,
                " letters, digits, dots, dashes and underscores");
  }
  ToolRule rule = {name.Text(), parameters ? parameters.Object() : NoParameters(), function["strict"].Flag(false)};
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

}  // namespace

// llama-server also takes a schema as `json_schema`, or beside "json_object".
std::optional<OrderedJson> ReadSchema(const Field& body) {
  const Field format = body["response_format"];
  const std::string type = format && !format.Object().empty() ? format["type"].Text() : "text";
  if (type != "text" && type != "json_object" && type != "json_schema") {
    format["type"].Refuse("is ", Quoted(type), R"(; give "text", "json_object" or "json_schema")");
  }
  for (const Field& schema : {format["json_schema"]["schema"], format["schema"], body["json_schema"]}) {
    if (!schema) continue;
    Need(CheckSchema(schema.json()), schema.path());
    return std::optional<OrderedJson>(std::in_place, schema.json());
  }
  if (type == "text") return std::nullopt;
  return std::optional<OrderedJson>(std::in_place, OrderedJson{{"type", "object"}});
}

ReplyShape ReadShape(const Field& body, const TextModel& model) {
  ReplyShape shape = {.schema = ReadSchema(body), .may_call_many = body["parallel_tool_calls"].Flag(true)};
  const Field tools = body["tools"];
  if (tools) std::ranges::transform(tools.List(0, kMostTools), std::back_inserter(shape.tools), ReadTool);
  if (const Field choice = body["tool_choice"]) ReadChoice(choice, shape);
  if (shape.tools.empty()) return shape;
  shape.style = model.tool_style;
  if (shape.style != nullptr) return shape;
  tools.Refuse(
      "cannot be called in any way that this model's chat template knows; leave them out, or serve Gemma 4, Mistral or "
      "Qwen");
}

OrderedJson ToolsForTemplate(const Field& tools) {
  OrderedJson all = tools.json();
  for (OrderedJson& tool : all) {
    tool["type"] = "function";
    OrderedJson& function = tool["function"];
    function.erase("strict");
    if (function["description"].is_null()) function["description"] = "";
    if (function["parameters"].is_null())
      function["parameters"] = {{"type", "object"}, {"properties", OrderedJson::object()}};
  }
  return all;
}

}  // namespace gemcut::service
