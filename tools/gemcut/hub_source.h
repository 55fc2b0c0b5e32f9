// Downloads a MODEL that is not a local path, with the frontend's checks and a progress bar.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut::cli {

enum class Need { kModel, kTextModel, kTokenizer, kDescription, kAdapter };

// The folder or GGUF file in Hugging Face's cache. If `text` names no repository, the error is that of a missing path.
absl::StatusOr<std::filesystem::path> Download(const std::string& text, Need need);

// Does the same for a whole model, at the newest commit of its revision.
absl::StatusOr<std::filesystem::path> DownloadNewest(const std::string& text);

// What Download would return, if that is all there. It makes no request.
std::optional<std::filesystem::path> Downloaded(const std::string& text);

// From now on, Download makes no request either.
void ForbidDownloads();

// A model in Hugging Face's cache that gemcut can run.
struct DownloadedModel {
  std::vector<std::string> names;  // The shortest first.
  std::filesystem::path path;
  int64_t bytes;
  std::filesystem::file_time_type modified;
  std::function<absl::Status()> remove;
};
std::vector<DownloadedModel> DownloadedModels();

}  // namespace gemcut::cli
