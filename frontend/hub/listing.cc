#include "frontend/hub/listing.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace gemcut::hub {
namespace {

using Json = nlohmann::json;

constexpr int kTreeFormat = 1;
constexpr uint64_t kFileSizeLimit = uint64_t{1} << 48;

// Malformed text gives a value that is neither an object nor an array.
Json Parse(std::string_view text) { return Json::parse(text, nullptr, /*allow_exceptions=*/false); }

const Json& Member(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

std::string Text(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

int64_t Size(const Json& value) {
  return value.is_number_unsigned() && value.get<uint64_t>() <= kFileSizeLimit ? value.get<int64_t>() : -1;
}

bool IsHex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool Add(const std::string& path, RemoteFile file, Listing& listing) {
  if (file.sha256.starts_with('*') || file.git_sha1.starts_with('*')) {
    listing.masked = true;
    return true;
  }
  if (file.size < 0 || !IsHex(file.git_sha1, 40) || !(file.sha256.empty() || IsHex(file.sha256, 64))) return false;
  if (!IsHex(file.xet_hash, 64)) file.xet_hash.clear();
  if (IsSafePath(path)) listing.files[path] = std::move(file);
  return true;
}

}  // namespace

bool IsCommit(std::string_view text) { return IsHex(text, 40); }

bool IsSafePath(const std::string& path) {
  for (const absl::string_view part : absl::StrSplit(path, '/')) {
    if (part.empty() || part == "." || part == "..") return false;
  }
  return std::ranges::none_of(path, absl::ascii_iscntrl);
}

std::optional<std::string> ParseRevision(std::string_view json) {
  std::string commit = Text(Member(Parse(json), "sha"));
  return IsCommit(commit) ? std::optional(std::move(commit)) : std::nullopt;
}

bool ParseTreePage(std::string_view json, Listing& listing) {
  const Json page = Parse(json);
  if (!page.is_array()) return false;
  for (const Json& entry : page) {
    if (Text(Member(entry, "type")) != "file") continue;
    RemoteFile file{Size(Member(entry, "size")), Text(Member(entry, "oid")), Text(Member(Member(entry, "lfs"), "oid")),
                    Text(Member(entry, "xetHash"))};
    if (!Add(Text(Member(entry, "path")), std::move(file), listing)) return false;
  }
  return true;
}

std::string FormatCachedTree(const Listing& listing) {
  Json files = Json::object();
  for (const auto& [path, file] : listing.files) {
    Json& entry = files[path];
    entry["size"] = file.size;
    entry["blob_id"] = file.git_sha1;
    if (!file.sha256.empty()) {
      entry["lfs_sha256"] = file.sha256;
      entry["lfs_size"] = file.size;
    }
    if (!file.xet_hash.empty()) entry["xet_hash"] = file.xet_hash;
  }
  return Json{{"format_version", kTreeFormat}, {"files", std::move(files)}}.dump(1);
}

bool ParseCachedTree(std::string_view json, Listing& listing) {
  const Json tree = Parse(json);
  const Json& files = Member(tree, "files");
  if (Size(Member(tree, "format_version")) != kTreeFormat || !files.is_object()) return false;
  for (const auto& [path, entry] : files.items()) {
    RemoteFile file{Size(Member(entry, "size")), Text(Member(entry, "blob_id")), Text(Member(entry, "lfs_sha256")),
                    Text(Member(entry, "xet_hash"))};
    if (!Add(path, std::move(file), listing)) return false;
  }
  return !listing.masked;
}

std::set<std::string> ParseShardNames(std::string_view json) {
  const Json index = Parse(json);
  std::set<std::string> shards;
  for (const Json& shard : Member(index, "weight_map")) {
    if (!shard.is_string()) return {};
    shards.insert(Text(shard));
  }
  return shards;
}

std::set<std::string> ParseModuleFolders(std::string_view json) {
  std::set<std::string> folders;
  for (const Json& module : Parse(json)) folders.insert(Text(Member(module, "path")));
  folders.erase("");
  return folders;
}

}  // namespace gemcut::hub
