// One repository in Hugging Face's cache:
//
//   models--OWNER--REPO/refs/main               the commit last fetched
//                       trees/COMMIT.json       the files of that commit, present or not
//                       blobs/ETAG              a file's contents
//                       snapshots/COMMIT/PATH   a relative link to a blob
//   .locks/models--OWNER--REPO/ETAG.lock        held while a blob is written or linked
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/platform/status.h"
#include "tools/hub/listing.h"

namespace gemcut::hub {

class Store {
 public:
  Store(const std::filesystem::path& cache, const std::string& repository);

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path Snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  std::filesystem::path Blob(const RemoteFile& file) const { return folder_ / "blobs" / file.etag(); }
  std::filesystem::path PartialBlob(const RemoteFile& file) const { return Cat(Blob(file), ".incomplete"); }
  std::filesystem::path Lock(const RemoteFile& file) const { return locks_ / Cat(file.etag(), ".lock"); }

  // The listing that was saved for the main branch.
  std::optional<Listing> LoadListing() const;
  // For caches of tools that save no listing: the files that the main branch's snapshot has, without checksums.
  std::optional<Listing> ListSnapshot() const;
  // Saves the listing, and points the main branch at it.
  absl::Status SaveListing(const Listing& listing) const;

  // Makes a blob appear in a snapshot. Needs the blob's lock.
  absl::Status Link(const RemoteFile& file, const std::filesystem::path& link) const;

 private:
  std::optional<std::string> MainCommit() const;
  std::filesystem::path Tree(const std::string& commit) const { return folder_ / "trees" / Cat(commit, ".json"); }

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

// -1 if there is no such file.
int64_t SizeOnDisk(const std::filesystem::path& file);

}  // namespace gemcut::hub
