// Reads JSON files, as editors and Python save them. Callers include <nlohmann/json.hpp> to use the result.
#pragma once

#include <cstddef>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

inline constexpr size_t kMaxJsonBytes = 16 << 20;

// Reads a file that holds one JSON object, in UTF-8, or in UTF-16 with a BOM. Python's `NaN`, `Infinity` and
// `-Infinity` read as those strings. An error names the file and the line, and is NotFound if there is no such file.
absl::StatusOr<nlohmann::json> ReadJsonFile(const std::filesystem::path& path, size_t limit = kMaxJsonBytes);

// The same for a file that holds one array.
absl::StatusOr<nlohmann::json> ReadJsonListFile(const std::filesystem::path& path);

// Parses an object from UTF-8 text. Errors name `path`.
absl::StatusOr<nlohmann::json> ParseJsonObject(std::string_view text, const std::filesystem::path& path);

// Returns the keys of the nested object at `where`, such as "outer.inner.", in the file's order. A parsed object would
// sort them.
absl::StatusOr<std::vector<std::string>> ReadKeysInOrder(const std::filesystem::path& path, std::string_view where);

}  // namespace gemcut
