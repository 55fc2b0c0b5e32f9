// What was measured on this machine, as JSON in the user's cache folder.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "runtime/platform/status.h"

namespace gemcut {

class MeasurementFile {
 public:
  // `subject` is any text that changes whenever the measurement would.
  MeasurementFile(std::string_view folder, std::string_view subject);

  const std::filesystem::path& path() const { return path_; }  // Empty for a user without a home.

  // Nothing if it is missing, or so damaged that it is not a T.
  template <typename T>
  std::optional<T> Read() const {
    try {
      return nlohmann::json::parse(Text()).get<T>();
    } catch (const nlohmann::json::exception&) {
      return std::nullopt;
    }
  }

  absl::Status Write(const nlohmann::json& contents) const;

 private:
  std::string Text() const;

  std::filesystem::path path_;
};

}  // namespace gemcut
