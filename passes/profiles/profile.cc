#include "passes/profiles/profile.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"

namespace gemcut::passes {
namespace {

using nlohmann::json;

std::string SwitchName(std::string_view fusion) { return Cat("fuse_", fusion); }

absl::StatusOr<std::string> OneOf(const json& value, const std::string& where,
                                  const std::vector<std::string>& choices) {
  if (value.is_string() && std::ranges::count(choices, value.get<std::string>()) != 0) return value.get<std::string>();
  return Invalid(where, " is ", value.dump(), "; use \"", absl::StrJoin(choices, "\" or \""), "\"");
}

absl::Status ReadEntry(const json& object, const std::string& where, EntryProfile& entry) {
  if (!object.is_object()) return Invalid(where, " is ", object.dump(), "; use an object of switches");
  for (const auto& [key, value] : object.items()) {
    if (key == "activations") {
      ASSIGN_OR_RETURN(entry.activations, OneOf(value, Cat(where, ".", key), {"int8", "f32"}));
      continue;
    }
    const auto* fusion = std::ranges::find(kFusions, key, SwitchName);
    if (fusion == kFusions.end()) {
      std::string known = "activations";
      for (const std::string_view name : kFusions) known += Cat(", ", SwitchName(name));
      return Invalid(where, " has the unknown key ", json(key).dump(), "; use ", known);
    }
    if (!value.is_boolean()) return Invalid(where, ".", key, " is ", value.dump(), "; use true or false");
    entry.fusions.erase(std::string(*fusion));
    if (value.get<bool>()) entry.fusions.emplace(*fusion);
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<Profile> BuiltInProfile(std::string_view name) {
  const auto with = [&](const std::string& kv, const EntryProfile& prefill, const EntryProfile& decode) {
    return Profile{
        std::string(name), kv, {{"prefill", prefill}, {"decode", decode}, {"draft", decode}, {"embed", prefill}}};
  };
  const EntryProfile fused = {"int8", std::set<std::string>(kFusions.begin(), kFusions.end())};
  if (name == "default") return with("f16", fused, fused);
  if (name == "precise") return with("f32", {"f32", {}}, {"f32", {}});
  // Keys and values rounded to f16 would flip the model's own roundings.
  if (name == kQatProfile) return with("f32", {"int8", {}}, fused);
  return std::nullopt;
}

absl::StatusOr<Profile> ParseProfile(const json& object, const std::string& name) {
  ASSIGN_OR_RETURN(const auto base, OneOf(object.value("base", json("default")), name + ": base",
                                          {"default", "precise", std::string(kQatProfile)}));
  Profile profile = *BuiltInProfile(base);
  profile.name = "custom";
  for (const auto& [key, value] : object.items()) {
    const std::string where = Cat(name, ": ", key);
    if (key == "name") {
      if (!value.is_string()) return Invalid(where, " is ", value.dump(), "; use a string");
      profile.name = value.get<std::string>();
    } else if (key == "kv") {
      ASSIGN_OR_RETURN(profile.kv, OneOf(value, where, {"f16", "f32", "int8", "fp8"}));
    } else if (profile.entries.contains(key)) {
      RETURN_IF_ERROR(ReadEntry(value, where, profile.entries[key]));
    } else if (key != "base") {
      return Invalid(name, " has the unknown key ", json(key).dump(),
                     "; use name, base, kv, prefill, decode, draft, embed");
    }
  }
  return profile;
}

std::string ToJson(const Profile& profile) {
  json object = {{"name", profile.name}, {"kv", profile.kv}};
  for (const auto& [name, entry] : profile.entries) {
    object[name]["activations"] = entry.activations;
    for (const std::string_view fusion : kFusions) {
      object[name][SwitchName(fusion)] = entry.fusions.contains(std::string(fusion));
    }
  }
  return object.dump();
}

}  // namespace gemcut::passes
