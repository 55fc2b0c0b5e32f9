#include "runtime/artifact/checked_files.h"

#include "runtime/artifact/format.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/shared_files.h"

namespace gemcut {
namespace {

constexpr size_t kMostMarks = 1024;

// An empty file that stands for one state of one artifact. The path is empty for a user without a cache.
std::filesystem::path MarkOf(const Artifact& artifact) {
  if (UserCacheFolder().empty()) return {};
  const std::string state = Cat(artifact.stamp().Text(), " ", artifact.manifest().weights()->checksum());
  return UserCacheFolder() / "gemcut/checked" / Cat(absl::Hex(Checksum(AsBytes(state)), absl::kZeroPad16));
}

}  // namespace

absl::Status CheckAndRemember(const Artifact& artifact, const Artifact::Progress& progress) {
  artifact.stamp().AwaitNextTick();
  absl::Status status = artifact.CheckWeights(progress);
  if (status.ok()) RememberAsRight(artifact);
  if (std::error_code ignored; absl::IsDataLoss(status)) std::filesystem::remove(MarkOf(artifact), ignored);
  return status;
}

absl::Status CheckWeightsOnce(const Artifact& artifact, const Artifact::Progress& progress) {
  return FileStamp::Of(MarkOf(artifact)) ? absl::OkStatus() : CheckAndRemember(artifact, progress);
}

void RememberAsRight(const Artifact& artifact) {
  artifact.stamp().AwaitNextTick();
  const std::filesystem::path mark = MarkOf(artifact);
  if (mark.empty() || !MakeFolder(mark.parent_path()).ok()) return;
  if (WriteFile(mark, {}).ok()) KeepNewestFiles(mark.parent_path(), kMostMarks);
}

}  // namespace gemcut
