// Fetches models from the Hugging Face Hub into the cache that Hugging Face's own tools use.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/hub/model_name.h"
#include "runtime/platform/status.h"

namespace gemcut::hub {

// Cancelled by Ctrl-C.
absl::Status Sleep(std::chrono::seconds time);

struct Settings {
  // Reads the variables that docs/downloads.md lists.
  static Settings FromEnvironment();

  std::string endpoint;
  std::filesystem::path cache;  // Holds the `models--owner--repo` folders.
  std::string token;
  bool withhold_token = false;
  std::filesystem::path certificates;  // Empty for the system's.
  bool offline = false;
  std::chrono::seconds stall_timeout{30};
  std::chrono::seconds update_timeout{3};  // For asking whether a cached model is still current.
  int64_t range_bytes = 1 << 30;           // The most to ask for at once. The Hub refuses a request for over 50 GB.
  std::function<absl::Status(std::chrono::seconds)> sleep = Sleep;
};

enum class GgufKind { kModel, kDrafter, kAdapter };

// Callbacks run on the calling thread.
struct FetchOptions {
  bool weights = true;  // If false, a folder is fetched only for its tokenizer.
  // Fetches only a folder's configs, or as much of each GGUF part as `check_gguf` asks for.
  bool only_description = false;
  bool towers = true;    // If false, what only images and audio need is left out.
  bool adapter = false;  // Fetches a LoRA adapter, and not a model.
  bool updates = false;  // Asks the hub for the revision's newest commit, even if the model is cached.

  // Called as a file downloads, finally with `done == total`. Never called for a cached file.
  std::function<void(std::string_view file, int64_t done, int64_t total)> progress = [](auto&&...) {};
  // Called to report a wait or a fallback.
  std::function<void(std::string_view text)> notice = [](auto&&...) {};

  // Refuses a model before its weights are fetched. The folder has only its config files so far.
  std::function<absl::Status(const std::filesystem::path& folder)> check_config;
  // Does the same for GGUF, given the first bytes of each part. OutOfRange asks for more bytes.
  std::function<absl::StatusOr<GgufKind>(const std::vector<std::filesystem::path>& headers)> check_gguf;
};

// Returns the model's folder, the file of weights that a URL names, or its GGUF file (the first part of a split one),
// downloading what is missing.
// A cached model serves when the hub is out of reach. Cancelled by Ctrl-C, after which the next call resumes.
absl::StatusOr<std::filesystem::path> Fetch(const ModelName& name, const Settings& settings,
                                            const FetchOptions& options = {});

}  // namespace gemcut::hub
