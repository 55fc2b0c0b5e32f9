// The ways to name a model on the hub.
#pragma once

#include <string>
#include <string_view>

#include "runtime/platform/status.h"

namespace gemcut::hub {

inline constexpr const char* kMainBranch = "main";

struct ModelName {
  // As `owner/repo[@revision][:quant]`.
  std::string Text() const;
  // Refuses a name that could lead out of the repository's folder in the cache.
  absl::Status Check() const;

  std::string repository;              // "owner/repo"
  std::string quant;                   // A quant or a GGUF file's name. Empty if none was given.
  std::string revision = kMainBranch;  // A branch, a tag, a commit or "refs/pr/N".
  std::string path;                    // The file or folder that a URL names. Empty for the whole repository.
};

// Whether `path` is that of a safetensors file, or of an index of some.
inline bool NamesSafetensors(std::string_view path) {
  return path.ends_with(".safetensors") || path.ends_with(".safetensors.index.json");
}

// Parses a short name, `owner/repo[@revision][:quant]`, or a URL on huggingface.co or `endpoint`, and otherwise returns
// NotFound. A relative path can have the first form, so callers look for a local file first.
absl::StatusOr<ModelName> ParseModelName(std::string_view text, std::string_view endpoint = "");

}  // namespace gemcut::hub
