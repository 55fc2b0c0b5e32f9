#include "runtime/text/chat/markers.h"

#include <map>

namespace gemcut::chat {
namespace {

constexpr std::string_view kNumberKey = "medium";

std::string TypeOf(const Value& part) {
  const Value type = Field(part, "type");
  return type.Is(Value::kText) ? std::string(type.text().view()) : "";
}

bool IsText(const Value& part) { return TypeOf(part) == "text"; }

// A text part may have any fields that its writer likes.
bool IsMedium(const Value& part) { return !IsText(part) && Field(part, kNumberKey).Is(Value::kInteger); }

// The offsets at which trusted text spells `marker`.
std::vector<size_t> FindTrusted(const Text& prompt, std::string_view marker) {
  std::vector<size_t> found;
  for (size_t at = prompt.Find(marker); at != Text::npos; at = prompt.Find(marker, at + 1)) {
    if (prompt.origins().substr(at, marker.size()).find_first_not_of(jinja::kTrusted) == Text::npos)
      found.push_back(at);
  }
  return found;
}

}  // namespace

void NumberMedia(List& messages, const MediaMarkers& markers) {
  if (markers.empty()) return;
  size_t count = 0;
  for (Value& message : messages) {
    const Value content = Field(message, "content");
    if (!content.HasItems()) continue;
    List parts = content.items();
    for (Value& part : parts) {
      if (markers.contains(TypeOf(part))) part = With(part, kNumberKey, count++);
    }
    message = With(message, "content", std::move(parts));
  }
}

bool HasMedia(const Value& content) { return content.HasItems() && std::ranges::any_of(content.items(), IsMedium); }

List MediaIn(const List& messages) {
  List media;
  for (const Value& message : messages) {
    const Value content = Field(message, "content");
    if (content.HasItems()) std::ranges::copy_if(content.items(), std::back_inserter(media), IsMedium);
  }
  return media;
}

List JoinTextRuns(const List& parts, std::string_view separator) {
  List joined;
  for (auto part = parts.begin(); part != parts.end();) {
    if (!IsText(*part)) {
      joined.push_back(*part++);
      continue;
    }
    List texts;
    for (; part != parts.end() && IsText(*part); ++part) texts.push_back(Field(*part, "text"));
    joined.push_back(Part("text", Join(Text(separator), texts)));
  }
  return joined;
}

void WriteMarkers(List& messages, const MediaMarkers& markers) {
  for (Value& message : messages) {
    const Value content = Field(message, "content");
    if (!HasMedia(content)) continue;
    List parts = JoinTextRuns(content.items(), "\n");
    for (Value& part : parts) {
      if (IsMedium(part)) part = Part("text", Text(markers.at(TypeOf(part)), jinja::kTrusted));
    }
    parts = JoinTextRuns(parts, "");
    message = With(message, "content", parts.size() == 1 ? Field(parts.front(), "text") : Value(parts));
  }
}

std::vector<size_t> MatchMarkers(const Text& prompt, const List& media, const MediaMarkers& markers) {
  std::map<size_t, size_t> by_offset;
  for (const auto& [type, marker] : markers) {
    std::vector<size_t> numbers;
    for (const Value& part : media) {
      if (TypeOf(part) == type) numbers.push_back(Field(part, kNumberKey).integer());
    }
    const std::vector<size_t> offsets = FindTrusted(prompt, marker);
    if (offsets.size() != numbers.size()) {
      throw jinja::Error{.cause = Cat("its prompt has a place for ", offsets.size(), " ", type,
                                      " parts, and the messages have ", numbers.size())};
    }
    for (size_t i = 0; i < offsets.size(); ++i) by_offset[offsets[i]] = numbers[i];
  }
  std::vector<size_t> order;
  order.reserve(by_offset.size());
  for (const auto& [offset, number] : by_offset) order.push_back(number);
  return order;
}

}  // namespace gemcut::chat
