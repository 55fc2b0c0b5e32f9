// Fetches models from the Hugging Face Hub into the cache that Hugging Face's own tools use.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/platform/status.h"

namespace gemcut::hub {

// `owner/repo[:quant]`.
struct ModelName {
  std::string repository;  // "owner/repo"
  std::string quant;       // Empty if none was given.
};

// Empty unless `text` has that form. So has many a relative path: look for a local file first.
std::optional<ModelName> ParseModelName(std::string_view text);

struct Settings {
  // Reads the variables that docs/downloads.md lists.
  static Settings FromEnvironment();

  std::string endpoint;
  std::filesystem::path cache;  // Holds the `models--owner--repo` folders.
  std::string token;
  std::filesystem::path certificates;  // Empty for the system's.
  bool offline = false;
  std::chrono::seconds stall_timeout{30};
  std::chrono::milliseconds first_retry_delay{1000};  // Doubles with each failure in a row.
};

// Told often, on the calling thread, how much of one file is on disk; last with `done == total`.
// Never called for a file that is already in the cache.
using Progress = std::function<void(std::string_view file, int64_t done, int64_t total)>;

// Returns the model's folder, or its GGUF file (the first part of a split one), downloading what is missing.
// A model that is wholly cached needs no network. Cancelled by Ctrl-C, after which the next call resumes.
absl::StatusOr<std::filesystem::path> Fetch(const ModelName& name, const Settings& settings,
                                            const Progress& progress = {});

}  // namespace gemcut::hub
