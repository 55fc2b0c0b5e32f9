#include "runtime/text/chat/repairs.h"

#include <bitset>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "runtime/text/chat/values.h"
#include "runtime/text/jinja/evaluator.h"
#include "runtime/text/jinja/print.h"

namespace gemcut::chat {
namespace {

// Ordered from the least invasive. docs/chat-templates.md describes each.
enum Repair : uint8_t {
  kJoinParts,
  kWriteMarkers,
  kWrapArguments,
  kQuoteStrayResults,
  kJoinRuns,
  kQuoteLaterSystem,
  kFillOrDropEmpty,
  kCloseInterruptedTurns,
  kSplitCalls,
  kFoldSystem,
  kQuoteTools,
  kOpenWithUser,
  kMakeParts,
  kRepairCount
};
using Repairs = std::bitset<kRepairCount>;

Value Message(std::string_view role, std::string_view content) {
  return With(WithRole(Dict(), role), "content", Text(content));
}

bool HasCalls(const Value& message) {
  const Value calls = Field(message, "tool_calls");
  return calls.HasItems() && calls.IsTrue();
}

// Whether a tool's result may follow.
bool IsCallOrResult(const Value& message) { return HasCalls(message) || RoleOf(message) == "tool"; }

Text JoinNonEmpty(std::string_view separator, List texts) {
  std::erase_if(texts, [](const Value& text) { return !text.IsTrue(); });
  return Join(Text(separator), texts);
}

// Returns the content as one string, unless it has parts that are not text.
Value ContentOf(const Value& message) {
  Value content = Field(message, "content");
  if (HasMedia(content)) return JoinTextRuns(content.items(), "\n");
  if (!IsTextParts(content)) return content.IsGiven() ? content : Text();
  List texts;
  for (const Value& part : content.items()) texts.push_back(Field(part, "text"));
  return JoinNonEmpty("\n", std::move(texts));
}

// Joins contents with blank lines. The result is a list of parts if any input is.
Value JoinContents(const List& contents) {
  if (std::ranges::all_of(contents, [](const Value& content) { return content.Is(Value::kText); })) {
    return JoinNonEmpty("\n\n", contents);
  }
  List parts;
  for (const Value& content : contents) {
    if (!content.IsTrue()) continue;
    if (!parts.empty()) parts.push_back(Part("text", Text("\n\n")));
    const List more = content.HasItems() ? content.items() : List{Part("text", content)};
    parts.insert(parts.end(), more.begin(), more.end());
  }
  // Templates that take media trim each text part, which would lose the blank lines.
  return HasMedia(parts) ? JoinTextRuns(parts, "") : parts;
}

// Returns the last message, with the contents and thoughts of all the messages.
Value JoinMessages(std::span<const Value> run) {
  if (run.size() == 1) return run.front();
  List contents, thoughts;
  for (const Value& message : run) {
    contents.push_back(ContentOf(message));
    thoughts.push_back(Field(message, "reasoning_content"));
  }
  const Value joined = With(run.back(), "content", JoinContents(contents));
  const Text thought = JoinNonEmpty("\n\n", std::move(thoughts));
  return thought.empty() ? joined : With(joined, "reasoning_content", thought);
}

// "Tool result (NAME): BODY"
Value Quote(std::string_view label, const Value& name, const Value& body) {
  Text quoted(label);
  if (name.IsTrue()) quoted.Append(Join(ToText(name), {Text(" ("), Text(")")}));
  quoted.Append(": ");
  if (HasMedia(body)) {
    List parts = body.items();
    parts.insert(parts.begin(), Part("text", quoted));
    return JoinTextRuns(parts, "");
  }
  quoted.Append(body.Is(Value::kText) || !body.IsGiven() ? ToText(body) : ToJson(body, {}));
  return quoted;
}

Value ResultAsUsers(const Value& result) {
  return With(Message("user", ""), "content", Quote("Tool result", Field(result, "name"), ContentOf(result)));
}

void JoinParts(List& messages) {
  for (Value& message : messages) {
    if (IsTextParts(Field(message, "content"))) message = With(message, "content", ContentOf(message));
  }
}

void MakeParts(List& messages) {
  for (Value& message : messages) {
    const Value content = Field(message, "content");
    if (content.Is(Value::kText)) message = With(message, "content", List{Part("text", content)});
  }
}

void WrapArguments(List& messages) {
  for (Value& message : messages) {
    if (!HasCalls(message)) continue;
    List calls = Field(message, "tool_calls").items();
    for (Value& call : calls) {
      const Value function = Field(call, "function"), arguments = Field(function, "arguments");
      if (!arguments.Is(Value::kText)) continue;
      call = With(call, "function", With(function, "arguments", Dict{{Text("invalid_json"), arguments}}));
    }
    message = With(message, "tool_calls", std::move(calls));
  }
}

// Each call gets a message of its own, followed by its result. Results that match no call come last.
void SplitCalls(List& messages) {
  const auto id_of = [](const Value& owner, const char* key) { return std::string(ToText(Field(owner, key)).view()); };
  List split;
  for (size_t next = 0; next < messages.size();) {
    const Value message = messages[next++], calls = Field(message, "tool_calls");
    if (!HasCalls(message) || calls.items().size() == 1) {
      split.push_back(message);
      continue;
    }
    std::multimap<std::string, Value> results;
    for (; next < messages.size() && RoleOf(messages[next]) == "tool"; ++next) {
      results.emplace(id_of(messages[next], "tool_call_id"), messages[next]);
    }
    for (const Value& call : calls.items()) {
      const bool is_first = &call == &calls.items().front();
      split.push_back(With(is_first ? message : Message("assistant", ""), "tool_calls", List{call}));
      const std::string id = id_of(call, "id");
      if (results.contains(id)) split.push_back(results.extract(results.lower_bound(id)).mapped());
    }
    for (const auto& [id, result] : results) split.push_back(result);
  }
  messages = std::move(split);
}

void QuoteTools(List& messages) {
  for (Value& message : messages) {
    if (RoleOf(message) == "tool") message = ResultAsUsers(message);
    if (!HasCalls(message)) continue;
    List contents = {ContentOf(message)};
    const Value calls = Field(message, "tool_calls");
    for (const Value& call : calls.items()) {
      const Value function = Field(call, "function");
      contents.push_back(Quote("Tool call", Field(function, "name"), Field(function, "arguments")));
    }
    message = With(Without(message, "tool_calls"), "content", JoinContents(contents));
  }
}

void QuoteStrayResults(List& messages) {
  for (size_t i = 0; i < messages.size(); ++i) {
    if (RoleOf(messages[i]) != "tool" || (i > 0 && IsCallOrResult(messages[i - 1]))) continue;
    messages[i] = ResultAsUsers(messages[i]);
  }
}

void QuoteLaterSystem(List& messages) {
  for (Value& message : std::span(std::ranges::find_if_not(messages, IsSystem), messages.end())) {
    if (IsSystem(message)) message = WithRole(message, "user");
  }
}

void FoldSystem(List& messages) {
  auto end = std::ranges::find_if_not(messages, IsSystem);
  if (end == messages.begin()) return;
  if (end != messages.end() && RoleOf(*end) == "user") ++end;
  messages.front() = WithRole(JoinMessages({messages.begin(), end}), "user");
  messages.erase(messages.begin() + 1, end);
}

void FillOrDropEmpty(List& messages) {
  const auto is_empty = [](const Value& message) { return !HasCalls(message) && IsBlank(ContentOf(message)); };
  std::erase_if(messages, [&](const Value& message) {
    return (IsSystem(message) || RoleOf(message) == "assistant") && is_empty(message);
  });
  for (Value& message : messages) {
    if (is_empty(message)) message = With(message, "content", Text("(empty)"));
  }
}

// Joins consecutive messages of one role. A tool call ends a group, because its results must follow it.
void JoinRuns(List& messages) {
  for (Value& message : std::span(messages.begin(), std::ranges::find_if_not(messages, IsSystem))) {
    message = WithRole(message, "system");
  }
  List joined;
  for (auto first = messages.begin(), end = first; first != messages.end(); first = end) {
    const std::string role = RoleOf(*end++);
    while (end != messages.end() && RoleOf(*end) == role && !IsCallOrResult(end[-1])) ++end;
    joined.push_back(JoinMessages({first, end}));
  }
  messages = std::move(joined);
}

// Mistral's templates require an answer between two user messages, and a tool call does not count as one.
void CloseInterruptedTurns(List& messages) {
  List closed;
  for (const Value& message : messages) {
    if (RoleOf(message) == "user" && !closed.empty() && IsCallOrResult(closed.back())) {
      closed.push_back(Message("assistant", "(interrupted)"));
    }
    closed.push_back(message);
  }
  messages = std::move(closed);
}

void OpenWithUser(List& messages) {
  const auto first = std::ranges::find_if_not(messages, IsSystem);
  if (first == messages.end() || RoleOf(*first) == "assistant") messages.insert(first, Message("user", "(empty)"));
}

struct Form {
  Value messages;
  List media;  // In the order of those messages.
};

Form Repaired(const TracedMessages& traced, Repairs repairs) {
  // Repairs that change a role or drop a message run before those that depend on the order of roles.
  static constexpr std::pair<Repair, void (*)(List&)> kSteps[] = {{kJoinParts, JoinParts},
                                                                  {kQuoteTools, QuoteTools},
                                                                  {kWrapArguments, WrapArguments},
                                                                  {kFillOrDropEmpty, FillOrDropEmpty},
                                                                  {kQuoteLaterSystem, QuoteLaterSystem},
                                                                  {kQuoteStrayResults, QuoteStrayResults},
                                                                  {kFoldSystem, FoldSystem},
                                                                  {kJoinRuns, JoinRuns},
                                                                  {kSplitCalls, SplitCalls},
                                                                  {kCloseInterruptedTurns, CloseInterruptedTurns},
                                                                  {kOpenWithUser, OpenWithUser}};
  List messages = traced.list();
  for (const auto& [repair, step] : kSteps) {
    if (repairs[repair]) step(messages);
  }
  List media = MediaIn(messages);
  if (repairs[kWriteMarkers]) WriteMarkers(messages, traced.markers());
  if (repairs[kMakeParts]) MakeParts(messages);
  return {std::move(messages), std::move(media)};
}

class Fitting {
 public:
  Fitting(const jinja::Template& parsed, Dict variables, const TracedMessages& messages)
      : parsed_(parsed), variables_(std::move(variables)), messages_(messages) {}

