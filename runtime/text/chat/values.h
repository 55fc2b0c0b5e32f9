// Reads and changes the values that a chat template gets as messages.
#pragma once

#include <algorithm>
#include <string>

#include "runtime/text/jinja/strings.h"

namespace gemcut::chat {

using jinja::Dict;
using jinja::List;
using jinja::Text;
using jinja::Value;

// Tags the key "type" of a content part, to detect a template that prints the part's dict.
inline constexpr jinja::Origin kPartKey = jinja::kFirstTraced;

// Absent unless `value` is a dict that has the key.
inline Value Field(const Value& value, std::string_view key) {
  const Value* field = value.Is(Value::kDict) ? Find(value.entries(), key) : nullptr;
  return field != nullptr ? *field : Value();
}

inline Value With(const Value& dict, std::string_view key, Value field) {
  Dict entries = dict.entries();
  Put(entries, key, std::move(field));
  return entries;
}

inline Value Without(const Value& dict, std::string_view key) {
  Dict entries = dict.entries();
  std::erase_if(entries, [&](const jinja::Entry& entry) { return entry.key.text().view() == key; });
  return entries;
}

inline std::string RoleOf(const Value& message) { return std::string(Field(message, "role").text().view()); }
inline bool IsSystem(const Value& message) { return RoleOf(message) == "system" || RoleOf(message) == "developer"; }
inline Value WithRole(const Value& message, std::string_view role) {
  return With(message, "role", Text(role, jinja::kTrusted));
}

// As {"type": "text", "text": ...}.
inline Value Part(std::string_view type, const Value& text) {
  return Dict{{Text("type", kPartKey), Text(type)}, {Text(type), text}};
}

// Whether `content` is a list of text parts only, with no image or thought.
inline bool IsTextParts(const Value& content) {
  const auto has_text = [](const Value& part) { return Field(part, "text").Is(Value::kText); };
  return content.HasItems() && std::ranges::all_of(content.items(), has_text);
}

inline bool IsBlank(const Value& text) { return text.Is(Value::kText) && Strip(text.text()).empty(); }

}  // namespace gemcut::chat
