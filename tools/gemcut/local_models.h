// The models on this machine: those in Hugging Face's cache, and the checkpoints elsewhere that gemcut has compiled.
#pragma once

#include "tools/cache/compile_cache.h"
#include "tools/gemcut/hub_source.h"

namespace gemcut::cli {

struct LocalModel {
  std::vector<std::string> names;  // The first is the one to show. No other model has any of them.
  std::filesystem::path path;
  int64_t bytes = 0;
  int64_t modified = 0;  // In Unix seconds.
  std::vector<CacheEntry> compiled = {};
  std::function<absl::Status()> remove_download = {};  // Null for the user's own files.
};

// In the order of their names.
absl::StatusOr<std::vector<LocalModel>> LocalModels();

// A model's name in lists and responses. For a file, it leaves out the folders.
std::string ServedName(const std::string& model);

}  // namespace gemcut::cli
