// A repository's list of files, and the JSON that carries it. All of it comes from a server, and is checked here.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace gemcut::hub {

struct RemoteFile {
  // The checksum of the contents, which is also their name in the cache.
  const std::string& etag() const { return sha256.empty() ? git_sha1 : sha256; }

  int64_t size = 0;
  std::string git_sha1;
  std::string sha256;    // Only for a large file, which git holds as a pointer.
  std::string xet_hash;  // Kept for Hugging Face's tools.
};

struct Listing {
  std::string commit;
  std::map<std::string, RemoteFile> files;  // Keyed by relative paths, which all pass IsSafePath.
  bool masked = false;                      // The hub hides checksums from those without access to a gated model.
};

bool IsCommit(std::string_view text);
// Whether `path` is relative, and cannot leave its folder.
bool IsSafePath(const std::string& path);

// The commit in a reply of /api/models/REPO/revision/REVISION.
std::optional<std::string> ParseRevision(std::string_view json);

// Adds the files in one page of /api/models/REPO/tree/COMMIT, leaving out unsafe paths. False if it is no such page.
bool ParseTreePage(std::string_view json, Listing& listing);

// The cache's `trees/COMMIT.json`.
std::string FormatCachedTree(const Listing& listing);
bool ParseCachedTree(std::string_view json, Listing& listing);

// The files that a model.safetensors.index.json names. Empty if it is malformed.
std::set<std::string> ParseShardNames(std::string_view json);

// The folders of the steps in a sentence-transformers model's modules.json.
std::set<std::string> ParseModuleFolders(std::string_view json);

}  // namespace gemcut::hub
