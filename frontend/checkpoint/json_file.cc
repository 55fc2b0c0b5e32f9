#include "frontend/checkpoint/json_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

#include "frontend/checkpoint/errors.h"
#include "runtime/platform/file.h"
#include "runtime/platform/saved_text.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

absl::Status ErrorAt(const fs::path& path, std::string_view text, size_t offset, std::string_view what) {
  const auto line = 1 + std::ranges::count(text.substr(0, offset), '\n');
  return Invalid(path, " is not usable JSON: ", what, " at line ", line, "; correct it, or download it again");
}

// The length of the string that opens `text`, quotes included.
size_t StringLength(std::string_view text) {
  size_t i = 1;
  while (i < text.size() && text[i] != '"') i += text[i] == '\\' ? 2 : 1;
  return i + 1;
}

std::string_view PythonConstantAt(std::string_view text) {
  for (const std::string_view constant : {"NaN", "Infinity", "-Infinity"}) {
    if (text.front() == constant.front() && text.starts_with(constant)) return constant;
  }
  return {};
}

// Bounds the nesting, because copying or printing a value recurses, and puts quotes round Python's constants.
absl::StatusOr<std::string> Prepare(std::string_view text, const fs::path& path) {
  std::string prepared;
  size_t copied = 0;
  int depth = 0;
  for (size_t i = 0; i < text.size();) {
    const char c = text[i];
    depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    if (depth > kMaxJsonDepth) return ErrorAt(path, text, i, Cat("nesting passes the limit of ", kMaxJsonDepth));
    if (const std::string_view constant = PythonConstantAt(text.substr(i)); !constant.empty()) {
      prepared += Cat(text.substr(copied, i - copied), "\"", constant, "\"");
      copied = i += constant.size();
    } else {
      i += c == '"' ? StringLength(text.substr(i)) : 1;
    }
  }
  prepared += text.substr(copied);
  return prepared;
}

absl::StatusOr<nlohmann::json> Parse(std::string_view text, const fs::path& path, std::string_view type) {
  ASSIGN_OR_RETURN(const std::string prepared, Prepare(text, path));
  try {
    nlohmann::json value = nlohmann::json::parse(prepared);
    if (value.type_name() == type) return value;
    return Invalid(path, " holds a JSON ", value.type_name(), ", not an ", type, "; check that it is the right file");
  } catch (const nlohmann::json::parse_error& error) {
    std::string_view what = "there is a syntax error";
    if (error.byte > prepared.size()) what = "it is cut short";
    return ErrorAt(path, prepared, error.byte - 1, what);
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
  std::vector<std::string> keys;
  std::string trail;           // The keys that lead here, each with its dot.
  std::vector<size_t> starts;  // How much of that leads to each open object.
  std::string_view last_string;
  for (size_t i = 0; i < text.size(); i += text[i] == '"' ? last_string.size() : 1) {
    if (text[i] == '"') last_string = std::string_view(text).substr(i, StringLength(std::string_view(text).substr(i)));
    if (text[i] == '{') starts.push_back(trail.size());
    if (text[i] == '}' && !starts.empty()) {
      trail.resize(starts.back());
      starts.pop_back();
    }
    if (text[i] != ':' || starts.empty()) continue;
    const auto key = nlohmann::json::parse(last_string, nullptr, /*allow_exceptions=*/false);
    if (!key.is_string()) return ErrorAt(path, text, i, "there is a syntax error");
    trail.resize(starts.back());
    if (trail == where) keys.push_back(key);
    trail += Cat(key.get<std::string>(), ".");
  }
  return keys;
}

}  // namespace gemcut
