#include "tools/placement/profile_choice.h"

#include <nlohmann/json.hpp>

#include "frontend/checkpoint/json_file.h"

namespace gemcut {
namespace {

absl::StatusOr<passes::Profile> FindProfile(const std::string& name) {
  if (auto profile = passes::BuiltInProfile(name)) return *std::move(profile);
  const auto json = ReadJsonFile(name);
  if (absl::IsNotFound(json.status())) {
    return Invalid("there is no profile named ", name,
                   "; give --profile default, precise, qat-prefill or the path of a JSON file");
  }
  RETURN_IF_ERROR(json.status());
  return passes::ParseProfile(*json, name);
}

}  // namespace

absl::StatusOr<passes::Profile> ChooseProfile(const std::string& name, const std::string& kv,
                                              const ModelConfig& model) {
  const std::string usual(model.packed_qat ? passes::kQatProfile : "default");
  ASSIGN_OR_RETURN(passes::Profile profile, FindProfile(name.empty() ? usual : name));
  if (!kv.empty()) profile.kv = kv;
  return profile;
}

}  // namespace gemcut