  Fitted Run() && {
    Repairs repairs;
    int tried = 0;
    bool fits = Fits(repairs);
    while (!fits && tried < kMakeParts) fits = Fits(repairs.set(tried++));
    const jinja::Error reason = error_;
    // A template that explicitly refuses a string needs parts with fields that a repair cannot invent.
    if (!fits && !reason.refusal) fits = Fits(repairs.set(tried++));
    if (!fits && !partial_) throw jinja::Error(reason);
    if (!fits) return *std::move(partial_);

    // Undo unneeded repairs, which would change turns that the prefix cache holds.
    for (int repair = tried - 2; repair >= 0; --repair) {
      if (!Fits(repairs.reset(repair))) repairs.set(repair);
    }
    const auto has_parts = [](const Value& message) { return Field(message, "content").HasItems(); };
    if (repairs[kMakeParts] || std::ranges::none_of(messages_.list(), has_parts) ||
        !messages_.LacksEveryStringReply(whole_.prompt))
      return std::move(whole_);

    // A template that reads only parts needs no repair for a user who sends them, but then loses the replies.
    Fitted without_replies = whole_;
    if (Fits(repairs.set(kMakeParts)) && !messages_.LacksEveryStringReply(whole_.prompt)) return std::move(whole_);
    return without_replies;
  }

