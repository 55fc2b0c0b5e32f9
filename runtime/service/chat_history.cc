#include "runtime/service/chat_history.h"

#include <xxhash.h>

#include <map>

#include "runtime/text/toolcalls/tool_style.h"

namespace gemcut::service {
namespace {

constexpr const char* kThoughtFields[] = {"reasoning_content", "reasoning", "thinking"};
// These are read here. A message's other fields reach the template as they are.
constexpr std::string_view kReadFields[] = {"role",         "content", "name",          "tool_calls",
                                            "tool_call_id", "refusal", "function_call", "reasoning_content",
                                            "reasoning",    "thinking"};

std::string ReadRole(const Field& role) {
  const std::string& name = role.Text();
  if (name == "developer") return "system";
  if (name == "function") return "tool";
  if (name == "system" || name == "user" || name == "assistant" || name == "tool") return name;
  role.Refuse("is ", Quoted(name), "; give system, developer, user, assistant or tool");
}

// Of a message or a text part. The model would answer without having seen them.
void RefuseStrayMedia(const Field& holder) {
  for (const char* name : {"audio", "audio_url", "image", "image_url", "images", "input_audio"}) {
    const Field media = holder[name];
    if (!media.is_empty())
      media.Refuse("is not supported; give each its own image_url or input_audio part in the content");
  }
}

// Mistral's API gives the thought of a part as a list of texts.
std::string ReadThinkingPart(const Field& thinking) {
  if (!thinking.json().is_array()) return thinking.Text();
  std::string thought;
  for (const Field& part : thinking.List(0, kMostParts)) thought += part["text"].Text();
  return thought;
}

// A string, or a list of media and of text parts with all their fields. Thoughts go to `thought`, which only an
// assistant has.
OrderedJson ReadContent(const Field& content, std::string* thought, MediaParts& media) {
  if (!content.json().is_array()) return content.Text();
  OrderedJson parts = OrderedJson::array();
  for (const Field& part : content.List(0, kMostParts)) {
    const std::string& type = part["type"].Text();
    if (type == "thinking" && thought != nullptr) {
      *thought += ReadThinkingPart(part[type]);
    } else if (type == "text" || type == "input_text" || type == "output_text" || type == "refusal") {
      RefuseStrayMedia(part);
      parts.push_back(part.json());
      parts.back().update(TextPart(part[type == "refusal" ? "refusal" : "text"].Text()));
    } else if (std::optional<OrderedJson> medium = media.Add(part)) {
      parts.push_back(*std::move(medium));
    } else {
      part.Refuse("is a part of type ", Quoted(type),
                  ", which gemcut does not read; give text, image_url or input_audio");
    }
  }
  return parts.empty() ? OrderedJson("") : parts;
}

// Agents also send what a tool returned without making it a string.
OrderedJson ReadResult(const Field& content, MediaParts& media) {
  if (!content) return "";
  const OrderedJson& given = content.json();
  const auto is_part = [](const OrderedJson& item) { return item.contains("type"); };
  const bool is_content = given.is_string() || (given.is_array() && std::ranges::all_of(given, is_part));
  return is_content ? ReadContent(content, nullptr, media) : OrderedJson(JsonText(given));
}

// It depends on the id alone, so that each turn's prompt begins as the last one did.
std::string ShortId(const std::string& id) { return IsCallId(id) ? id : CallIdFrom(XXH3_64bits(id.data(), id.size())); }

OrderedJson ReadArguments(const Field& arguments) {
  if (!arguments || arguments.is_empty_text()) return OrderedJson::object();
  if (arguments.json().is_object()) return arguments.json();
  if (!arguments.json().is_string()) return JsonText(arguments.json());
  // Arguments that are not valid JSON stay a string. A model wrote them, and refusing them would end the conversation.
  const absl::StatusOr<OrderedJson> parsed = ParseJsonText(arguments.Text(), arguments.path());
  return parsed.ok() && parsed->is_object() ? *parsed : arguments.json();
}

class HistoryReader {
 public:
  HistoryReader(const ChatTemplate& chat, std::set<std::string>& call_ids, MediaParts& media)
      : chat_(chat), call_ids_(call_ids), media_(media) {}

  OrderedJson Read(const Field& given) {
    RefuseStrayMedia(given);
    const std::string role = ReadRole(given["role"]);
    OrderedJson message = {{"role", role}, {"content", ""}};
    if (const Field name = given["name"]) message["name"] = name.Text();
    if (role == "assistant") {
      AddReply(given, message);
      AddCalls(given, message);
    } else if (role == "tool") {
      const std::string id = ShortId(given["tool_call_id"].TextOrNone());
      message["content"] = ReadResult(given["content"], media_);
      message["tool_call_id"] = id;
      if (names_.contains(id)) message["name"] = names_[id];
    } else {
      message["content"] = ReadContent(given["content"], nullptr, media_);
    }
    for (const auto& [name, value] : given.Object().items()) {
      if (std::ranges::count(kReadFields, name) == 0) message[name] = value;
    }
    return message;
  }

 private:
  void AddReply(const Field& given, OrderedJson& message) const {
    std::string thought;
    OrderedJson content = given["content"] ? ReadContent(given["content"], &thought, media_) : OrderedJson("");
    if (Field(content).is_empty_text()) content = given["refusal"].TextOrNone();
    for (const char* name : kThoughtFields) {
      if (thought.empty() && given[name].json().is_string()) thought = given[name].Text();
    }
    if (!thought.empty() && chat_.takes_thought_as_part()) {
      if (content.is_string()) content = OrderedJson::array({TextPart(content)});
      content.insert(content.begin(), OrderedJson{{"type", "thinking"}, {"thinking", thought}});
    } else if (!thought.empty()) {
      message["reasoning_content"] = thought;
    }
    message["content"] = std::move(content);
  }

  void AddCalls(const Field& given, OrderedJson& message) {
    const Field calls = given["tool_calls"], early_call = given["function_call"];
    const auto add = [&](const std::string& its_id, const Field& name, const Field& arguments) {
      const std::string id = ShortId(its_id);
      names_[id] = name.TextOrNone();
      const OrderedJson function = {{"name", names_[id]}, {"arguments", ReadArguments(arguments)}};
      message["tool_calls"].push_back({{"id", id}, {"type", "function"}, {"function", function}});
      call_ids_.insert(id);
    };
    for (const Field& call : ItemsOf(calls, kMostMessages)) {
      const Field tool = call[call["custom"] ? "custom" : "function"];
      add(call["id"].TextOrNone(), tool["name"], tool[call["custom"] ? "input" : "arguments"]);
    }
    if (early_call && !message.contains("tool_calls")) add("", early_call["name"], early_call["arguments"]);
  }

  const ChatTemplate& chat_;
  std::set<std::string>& call_ids_;
  MediaParts& media_;
  std::map<std::string, std::string> names_;  // Of the calls so far, by id.
};

}  // namespace

OrderedJson ReadHistory(const Field& messages, const ChatTemplate& chat, std::set<std::string>& call_ids,
                        MediaParts& media) {
  if (!messages) messages.Refuse("is missing from the body; give a list of them");
  HistoryReader reader(chat, call_ids, media);
  OrderedJson history = OrderedJson::array();
  for (const Field& message : messages.List(1, kMostMessages)) history.push_back(reader.Read(message));
  return history;
}

}  // namespace gemcut::service
