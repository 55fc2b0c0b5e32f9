// A compiled model, mapped from its file.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/functional/function_ref.h"
#include "runtime/artifact/manifest_generated.h"
#include "runtime/platform/watched_file.h"

namespace gemcut {

// Only the weights are used in place. The other sections are copied, so that nothing but numbers can change if another
// program writes over the file.
class Artifact {
 public:
  // Checks the sizes, and every checksum but that of the weights, for which see checked_files.h.
  static absl::StatusOr<std::shared_ptr<const Artifact>> Open(const std::filesystem::path& path);

  // Opens one of the manifest's towers, which is an artifact inside this one. Until then, nothing of it has been read.
  absl::StatusOr<std::shared_ptr<const Artifact>> OpenTower(const schema::Tower& tower) const;

  // Whether `path` is a file that is named as an artifact or starts as one.
  static bool Resembles(const std::filesystem::path& path);

  using Progress = std::function<void(uint64_t done, uint64_t total)>;

  // Reads all the weights and checks their checksum, reporting the bytes done.
  absl::Status CheckWeights(const Progress& progress = {}) const;

  // Calls `use`, which reads the weights. Unavailable if they are no longer those that the file was opened with.
  absl::Status UseWeights(absl::FunctionRef<absl::Status()> use) const;

  const std::filesystem::path& path() const { return path_; }
  const FileStamp& stamp() const { return stamp_; }  // As it was opened.
  uint64_t size() const { return bytes_.size(); }
  uint64_t checksum() const { return checksum_; }  // Of the manifest, which has those of all the rest.
  uint32_t format_version() const { return format_version_; }
  const schema::Manifest& manifest() const { return *manifest_; }
  Bytes weights() const { return InFile(*manifest_->weights()); }
  Bytes Read(const schema::Section& section) const;  // For any section but the weights.
  Bytes tokenizer() const { return manifest_->tokenizer() == nullptr ? Bytes() : Read(*manifest_->tokenizer()); }

 private:
  Artifact() = default;
  absl::Status Load();
  Bytes InFile(const schema::Section& section) const { return bytes_.subspan(section.offset(), section.size()); }
  absl::Status CheckBounds(const schema::Section& section, std::string_view name) const;
  absl::Status Copy(const schema::Section& section, std::string_view name);
  absl::StatusOr<FileStamp> IntactStamp() const;

  std::filesystem::path path_;
  std::shared_ptr<const WatchedFile> file_;
  Bytes bytes_;  // The whole file, or a tower's part of it.
  FileStamp stamp_;
  std::map<std::pair<uint64_t, uint64_t>, std::vector<std::byte>> copies_;  // By offset and size.
  uint32_t format_version_ = 0;
  uint64_t checksum_ = 0;
  std::optional<flatbuffers::DetachedBuffer> upgraded_;  // Replaces the manifest of an old artifact.
  const schema::Manifest* manifest_ = nullptr;

  mutable std::mutex mutex_;
  mutable FileStamp intact_;  // The latest stamp at which the weights were known to be right.
};

// Null if the artifact has none for this modality.
const schema::Tower* FindTower(const schema::Manifest& manifest, schema::Modality modality);

// Whether the loader makes some of the target's weights from the CPU's.
bool RepacksWeights(const schema::Target& target);

// Null if there is none. All the CPU's targets read the same weights.
const schema::Target* FirstCpuTarget(const schema::Manifest& manifest);

}  // namespace gemcut
