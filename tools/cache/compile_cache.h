// Keeps the artifacts of checkpoints that were compiled on first use.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

// With the files that the compiler reads, everything that decides an artifact's bytes.
struct CompileRequest {
  std::filesystem::path checkpoint;  // A GGUF file or a Hugging Face folder.
  std::string source;                // What the user called it, for listings.
  std::vector<std::string> flags;    // Each different list has its own entry.
  std::string compiler;              // Differs between any two compilers or profile files.
};

struct CacheEntry {
  std::string name;
  std::string source;
  std::vector<std::string> flags;
  std::filesystem::path artifact;
  int64_t bytes = 0;
  std::chrono::system_clock::time_point last_use;
  std::filesystem::path checkpoint;  // Absolute.
};

// Any number of processes may use one cache at once.
class CompileCache {
 public:
  // Writes an artifact to `output`, and gives the text of an InputLog of its reading.
  using Compile = std::function<absl::StatusOr<std::string>(const std::filesystem::path& output)>;

  static constexpr int64_t kDefaultLimit = 50'000'000'000;

  // $XDG_CACHE_HOME/gemcut, or else ~/.cache/gemcut.
  static absl::StatusOr<std::filesystem::path> DefaultFolder();

  // The folder is made when first written to.
  explicit CompileCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Returns the artifact for `request`, compiling it if it is missing or stale, and then evicting others down to the
  // limit. If another process is compiling the same entry, calls `on_wait` once and waits for its result.
  absl::StatusOr<std::filesystem::path> GetOrCompile(const CompileRequest& request, const Compile& compile,
                                                     const std::function<void()>& on_wait = {}) const;

  // Whether GetOrCompile would find it.
  bool Has(const CompileRequest& request) const;

  // Most recently used first.
  absl::StatusOr<std::vector<CacheEntry>> List() const;

  // Removes the entry with this name, or all with this source. Each returns what it removed.
  absl::StatusOr<std::vector<CacheEntry>> Remove(std::string_view name_or_source) const;
  absl::StatusOr<std::vector<CacheEntry>> RemoveAll() const;

  // The size in bytes above which the least recently used entries go. Setting it evicts at once, and lasts.
  absl::StatusOr<int64_t> Limit() const;
  absl::Status SetLimit(int64_t bytes) const;

  const std::filesystem::path& folder() const { return folder_; }

 private:
  std::filesystem::path folder_;
};

}  // namespace gemcut
