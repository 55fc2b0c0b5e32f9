#include "runtime/service/chat_history.h"

#include <xxhash.h>

#include <map>

#include "runtime/text/tool_style.h"

namespace gemcut::service {
namespace {

constexpr size_t kMostMessages = 16'384;
constexpr size_t kMostParts = 1024;

std::string ReadRole(const Field& role) {
  const std::string& name = role.Text();
  if (name == "developer") return "system";
  if (name == "system" || name == "user" || name == "assistant" || name == "tool") return name;
  role.Refuse("is ", Quoted(name), "; give system, developer, user, assistant or tool");
}

std::string ReadContent(const Field& content) {
  if (!content.json().is_array()) return content.Text();
  std::string text;
  for (const Field& part : content.List(0, kMostParts)) {
    const std::string& type = part["type"].Text();
    if (type != "text" && type != "refusal") {
      part.Refuse("is a part of type ", Quoted(type), ", and gemcut reads only text; leave it out");
    }
    text += Cat(text.empty() ? "" : "\n", part[type].Text());
  }
  return text;
}

// It depends on the id alone, so that each turn's prompt begins as the last one did.
std::string ShortId(const std::string& id) { return IsCallId(id) ? id : CallIdFrom(XXH3_64bits(id.data(), id.size())); }

OrderedJson ReadArguments(const Field& arguments) {
  if (!arguments || arguments.is_empty_text()) return OrderedJson::object();
  if (arguments.json().is_object()) return arguments.json();
  // What a model once wrote wrongly stays as it was, or the conversation could never go on.
  const absl::StatusOr<OrderedJson> parsed = ParseJsonText(arguments.Text(), arguments.path());
  return parsed.ok() && parsed->is_object() ? *parsed : arguments.json();
}

class HistoryReader {
 public:
  HistoryReader(const ChatTemplate& chat, std::set<std::string>& call_ids) : chat_(chat), call_ids_(call_ids) {}

  OrderedJson Read(const Field& given) {
    const std::string role = ReadRole(given["role"]);
    const bool may_be_empty = role == "assistant" && !given["content"];
    OrderedJson message = {{"role", role}, {"content", may_be_empty ? "" : ReadContent(given["content"])}};
    if (const Field name = given["name"]) message["name"] = name.Text();
    if (role == "assistant") AddThoughtAndCalls(given, message);
    if (role == "tool") {
      const std::string id = ShortId(given["tool_call_id"] ? given["tool_call_id"].Text() : "");
      message["tool_call_id"] = id;
      if (names_.contains(id)) message["name"] = names_[id];
    }
    return message;
  }

 private:
  void AddThoughtAndCalls(const Field& given, OrderedJson& message) {
    const Field thought = given["reasoning_content"] ? given["reasoning_content"] : given["reasoning"];
    if (thought.json().is_string() && !thought.Text().empty()) {
      if (chat_.takes_thought_as_part()) {
        message["content"] = OrderedJson::array(
            {{{"type", "thinking"}, {"thinking", thought.Text()}}, {{"type", "text"}, {"text", message["content"]}}});
      } else {
        message["reasoning_content"] = thought.Text();
      }
    }
    if (!given["tool_calls"]) return;
    for (const Field& call : given["tool_calls"].List(0, kMostParts)) {
      const std::string id = ShortId(call["id"] ? call["id"].Text() : ""), name = call["function"]["name"].Text();
      const OrderedJson function = {{"name", name}, {"arguments", ReadArguments(call["function"]["arguments"])}};
      message["tool_calls"].push_back({{"id", id}, {"type", "function"}, {"function", function}});
      names_[id] = name;
      call_ids_.insert(id);
    }
  }

  const ChatTemplate& chat_;
  std::set<std::string>& call_ids_;
  std::map<std::string, std::string> names_;  // Of the calls so far, by id.
};

}  // namespace

OrderedJson ReadHistory(const Field& messages, const ChatTemplate& chat, std::set<std::string>& call_ids) {
  HistoryReader reader(chat, call_ids);
  OrderedJson history = OrderedJson::array();
  for (const Field& message : messages.List(1, kMostMessages)) history.push_back(reader.Read(message));
  return history;
}

}  // namespace gemcut::service
