#include "frontend/checkpoint/json_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

#include "absl/strings/str_split.h"
#include "frontend/checkpoint/errors.h"
#include "runtime/platform/file.h"
#include "runtime/platform/json_limits.h"
#include "runtime/platform/saved_text.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

absl::Status ErrorAt(const fs::path& path, std::string_view text, size_t offset, std::string_view what) {
  const auto line = 1 + std::ranges::count(text.substr(0, offset), '\n');
  return Invalid(path, " is not usable JSON: ", what, " at line ", line, "; correct it, or download it again");
}

// Python writes NaN and the infinities bare, which is not JSON. This puts them in quotes.
std::string QuotePythonConstants(std::string_view text) {
  std::string quoted;
  size_t copied = 0;
  ForEachOutsideJsonStrings(text, [&](size_t i) {
    for (const std::string_view constant : {"NaN", "Infinity", "-Infinity"}) {
      if (i < copied || text[i] != constant.front() || !text.substr(i).starts_with(constant)) continue;
      quoted += Cat(text.substr(copied, i - copied), "\"", constant, "\"");
      copied = i + constant.size();
    }
    return true;
  });
  quoted += text.substr(copied);
  return quoted;
}

template <typename Json = nlohmann::json>
absl::StatusOr<Json> Parse(std::string_view text, const fs::path& path, std::string_view type) {
  constexpr JsonKeys kKeys = std::is_same_v<Json, nlohmann::json> ? JsonKeys::kSorted : JsonKeys::kOrdered;
  if (const std::optional<JsonExcess> excess = FindJsonExcess(text, kKeys)) {
    return ErrorAt(path, text, excess->offset,
                   excess->is_depth ? Cat("nesting passes the limit of ", kMostJsonDepth)
                                    : Cat("members pass the limit of ", kMostJsonMembers, " in one object, or ",
                                          kMostJsonMembersInAll, " in all,"));
  }
  const std::string quoted = QuotePythonConstants(text);
  try {
    Json value = Json::parse(quoted);
    if (value.type_name() == type) return value;
    return Invalid(path, " holds a JSON ", value.type_name(), ", not an ", type, "; check that it is the right file");
  } catch (const nlohmann::json::parse_error& error) {
    return ErrorAt(path, quoted, error.byte - 1,
                   error.byte > quoted.size() ? "it is cut short" : "there is a syntax error");
  } catch (const nlohmann::json::out_of_range&) {
    return Damaged(path, "it holds a number too large to read");
  }
}

absl::StatusOr<std::string> ReadText(const fs::path& path, size_t limit) {
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  if (file->bytes().size() > limit) {
    return Invalid(path, " is larger than the limit of ", limit, " bytes; check that it is the right file");
  }
  RETURN_IF_ERROR(CheckNotPlaceholder(path, file->bytes()));
  return DecodeText(AsText(file->bytes()), path.string(), LineEnds::kAsSaved);
}

absl::StatusOr<nlohmann::json> Read(const fs::path& path, size_t limit, std::string_view type) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(path, limit));
  return Parse(text, path, type);
}

}  // namespace

absl::StatusOr<nlohmann::json> ParseJsonObject(std::string_view text, const fs::path& path) {
  return Parse(text, path, "object");
}

absl::StatusOr<nlohmann::json> ReadJsonFile(const fs::path& path, size_t limit) { return Read(path, limit, "object"); }
absl::StatusOr<nlohmann::json> ReadJsonListFile(const fs::path& path) { return Read(path, kMaxJsonBytes, "array"); }

absl::StatusOr<std::vector<std::string>> ReadKeysInOrder(const fs::path& path, std::string_view where) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(path, kMaxJsonBytes));
  ASSIGN_OR_RETURN(const auto root, Parse<nlohmann::ordered_json>(text, path, "object"));
  const nlohmann::ordered_json* object = &root;
  for (const absl::string_view key : absl::StrSplit(std::string(where), '.', absl::SkipEmpty())) {
    if (!object->contains(std::string(key))) return Damaged(path, "it changed while it was being read");
    object = &object->at(std::string(key));
  }
  std::vector<std::string> keys;
  for (const auto& item : object->items()) keys.push_back(item.key());
  return keys;
}

}  // namespace gemcut
