#include "runtime/text/chat_messages.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "runtime/text/jinja/strings.h"

namespace gemcut {
namespace {

using jinja::Dict;
using jinja::List;
using jinja::Text;
using jinja::Value;

// Trusted, because some templates spell a control token as '<|' + role + '|>'.
constexpr std::string_view kStandardRoles[] = {"system", "developer", "user", "assistant", "tool"};

constexpr int kMaxSystemTexts = 65'000;

// Absent unless `value` is a dict that has the key.
Value Field(const Value& value, std::string_view key) {
  const Value* field = value.Is(Value::kDict) ? Find(value.entries(), key) : nullptr;
  return field != nullptr ? *field : Value();
}

Value With(const Value& dict, std::string_view key, Value field) {
  Dict entries = dict.entries();
  Put(entries, key, std::move(field));
  return entries;
}

std::string RoleOf(const Value& message) { return std::string(Field(message, "role").text().view()); }
bool IsSystem(const Value& message) { return RoleOf(message) == "system" || RoleOf(message) == "developer"; }
Value WithRole(const Value& message, std::string_view role) {
  return With(message, "role", Text(role, jinja::kTrusted));
}

// The texts of a message that holds nothing else, such as an image or a tool call, which merging would lose.
std::optional<List> PlainTexts(const Value& message) {
  for (const auto& [key, value] : message.entries()) {
    const std::string_view name = key.text().view();
    if (name != "role" && name != "content" && name != "name" && value.IsTrue()) return std::nullopt;
  }
  const Value content = Field(message, "content");
  if (content.Is(Value::kText)) return List{content};
  if (!content.HasItems()) return std::nullopt;
  List texts;
  for (const Value& part : content.items()) {
    texts.push_back(Field(part, "text"));
    if (!texts.back().Is(Value::kText)) return std::nullopt;
  }
  return texts;
}

// Makes one message of each run of plain ones with the same role.
List JoinRuns(const List& messages) {
  List joined;
  for (auto next = messages.begin(); next != messages.end();) {
    const Value& first = *next++;
    const std::string role = RoleOf(first);
    std::optional<List> texts = role == "tool" ? std::nullopt : PlainTexts(first);
    for (; texts && next != messages.end() && RoleOf(*next) == role; ++next) {
      const std::optional<List> more = PlainTexts(*next);
      if (!more) break;
      texts->insert(texts->end(), more->begin(), more->end());
    }
    if (texts) std::erase_if(*texts, [](const Value& text) { return !text.IsTrue(); });
    joined.push_back(texts ? With(first, "content", Join(Text("\n\n"), *texts)) : first);
  }
  return joined;
}

}  // namespace

ChatMessages::ChatMessages(const List& messages) {
  for (const Value& message : messages) messages_.push_back(Prepare(message));
}

Value ChatMessages::Prepare(const Value& message) {
  if (!Field(message, "role").Is(Value::kText)) {
    jinja::Fail("message ", std::to_string(messages_.size() + 1), " has no \"role\" string");
  }
  // As in transformers: templates cope with a missing key better than with none.
  Dict entries = message.entries();
  std::erase_if(entries, [](const jinja::Entry& entry) { return entry.value.Is(Value::kNone); });
  Value prepared = std::move(entries);
  const std::string role = RoleOf(message);
  if (std::ranges::count(kStandardRoles, role) != 0) prepared = WithRole(prepared, role);
  const Value content = Field(prepared, "content");
  return IsSystem(message) && content.IsGiven() ? With(prepared, "content", Trace(content)) : prepared;
}

Value ChatMessages::Trace(const Value& content) {
  if (content.HasItems()) {
    List parts = content.items();
    for (Value& part : parts) part = Trace(part);
    return parts;
  }
  if (const Value text = Field(content, "text"); text.IsGiven()) return With(content, "text", Trace(text));
  if (!content.Is(Value::kText) || Strip(content.text()).empty()) return content;
  if (next_trace_ - jinja::kFirstTraced == kMaxSystemTexts) {
    jinja::Fail("there are more system messages than the limit of ", std::to_string(kMaxSystemTexts));
  }
  return Text(content.text().view(), next_trace_++);
}

bool ChatMessages::SystemTextIsIn(const Text& output) const {
  std::vector<bool> seen(next_trace_);
  for (jinja::Origin origin : output.origins()) seen[origin] = true;
  return std::find(seen.begin() + jinja::kFirstTraced, seen.end(), false) == seen.end();
}

void ChatMessages::JoinRepeatedRoles() {
  List ordered;
  for (const Value& message : messages_) {
    if (IsSystem(message)) ordered.push_back(WithRole(message, "system"));
  }
  std::ranges::remove_copy_if(messages_, std::back_inserter(ordered), IsSystem);
  messages_ = JoinRuns(ordered);
}

void ChatMessages::FoldSystemIntoUser() {
  for (Value& message : messages_) {
    if (IsSystem(message)) message = WithRole(message, "user");
  }
  messages_ = JoinRuns(messages_);
}

}  // namespace gemcut
