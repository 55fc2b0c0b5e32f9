#include "runtime/text/chat/messages.h"

#include <utility>

namespace gemcut::chat {
namespace {

// These roles are trusted, because some templates build a control token as '<|' + role + '|>'.
constexpr std::string_view kStandardRoles[] = {"system", "developer", "user", "assistant", "tool"};

constexpr size_t kMaxTexts = 65'000;

// This sentinel is appended to a continued text, and the prompt is cut at it. Its space reveals whether the template
// trims.
constexpr std::string_view kTail = "X ";
constexpr jinja::Origin kTailOrigin = kPartKey + 1;
constexpr size_t kFirstText = kTailOrigin + 1;

[[noreturn]] void Refuse(std::string_view cause) { throw jinja::Error{.cause = std::string(cause)}; }

Value WithTail(const Value& content) {
  if (!content.HasItems()) {
    Text text = content.IsGiven() ? content.text() : Text();
    text.Append(kTail, kTailOrigin);
    return text;
  }
  List parts = content.items();
  if (parts.empty() || !Field(parts.back(), "text").IsGiven()) parts.push_back(Part("text", Text()));
  parts.back() = With(parts.back(), "text", WithTail(Field(parts.back(), "text")));
  return parts;
}

Value WithTracedKey(const Value& part) {
  Dict entries = part.entries();
  for (jinja::Entry& entry : entries) {
    if (entry.key.text().view() == "type") entry.key = Text("type", kPartKey);
  }
  return entries;
}

}  // namespace

TracedMessages::TracedMessages(const List& messages, bool continues_last, MediaMarkers markers)
    : continues_last_(continues_last), markers_(std::move(markers)), speakers_(kFirstText, Speaker::kNobody) {
  for (const Value& message : messages) messages_.push_back(Prepare(message));
  NumberMedia(messages_, markers_);
  if (!continues_last) return;
  if (messages_.empty()) jinja::Fail("there is no message to continue");
  messages_.back() = With(messages_.back(), "content", WithTail(Field(messages_.back(), "content")));
}

Value TracedMessages::Prepare(const Value& message) {
  if (!Field(message, "role").Is(Value::kText)) {
    jinja::Fail("message ", std::to_string(messages_.size() + 1), " has no \"role\" string");
  }
  // Null fields are removed as in transformers, because templates handle a missing key better than none.
  Dict entries = message.entries();
  std::erase_if(entries, [](const jinja::Entry& entry) { return entry.value.Is(Value::kNone); });
  Value prepared = std::move(entries);
  const std::string role = RoleOf(message);
  if (std::ranges::count(kStandardRoles, role) != 0) prepared = WithRole(prepared, role);
  const Value content = Field(prepared, "content");
  if (!content.IsGiven()) return prepared;
  // A template may omit the assistant's text, but not just because it came as a list of parts.
  const Speaker speaker = IsSystem(message)                                 ? Speaker::kSystem
                          : role == "user"                                  ? Speaker::kUser
                          : role == "tool"                                  ? Speaker::kTool
                          : IsTextParts(content)                            ? Speaker::kAssistant
                          : role == "assistant" && content.Is(Value::kText) ? Speaker::kStringReply
                                                                            : Speaker::kNobody;
  return With(prepared, "content", Trace(content, speaker));
}

Value TracedMessages::Trace(const Value& content, Speaker speaker) {
  if (content.HasItems()) {
    List parts = content.items();
    for (Value& part : parts) part = Trace(part.Is(Value::kDict) ? WithTracedKey(part) : part, speaker);
    return parts;
  }
  if (const Value text = Field(content, "text"); text.IsGiven()) return With(content, "text", Trace(text, speaker));
  if (speaker == Speaker::kNobody || !content.Is(Value::kText) || IsBlank(content)) return content;
  if (speakers_.size() - kFirstText == kMaxTexts) {
    jinja::Fail("there are more texts than the limit of ", std::to_string(kMaxTexts));
  }
  if (speaker == Speaker::kUser) last_of_user_ = speakers_.size();
  speakers_.push_back(speaker);
  return Text(content.text().view(), static_cast<jinja::Origin>(speakers_.size() - 1));
}

Text TracedMessages::PromptOf(Text output) const {
  if (!continues_last_) return output;
  const size_t last = output.origins().rfind(kTailOrigin);
  if (last == Text::npos) Refuse("it leaves out the message to continue");
  if (last > 0 && output.view()[last] == kTail.back()) return output.Part(0, last - 1);
  return Strip(output.Part(0, last), {}, jinja::Ends::kRight);
}

bool TracedMessages::IsComplete(const Text& prompt, bool assistants_parts) const {
  const std::u16string_view origins = prompt.origins();
  // Double quotes mean deliberate JSON. Single quotes mean that the template expected a string and printed a Python
  // dict.
  for (size_t at = origins.find(kPartKey, 1); at != Text::npos; at = origins.find(kPartKey, at + 1)) {
    if (prompt.view()[at - 1] == '\'') Refuse("it takes no list of parts as content");
  }
  std::vector<uint8_t> seen(speakers_.size());
  for (const jinja::Origin origin : origins) seen[origin] = 1;
  bool is_whole = true;
  for (size_t text = kFirstText; text < seen.size(); ++text) {
    if (seen[text] != 0 || speakers_[text] == Speaker::kStringReply) continue;
    if (speakers_[text] == Speaker::kSystem) Refuse("it leaves out the system message");
    if (text == last_of_user_) Refuse(kLeavesOutUser);
    if (speakers_[text] != Speaker::kAssistant || assistants_parts) is_whole = false;
  }
  return is_whole;
}

bool TracedMessages::LacksEveryStringReply(const Text& prompt) const {
  const auto is_reply = [&](jinja::Origin origin) { return speakers_[origin] == Speaker::kStringReply; };
  return std::ranges::count(speakers_, Speaker::kStringReply) > 0 && std::ranges::none_of(prompt.origins(), is_reply);
}

}  // namespace gemcut::chat
