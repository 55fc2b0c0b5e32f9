// A download is a checkpoint, which Windows could not compile.
#include "tools/gemcut/hub_source.h"

namespace gemcut::cli {

absl::StatusOr<std::filesystem::path> Download(const std::string& text, Need /*need*/) {
  return absl::NotFoundError(
      Cat("there is no model at ", text, "; check the path, or for a repository, run `gemcut compile MODEL ",
          "--device vulkan,cpu -o model.gemcut` under WSL, Linux or macOS, and name that file here"));
}

absl::StatusOr<std::filesystem::path> DownloadNewest(const std::string& text) { return Download(text, Need::kModel); }
std::optional<std::filesystem::path> Downloaded(const std::string& /*text*/) { return std::nullopt; }
void ForbidDownloads() {}
std::vector<DownloadedModel> DownloadedModels() { return {}; }

}  // namespace gemcut::cli
