// Checks of JSON text that must come before parsing it: copying or printing a parsed value recurses, and an object that
// keeps its order compares each key with all before it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace gemcut {

inline constexpr int kMostJsonDepth = 64;
inline constexpr int64_t kMostJsonMembers = 4096;  // In one object.
inline constexpr int64_t kMostJsonMembersInAll = 200'000;

// Calls `visit` with the offset of each byte that is outside a string, for as long as it returns true.
void ForEachOutsideJsonStrings(std::string_view text, auto visit) {
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (text[i] == '\\') ++i;
    } else if (!visit(i)) {
      return;
    }
  }
}

enum class JsonKeys { kSorted, kOrdered };  // The limits on members apply only to ordered keys.

struct JsonExcess {
  bool is_depth;  // Otherwise there are too many members.
  size_t offset;
};

// Finds the first place at which `text` passes a limit.
inline std::optional<JsonExcess> FindJsonExcess(std::string_view text, JsonKeys keys) {
  std::optional<JsonExcess> excess;
  std::vector<int64_t> members;  // One count for each object or array that is open.
  int64_t in_all = 0;
  ForEachOutsideJsonStrings(text, [&](size_t i) {
    if (text[i] == '{' || text[i] == '[') {
      members.push_back(0);
      if (members.size() > kMostJsonDepth) excess = {.is_depth = true, .offset = i};
    } else if ((text[i] == '}' || text[i] == ']') && !members.empty()) {
      members.pop_back();
    } else if (text[i] == ':' && keys == JsonKeys::kOrdered && !members.empty()) {
      if (++members.back() > kMostJsonMembers || ++in_all > kMostJsonMembersInAll)
        excess = {.is_depth = false, .offset = i};
    }
    return !excess;
  });
  return excess;
}

}  // namespace gemcut
