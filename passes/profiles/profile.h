// A profile is the set of choices that can change a model's numbers.
#pragma once

#include <array>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "runtime/platform/status.h"

namespace gemcut::passes {

inline constexpr std::array<std::string_view, 5> kFusions = {"norms", "attention", "linears", "prologues", "epilogues"};

struct EntryProfile {
  std::string activations;  // Against quantized weights: "int8" or "f32".
  std::set<std::string> fusions;
};

struct Profile {
  std::string name;
  std::string kv;                               // "f32", "f16", "int8" or "fp8".
  std::map<std::string, EntryProfile> entries;  // By kind: "prefill", "decode", "draft" and "embed".
};

// The profile that a checkpoint with static activation steps gets unless another is asked for.
inline constexpr std::string_view kQatProfile = "qat-prefill";

// Returns nullopt unless the name is "default", "precise" or kQatProfile.
std::optional<Profile> BuiltInProfile(std::string_view name);

// Reads a profile file's JSON. `name` is the file's, for errors.
absl::StatusOr<Profile> ParseProfile(const nlohmann::json& json, const std::string& name);

// The profile as the text of a profile file.
std::string ToJson(const Profile& profile);

}  // namespace gemcut::passes
