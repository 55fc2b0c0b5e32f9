// A LoRA adapter's file, in PEFT's format or in GGUF, before it is fitted to a model. An adapter is untrusted.
#pragma once

#include <filesystem>

#include "frontend/checkpoint/checkpoint.h"

namespace gemcut {

inline constexpr const char* kPeftConfig = "adapter_config.json";
inline constexpr const char* kPeftWeights = "adapter_model.safetensors";

// The update of one linear, which gains scale * B(A(x)).
struct LowRankPair {
  StoredTensor a, b;  // [rank, inputs] and [outputs, rank].
  double scale = 1;

  int64_t rank() const { return a.shape.front(); }
};

struct AdapterFile {
  std::filesystem::path path;
  std::map<std::string, LowRankPair> pairs;  // By the file's name for the weight that each updates.
  std::string gguf_architecture;             // Empty for PEFT's format.
  std::string chat_template;                 // Empty if it was saved with none.
  std::vector<std::shared_ptr<const MappedFile>> files;

  int64_t rank() const;  // The highest.
};

// `path` is a GGUF file, PEFT's folder, or a file in that. Whatever would change the model in another way than by
// such pairs is refused by name.
absl::StatusOr<AdapterFile> OpenAdapter(const std::filesystem::path& path);

// The folder of PEFT's that `path` names, or nothing.
std::optional<std::filesystem::path> PeftFolderOf(const std::filesystem::path& path);

// The same, unless it holds a model too. That may or may not have the adapter merged, so the user must say which.
std::optional<std::filesystem::path> LoneAdapterFolderOf(const std::filesystem::path& path);

// The model that the adapter in such a folder was trained on, as a MODEL argument.
absl::StatusOr<std::string> BaseOfAdapter(const std::filesystem::path& folder);

// For the two readers.
absl::StatusOr<AdapterFile> ReadPeftAdapter(const std::filesystem::path& folder);
absl::StatusOr<AdapterFile> ReadGgufAdapter(const std::filesystem::path& path);
absl::Status CheckPairs(const AdapterFile& file);
absl::Status UnsupportedInAdapter(const std::filesystem::path& path, std::string_view what);

}  // namespace gemcut
