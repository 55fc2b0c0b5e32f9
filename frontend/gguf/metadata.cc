#include "frontend/gguf/metadata.h"

#include <nlohmann/json.hpp>

namespace gemcut {
namespace {

template <typename T>
bool ConvertAs(const GgufFile& file, const std::string& key, nlohmann::json& value) {
  if (const absl::StatusOr<T> scalar = file.Get<T>(key); scalar.ok()) value = *scalar;
  if (const absl::StatusOr<std::vector<T>> array = file.GetArray<T>(key); array.ok()) value = *array;
  return !value.is_null();
}

}  // namespace

Settings MetadataOf(const GgufFile& file) {
  return Settings::FromLookup(file.path(), [&file](const std::string& key) {
    nlohmann::json value;
    if (!file.Has(key)) return value;
    // Integers are tried first, because an integer also converts to a float or a flag.
    if (ConvertAs<int64_t>(file, key, value) || ConvertAs<float>(file, key, value)) return value;
    if (ConvertAs<bool>(file, key, value) || ConvertAs<std::string_view>(file, key, value)) return value;
    return nlohmann::json("too large");  // Only a u64 can fit none of those.
  });
}

}  // namespace gemcut