 private:
  // Whether the template accepts the repaired messages, and omits none of them.
  bool Fits(Repairs repairs) {
    try {
      const auto [form, media] = Repaired(messages_, repairs);
      if (Equal(form, whole_form_)) return true;
      if (Equal(form, std::exchange(last_form_, form))) return false;
      Put(variables_, "messages", form);
      Fitted fitted = {messages_.PromptOf(jinja::Render(parsed_, variables_))};
      const bool is_complete = messages_.IsComplete(fitted.prompt, /*assistants_parts=*/!repairs[kJoinParts]);
      fitted.media = MatchMarkers(fitted.prompt, media, messages_.markers());
      if (!is_complete) {
        if (!partial_) partial_ = std::move(fitted);
        return false;
      }
      whole_form_ = form;
      whole_ = std::move(fitted);
      return true;
    } catch (const jinja::Error& error) {
      error_ = error;
      return false;
    }
  }

  const jinja::Template& parsed_;
  Dict variables_;
  const TracedMessages& messages_;

  Value last_form_, whole_form_;
  Fitted whole_;
  std::optional<Fitted> partial_;  // The fallback for a template that omits earlier turns under every repair.
  jinja::Error error_;
};

}  // namespace

Fitted RenderFitted(const jinja::Template& parsed, Dict variables, const TracedMessages& messages) {
  return Fitting(parsed, std::move(variables), messages).Run();
}

}  // namespace gemcut::chat
