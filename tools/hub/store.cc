#include "tools/hub/store.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "runtime/platform/shared_files.h"

namespace gemcut::hub {
namespace {

namespace fs = std::filesystem;

constexpr size_t kTreeBytesLimit = 64 << 20;
constexpr size_t kRefBytesLimit = 1024;

absl::Status Write(const fs::path& file, const std::string& contents) {
  RETURN_IF_ERROR(MakeFolder(file.parent_path()));
  return WriteFile(file, AsBytes(contents));
}

}  // namespace

int64_t SizeOnDisk(const fs::path& file) {
  std::error_code error;
  const uintmax_t size = fs::file_size(file, error);
  return error ? -1 : static_cast<int64_t>(size);
}

Store::Store(const fs::path& cache, const std::string& repository)
    : folder_(cache / Cat("models--", absl::StrReplaceAll(repository, {{"/", "--"}}))),
      locks_(cache / ".locks" / folder_.filename()) {}

std::optional<std::string> Store::MainCommit() const {
  std::string commit = ReadFile(folder_ / "refs/main", kRefBytesLimit).value_or("");
  absl::StripAsciiWhitespace(&commit);
  return IsCommit(commit) ? std::optional(std::move(commit)) : std::nullopt;
}

std::optional<Listing> Store::LoadListing() const {
  const std::optional<std::string> commit = MainCommit();
  if (!commit) return std::nullopt;
  Listing listing{.commit = *commit};
  if (!ParseCachedTree(ReadFile(Tree(*commit), kTreeBytesLimit).value_or(""), listing)) return std::nullopt;
  return listing;
}

std::optional<Listing> Store::ListSnapshot() const {
  const std::optional<std::string> commit = MainCommit();
  if (!commit) return std::nullopt;
  Listing listing{.commit = *commit};
  const fs::path snapshot = Snapshot(*commit);
  std::error_code error;
  for (fs::recursive_directory_iterator it(snapshot, error), end; !error && it != end; it.increment(error)) {
    const int64_t size = SizeOnDisk(it->path());
    if (size >= 0) listing.files[it->path().lexically_relative(snapshot)] = {.size = size};
  }
  return listing;
}

absl::Status Store::SaveListing(const Listing& listing) const {
  RETURN_IF_ERROR(Write(Tree(listing.commit), FormatCachedTree(listing)));
  return Write(folder_ / "refs/main", listing.commit);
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
