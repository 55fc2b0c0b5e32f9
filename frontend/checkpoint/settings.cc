#include "frontend/checkpoint/settings.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/json_file.h"

namespace gemcut {
namespace {

using nlohmann::json;

bool IsFlag(const json& value) { return value.is_boolean() || value == 0 || value == 1; }
bool IsText(const json& value) { return value.is_string(); }

// Some writers spell 4096 as 4096.0.
bool IsInteger(const json& value) {
  if (!value.is_number()) return false;
  const auto number = value.get<double>();
  return std::abs(number) < 0x1p53 && number == std::trunc(number);
}

std::string Describe(const json& value) {
  if (value.is_string()) return Quoted(value.get<std::string>());
  if (value.is_number_float()) return Cat(value.get<double>());
  return value.is_structured() ? Cat("an ", value.type_name()) : value.dump();
}

}  // namespace

struct Settings::Source {
  std::filesystem::path path;
  Lookup lookup;  // Null for a JSON file.
  json root;      // With a lookup, it caches the values that have been asked for.
  absl::Status status;
};

Settings::Settings(std::shared_ptr<Source> source, const json* object, std::string prefix)
    : source_(std::move(source)), object_(object), prefix_(std::move(prefix)) {}

absl::StatusOr<Settings> Settings::FromJsonFile(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(json root, ReadJsonFile(path));
  return FromJson(path, std::move(root));
}

Settings Settings::FromJson(const std::filesystem::path& path, json root) {
  const auto source = std::make_shared<Source>(Source{.path = path, .root = std::move(root)});
  return {source, &source->root, ""};
}

absl::StatusOr<std::vector<Settings>> Settings::FromJsonListFile(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(json root, ReadJsonListFile(path));
  const auto source = std::make_shared<Source>(Source{.path = path, .root = std::move(root)});
  std::vector<Settings> list;
  for (const json& object : source->root) {
    if (!object.is_object()) return Damaged(path, "it lists something other than objects");
    list.push_back(Settings(source, &object, ""));
  }
  return list;
}

absl::StatusOr<Settings> Settings::FromOptionalJsonFile(const std::filesystem::path& path) {
  absl::StatusOr<Settings> file = FromJsonFile(path);
  if (!absl::IsNotFound(file.status())) return file;
  return Settings(std::make_shared<Source>(Source{.path = path}), nullptr, "");
}

Settings Settings::FromLookup(const std::filesystem::path& path, Lookup lookup) {
  return {std::make_shared<Source>(Source{.path = path, .lookup = std::move(lookup)}), nullptr, ""};
}

const json* Settings::Find(std::string_view key) const {
  if (!source_->lookup) return object_ != nullptr && object_->contains(key) ? &object_->at(key) : nullptr;
  const std::string full_key = Cat(prefix_, key);
  json& value = source_->root[full_key];
  if (value.is_null()) value = source_->lookup(full_key);
  return value.is_null() ? nullptr : &value;
}

template <typename Accepts>
const json* Settings::FindValue(std::string_view key, std::string_view expected, Accepts accepts) const {
  const json* value = Find(key);
  if (value == nullptr || value->is_null()) return nullptr;
  if (accepts(*value)) return value;
  Reject(Cat(prefix_, key, " is ", Describe(*value), ", but must be ", expected));
  return nullptr;
}

template <typename T, typename Accepts>
std::vector<T> Settings::List(std::string_view key, std::string_view expected, Accepts accepts) const {
  // Iterating over a JSON scalar visits it once.
  const json* list = FindValue(key, Cat("a list of ", expected), [&](const json& v) {
    return !v.is_object() && std::all_of(v.begin(), v.end(), accepts);
  });
  std::vector<T> values;
  if (list == nullptr) return values;
  for (const json& value : *list) values.push_back(value.get<T>());
  return values;
}

Settings Settings::Under(std::string_view key) const {
  return {source_, FindValue(key, "an object", [](const json& v) { return v.is_object(); }), Cat(prefix_, key, ".")};
}

std::vector<std::string> Settings::Keys() const {
  std::vector<std::string> keys;
  if (object_ == nullptr) return keys;
  for (const auto& item : object_->items()) keys.push_back(item.key());
  return keys;
}

bool Settings::Has(std::string_view key) const {
  const json* value = Find(key);
  return value != nullptr && (value->is_array() || !value->empty());
}

bool Settings::IsNull(std::string_view key) const { return Find(key) != nullptr && Find(key)->is_null(); }
bool Settings::IsString(std::string_view key) const { return Find(key) != nullptr && Find(key)->is_string(); }
bool Settings::IsList(std::string_view key) const { return Find(key) != nullptr && Find(key)->is_array(); }
bool Settings::IsObject(std::string_view key) const { return Find(key) != nullptr && Find(key)->is_object(); }

std::optional<bool> Settings::Flag(std::string_view key) const {
  const json* value = FindValue(key, "true or false", IsFlag);
  return value ? std::optional(*value == true || *value == 1) : std::nullopt;
}

std::optional<std::string> Settings::Text(std::string_view key) const {
  const json* value = FindValue(key, "a string", IsText);
  return value ? std::optional(value->get<std::string>()) : std::nullopt;
}

std::optional<int64_t> Settings::Integer(std::string_view key, int64_t least, int64_t most) const {
  const json* value = FindValue(key, Cat("a whole number from ", least, " to ", most), [&](const json& v) {
    return IsInteger(v) && v.get<int64_t>() >= least && v.get<int64_t>() <= most;
  });
  return value ? std::optional(value->get<int64_t>()) : std::nullopt;
}

std::optional<double> Settings::Number(std::string_view key, double least, double most) const {
  const json* value = FindValue(key, Cat("a number from ", least, " to ", most), [&](const json& v) {
    return v.is_number() && v.get<double>() >= least && v.get<double>() <= most;
  });
  return value ? std::optional(value->get<double>()) : std::nullopt;
}

std::vector<bool> Settings::Flags(std::string_view key) const {
  return List<bool>(key, "booleans", [](const json& v) { return v.is_boolean(); });
}

std::vector<std::string> Settings::Texts(std::string_view key) const {
  return List<std::string>(key, "strings", IsText);
}

std::vector<int64_t> Settings::Integers(std::string_view key) const {
  return List<int64_t>(key, "whole numbers", IsInteger);
}

std::vector<double> Settings::Numbers(std::string_view key) const {
  return List<double>(key, "numbers", [](const json& v) { return v.is_number(); });
}

std::vector<std::string> Settings::KeysInOrder() const {
  if (object_ == nullptr) return {};
  const absl::StatusOr<std::vector<std::string>> keys = ReadKeysInOrder(path(), prefix_);
  source_->status.Update(keys.status());
  return keys.value_or(std::vector<std::string>());
}

void Settings::Require(std::string_view key) const {
  const json* value = Find(key);
  if (value == nullptr || value->is_null()) Reject(Cat(prefix_, key, " is missing"));
}

int64_t Settings::RequiredInteger(std::string_view key, int64_t least, int64_t most) const {
  Require(key);
  return Integer(key, least, most).value_or(least);
}

double Settings::RequiredNumber(std::string_view key, double least, double most) const {
  Require(key);
  return Number(key, least, most).value_or(least);
}

void Settings::Reject(std::string_view cause) const {
  source_->status.Update(source_->lookup ? Damaged(path(), cause)
                                         : Invalid("in ", path(), ", ", cause, "; correct it, or download it again"));
}

void Settings::Refuse(std::string_view feature) const { source_->status.Update(Unsupported(path(), feature)); }
const absl::Status& Settings::status() const { return source_->status; }
const std::filesystem::path& Settings::path() const { return source_->path; }

}  // namespace gemcut
