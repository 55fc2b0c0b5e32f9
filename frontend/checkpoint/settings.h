// Checked access to the named values of a JSON file or of GGUF metadata.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

// A getter gives nothing for a key that is missing, null or wrong. A wrong one also sets status(), which keeps the
// file's first error, so a reader is a plain list of keys with one check at its end.
class Settings {
 public:
  static absl::StatusOr<Settings> FromJsonFile(const std::filesystem::path& path);
  // A file that is absent has no keys.
  static absl::StatusOr<Settings> FromOptionalJsonFile(const std::filesystem::path& path);
  // The file holds an array of objects.
  static absl::StatusOr<std::vector<Settings>> FromJsonListFile(const std::filesystem::path& path);

  // For keys that were derived from a file, which errors name.
  static Settings FromJson(const std::filesystem::path& path, nlohmann::json root);

  // For a binary file with flat, dotted keys. `lookup` returns null for a key that is missing.
  using Lookup = std::function<nlohmann::json(const std::string& key)>;
  static Settings FromLookup(const std::filesystem::path& path, Lookup lookup);

  // The settings of a nested object, or those whose flat keys start with `key` and a dot. They share status().
  Settings Under(std::string_view key) const;

  std::vector<std::string> Keys() const;         // A JSON object's keys, sorted.
  std::vector<std::string> KeysInOrder() const;  // The same, as the file lists them.
  bool Has(std::string_view key) const;          // False for null and for an empty object.
  bool IsNull(std::string_view key) const;
  bool IsString(std::string_view key) const;
  bool IsList(std::string_view key) const;
  bool IsObject(std::string_view key) const;

  std::optional<bool> Flag(std::string_view key) const;
  std::optional<std::string> Text(std::string_view key) const;
  std::optional<int64_t> Integer(std::string_view key, int64_t least, int64_t most) const;
  std::optional<double> Number(std::string_view key, double least, double most) const;

  // These treat a missing key as an error too. After an error they return `least`.
  int64_t RequiredInteger(std::string_view key, int64_t least, int64_t most) const;
  double RequiredNumber(std::string_view key, double least, double most) const;

  // One value counts as a list of one.
  std::vector<bool> Flags(std::string_view key) const;
  std::vector<std::string> Texts(std::string_view key) const;
  std::vector<int64_t> Integers(std::string_view key) const;
  std::vector<double> Numbers(std::string_view key) const;

  void Require(std::string_view key) const;
  void Reject(std::string_view cause) const;    // The file is wrong.
  void Refuse(std::string_view feature) const;  // The file is right, but gemcut cannot run it.
  const absl::Status& status() const;
  const std::filesystem::path& path() const;

 private:
  struct Source;
  Settings(std::shared_ptr<Source> source, const nlohmann::json* object, std::string prefix);
  const nlohmann::json* Find(std::string_view key) const;
  template <typename Accepts>
  const nlohmann::json* FindValue(std::string_view key, std::string_view expected, Accepts accepts) const;
  template <typename T, typename Accepts>
  std::vector<T> List(std::string_view key, std::string_view expected, Accepts accepts) const;

  std::shared_ptr<Source> source_;
  const nlohmann::json* object_;  // Null under a key that is missing.
  std::string prefix_;
};

}  // namespace gemcut
