// Questions about paths that users give. Unlike std::filesystem's, on Windows these take a path of any length.
#pragma once

#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

// As their namesakes in std::filesystem. They follow links, and a missing file is an error only for Canonical.
bool Exists(const std::filesystem::path& path, std::error_code& error);
bool IsRegularFile(const std::filesystem::path& path, std::error_code& error);
std::filesystem::path Canonical(const std::filesystem::path& path, std::error_code& error);
void CreateFolders(const std::filesystem::path& folder, std::error_code& error);

// Makes a folder, or changes one that this user owns, so that no other user can enter it.
absl::Status MakePrivateFolder(const std::filesystem::path& folder);

// True of a broken link too.
bool HasEntry(const std::filesystem::path& path);

// False if either is missing.
bool AreOneFile(const std::filesystem::path& a, const std::filesystem::path& b);

// As many of a folder's entries as can be read, in any order.
std::vector<std::filesystem::path> EntriesOf(const std::filesystem::path& folder);

// Whether a name matches a shell's pattern, with its `*`, `?` and `[a-z]`.
bool MatchesPattern(const std::string& pattern, const std::string& name);

}  // namespace gemcut
