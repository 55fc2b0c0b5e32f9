// A compiled model, mapped from its file.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "runtime/artifact/manifest_generated.h"
#include "runtime/platform/file.h"

namespace gemcut {

class Artifact {
 public:
  // Checks the sizes, and every checksum but that of the weights.
  static absl::StatusOr<std::shared_ptr<const Artifact>> Open(const std::filesystem::path& path);

  // Whether `path` is a file that is named as an artifact or starts as one.
  static bool Resembles(const std::filesystem::path& path);

  // Reads all the weights and checks their checksum, reporting the bytes done.
  absl::Status CheckWeights(const std::function<void(uint64_t done, uint64_t total)>& progress) const;

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return file_->bytes().size(); }
  uint32_t format_version() const { return format_version_; }
  const schema::Manifest& manifest() const { return *manifest_; }
  Bytes Read(const schema::Section& section) const { return file_->bytes().subspan(section.offset(), section.size()); }
  Bytes tokenizer() const { return manifest_->tokenizer() == nullptr ? Bytes() : Read(*manifest_->tokenizer()); }

 private:
  Artifact() = default;
  std::filesystem::path path_;
  std::unique_ptr<MappedFile> file_;
  uint32_t format_version_ = 0;
  const schema::Manifest* manifest_ = nullptr;
};

}  // namespace gemcut
