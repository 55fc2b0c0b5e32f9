#include "runtime/artifact/checked_files.h"

#include "runtime/platform/cache_file.h"
#include "runtime/platform/shared_files.h"

namespace gemcut {
namespace {

constexpr size_t kMostMarks = 1024;

// An empty file, which exists if the weights were right with the artifact's file in its present state.
CacheFile MarkOf(const Artifact& artifact) {
  return {"checked", Cat(artifact.stamp().Text(), " ", artifact.manifest().weights()->checksum())};
}

}  // namespace

absl::Status CheckAndRemember(const Artifact& artifact, const Artifact::Progress& progress) {
  artifact.stamp().AwaitNextTick();
  absl::Status status = artifact.CheckWeights(progress);
  if (status.ok()) RememberAsRight(artifact);
  if (std::error_code ignored; absl::IsDataLoss(status)) std::filesystem::remove(MarkOf(artifact).path(), ignored);
  return status;
}

absl::Status CheckWeightsOnce(const Artifact& artifact, const Artifact::Progress& progress) {
  return FileStamp::Of(MarkOf(artifact).path()) ? absl::OkStatus() : CheckAndRemember(artifact, progress);
}

void RememberAsRight(const Artifact& artifact) {
  artifact.stamp().AwaitNextTick();
  const CacheFile mark = MarkOf(artifact);
  if (mark.Write("").ok()) KeepNewestFiles(mark.path().parent_path(), kMostMarks);
}

}  // namespace gemcut
