#include "frontend/hub/store.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "frontend/hub/model_name.h"
#include "runtime/platform/shared_files.h"

namespace gemcut::hub {
namespace {

namespace fs = std::filesystem;

constexpr size_t kTreeBytesLimit = 64 << 20;
constexpr size_t kRefBytesLimit = 1024;
constexpr size_t kHistoryBytesLimit = 16 << 20;
constexpr const char* kHistory = ".gemcut/history";

std::optional<std::string> ReadRef(const fs::path& ref) {
  std::string commit = ReadFile(ref, kRefBytesLimit).value_or("");
  absl::StripAsciiWhitespace(&commit);
  return IsCommit(commit) ? std::optional(std::move(commit)) : std::nullopt;
}

int64_t ModifiedAt(const fs::path& path) {
  std::error_code ignored;
  return std::chrono::nanoseconds(fs::last_write_time(path, ignored).time_since_epoch()).count();
}

}  // namespace

absl::Status WriteInFolder(const fs::path& file, const std::string& contents) {
  RETURN_IF_ERROR(MakeFolder(file.parent_path()));
  return WriteFile(file, AsBytes(contents));
}

int64_t SizeOnDisk(const fs::path& file) {
  std::error_code error;
  const uintmax_t size = fs::file_size(file, error);
  return error ? -1 : static_cast<int64_t>(size);
}

Store::Store(const fs::path& cache, const std::string& repository)
    : folder_(cache / Cat("models--", absl::StrReplaceAll(repository, {{"/", "--"}}))),
      locks_(cache / ".locks" / folder_.filename()) {}

fs::path Store::Sum(const RemoteFile& file, const fs::path& copy) const {
  return folder_ / ".gemcut/sums" / Cat(file.etag(), "-", static_cast<uint64_t>(ModifiedAt(copy)));
}

std::optional<std::string> Store::Commit(const std::string& revision) const {
  return IsCommit(revision) ? revision : ReadRef(folder_ / "refs" / revision);
}

absl::Status Store::SetCommit(const std::string& revision, const std::string& commit) const {
  return Commit(revision) == commit ? absl::OkStatus() : WriteInFolder(folder_ / "refs" / revision, commit);
}

std::string Store::ReadHistory() const { return ReadFile(folder_ / kHistory, kHistoryBytesLimit).value_or(""); }

// Other tools keep no history, so a snapshot that no ref names is assumed to be an earlier commit of main.
std::vector<std::string> Store::UnclaimedSnapshots(const std::string& history) const {
  std::set<std::string> named;
  std::error_code error;
  for (fs::recursive_directory_iterator it(folder_ / "refs", error), end; !error && it != end; it.increment(error)) {
    named.insert(ReadRef(it->path()).value_or(""));
  }
  std::vector<std::string> commits;
  for (fs::directory_iterator it(folder_ / "snapshots", error), end; !error && it != end; it.increment(error)) {
    const std::string commit = it->path().filename();
    if (IsCommit(commit) && !named.contains(commit) && !absl::StrContains(history, commit)) commits.push_back(commit);
  }
  std::ranges::sort(commits, {}, [&](const auto& commit) { return std::pair(ModifiedAt(Snapshot(commit)), commit); });
  return commits;
}

std::vector<std::string> Store::History(const std::string& revision) const {
  const std::string history = ReadHistory();
  std::vector<std::string> commits;
  if (revision == kMainBranch) commits = UnclaimedSnapshots(history);
  for (const absl::string_view line : absl::StrSplit(history, '\n')) {
    const std::pair<std::string, std::string> entry = absl::StrSplit(line, absl::MaxSplits(' ', 1));
    if (IsCommit(entry.first) && entry.second == revision) commits.push_back(entry.first);
  }
  if (const std::optional<std::string> commit = Commit(revision)) {
    std::erase(commits, *commit);
    commits.push_back(*commit);
  }
  return commits;
}

std::set<std::string> Store::Revisions() const {
  std::set<std::string> revisions = {kMainBranch};
  std::error_code error;
  for (fs::recursive_directory_iterator it(folder_ / "refs", error), end; !error && it != end; it.increment(error)) {
    if (ReadRef(it->path())) revisions.insert(it->path().lexically_relative(folder_ / "refs"));
  }
  const std::string history = ReadHistory();
  for (const absl::string_view line : absl::StrSplit(history, '\n')) {
    const std::pair<std::string, std::string> entry = absl::StrSplit(line, absl::MaxSplits(' ', 1));
    if (IsCommit(entry.second)) revisions.insert(entry.second);
  }
  return revisions;
}

std::optional<Listing> Store::LoadListing(const std::string& commit) const {
  Listing listing{.commit = commit};
  if (!ParseCachedTree(ReadFile(Tree(commit), kTreeBytesLimit).value_or(""), listing)) return std::nullopt;
  return listing;
}

Listing Store::ListSnapshot(const std::string& commit) const {
  Listing listing{.commit = commit};
  const fs::path snapshot = Snapshot(commit);
  std::error_code error;
  for (fs::recursive_directory_iterator it(snapshot, error), end; !error && it != end; it.increment(error)) {
    const int64_t size = SizeOnDisk(it->path());
    if (size >= 0) listing.files[it->path().lexically_relative(snapshot)] = {.size = size};
  }
  return listing;
}

absl::Status Store::SaveListing(const Listing& listing, const std::string& revision) const {
  RETURN_IF_ERROR(MakeFolder(folder_ / "snapshots"));  // `hf cache` reports a repository without it as corrupt.
  RETURN_IF_ERROR(WriteInFolder(Tree(listing.commit), FormatCachedTree(listing)));
  ASSIGN_OR_RETURN(const auto lock, FileLock::Acquire(locks_ / "gemcut-history.lock"));
  std::string history = ReadHistory();
  const auto add = [&](const std::string& commit, const std::string& name) {
    if (const std::string line = Cat(commit, " ", name, "\n"); !absl::StrContains(history, line)) history += line;
  };
  // Record the commits that other tools fetched, before the refs are overwritten.
  for (const std::string& name : {std::string(kMainBranch), revision}) {
    for (const std::string& commit : History(name)) add(commit, name);
  }
  add(listing.commit, revision);
  return WriteInFolder(folder_ / kHistory, history);
}

absl::Status Store::Link(const RemoteFile& file, const fs::path& link) const {
  RETURN_IF_ERROR(MakeFolder(link.parent_path()));
  std::error_code error;
  fs::remove(link, error);
  fs::create_symlink(Blob(file).lexically_relative(link.parent_path()), link, error);
  // On a file system without links, such as exFAT, snapshots hold the files themselves.
  if (error == std::errc::operation_not_permitted || error == std::errc::operation_not_supported) {
    fs::rename(Blob(file), link, error);
  }
  return error ? FileError("create", link, error.value()) : absl::OkStatus();
}

}  // namespace gemcut::hub
