// Errors that every file format shares.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/platform/file.h"

namespace gemcut {

// Quotes text from a file for a message. It shortens the text, and escapes control characters.
std::string Quoted(std::string_view text);

// The last component of each path, with commas between.
std::string FileNames(const std::vector<std::filesystem::path>& paths);

absl::Status Damaged(const std::filesystem::path& path, std::string_view why);
absl::Status CutShort(const std::filesystem::path& path, uint64_t size, uint64_t needed);
absl::Status OverLimit(const std::filesystem::path& path, std::string_view what, uint64_t count, uint64_t limit);
absl::Status Missing(const std::filesystem::path& path);

// `what` says where the adapter is, such as "holds a LoRA adapter".
absl::Status UnmergedAdapter(const std::filesystem::path& path, std::string_view what);

// The error for an assistant that was given as a model.
absl::Status AssistantAlone(std::string_view name, std::string_view family_title);

// The error for a valid file that needs a feature which gemcut lacks.
absl::Status Unsupported(const std::filesystem::path& path, std::string_view what,
                         std::string_view remedy = "choose a model from docs/models.md");

// Fails if `bytes` are what a failed download leaves in a file's place: nothing, a web page or a Git LFS pointer.
absl::Status CheckNotPlaceholder(const std::filesystem::path& path, Bytes bytes);

}  // namespace gemcut
