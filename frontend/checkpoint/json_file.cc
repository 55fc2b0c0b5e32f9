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

absl::StatusOr<nlohmann::json> Parse(std::string_view text, const fs::path& path, std::string_view type) {
  if (const std::optional<JsonExcess> excess = FindJsonExcess(text, JsonKeys::kSorted)) {
    return ErrorAt(path, text, excess->offset, Cat("nesting passes the limit of ", kMostJsonDepth));
  }
  const std::string quoted = QuotePythonConstants(text);
  try {
    nlohmann::json value = nlohmann::json::parse(quoted);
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
  const std::vector<std::string> route = absl::StrSplit(std::string(where), '.', absl::SkipEmpty());
  std::vector<std::string> keys;
  size_t matched = 0;  // How many of the enclosing objects' keys follow the route.
  const auto visit = [&](size_t depth, nlohmann::json::parse_event_t event, const nlohmann::json& key) {
    if (event != nlohmann::json::parse_event_t::key || matched + 1 < depth) return false;
    matched = depth - 1;
    if (matched == route.size()) {
      keys.push_back(key);
    } else if (key == route[matched]) {
      ++matched;
    }
    return false;  // The parser keeps no values.
  };
  if (nlohmann::json::parse(QuotePythonConstants(text), visit, /*allow_exceptions=*/false).is_discarded()) {
    return Damaged(path, "it changed while it was being read");
  }
  return keys;
}

}  // namespace gemcut
