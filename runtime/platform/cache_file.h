// A small file in the user's cache folder, which records something that was measured or checked on this machine.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/platform/status.h"

namespace gemcut {

class CacheFile {
 public:
  // The file is named by a hash of `key`, which must change whenever the contents would.
  CacheFile(std::string_view folder, std::string_view key, std::string_view extension = "");

  const std::filesystem::path& path() const { return path_; }  // Empty for a user without a home.

  absl::StatusOr<std::string> Read() const;
  absl::Status Write(std::string_view text) const;

  // Returns nothing if the file is missing, or so damaged that it is not a T.
  template <typename T>
  std::optional<T> ReadJson() const try {
    return nlohmann::json::parse(Read().value_or("")).get<T>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
  absl::Status WriteJson(const nlohmann::json& contents) const;

 private:
  std::filesystem::path path_;
};

}  // namespace gemcut
