// One repository in Hugging Face's cache:
//
//   models--OWNER--REPO/refs/REVISION           the commit last fetched for a branch or tag
//                       trees/COMMIT.json       the files of that commit, present or not
//                       blobs/ETAG              a file's contents
//                       snapshots/COMMIT/PATH   a relative link to a blob
//   .locks/models--OWNER--REPO/ETAG.lock        held while a blob is written or linked
//
// Hugging Face's tools overlook what gemcut adds:
//
//   models--OWNER--REPO/.gemcut/history         a line of "COMMIT REVISION" for each that was fetched, oldest first
//                               sums/ETAG-TIME  the SHA-256 that a large file had when it was last modified at TIME
//                               headers/ETAG    the start of a GGUF file that was passed over, or only described
//                               starts/COMMIT/PATH  a link to such a start, under the file's own name
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "frontend/hub/listing.h"
#include "runtime/platform/status.h"

namespace gemcut::hub {

class Store {
 public:
  Store(const std::filesystem::path& cache, const std::string& repository);

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path Snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  std::filesystem::path Blob(const RemoteFile& file) const { return folder_ / "blobs" / file.etag(); }
  std::filesystem::path PartialBlob(const RemoteFile& file) const { return Cat(Blob(file), ".incomplete"); }
  std::filesystem::path Lock(const RemoteFile& file) const { return locks_ / Cat(file.etag(), ".lock"); }
  std::filesystem::path Header(const RemoteFile& file) const { return folder_ / ".gemcut/headers" / file.etag(); }
  std::filesystem::path Starts(const std::string& commit) const { return folder_ / ".gemcut/starts" / commit; }
  std::filesystem::path HeadersLock() const { return locks_ / "gemcut-headers.lock"; }
  // Returns the path of the checksum record for `copy`, a blob or a snapshot's file, at its current mtime.
  std::filesystem::path Sum(const RemoteFile& file, const std::filesystem::path& copy) const;

  // The commit that `revision` was last seen at.
  std::optional<std::string> Commit(const std::string& revision) const;
  absl::Status SetCommit(const std::string& revision, const std::string& commit) const;
  // Returns every commit that `revision` has been seen at, oldest first.
  std::vector<std::string> History(const std::string& revision) const;

  // The branches and tags that have been fetched, and the commits that were asked for by their ids.
  std::set<std::string> Revisions() const;

  std::optional<Listing> LoadListing(const std::string& commit) const;
  // For caches of tools that save no listing: the files that a snapshot has, without checksums.
  Listing ListSnapshot(const std::string& commit) const;
  // Also adds the commit to the history of `revision`.
  absl::Status SaveListing(const Listing& listing, const std::string& revision) const;

  // Makes a blob appear in a snapshot. Needs the blob's lock.
  absl::Status Link(const RemoteFile& file, const std::filesystem::path& link) const;

 private:
  std::string ReadHistory() const;
  std::vector<std::string> UnclaimedSnapshots(const std::string& history) const;
  std::filesystem::path Tree(const std::string& commit) const { return folder_ / "trees" / Cat(commit, ".json"); }

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

// Returns -1 if the file does not exist.
int64_t SizeOnDisk(const std::filesystem::path& file);

// Like WriteFile, but creates the parent folders.
absl::Status WriteInFolder(const std::filesystem::path& file, const std::string& contents);

}  // namespace gemcut::hub
