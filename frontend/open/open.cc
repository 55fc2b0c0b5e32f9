#include "frontend/open/open.h"

#include "absl/strings/str_join.h"
#include "frontend/gguf/checkpoint.h"
#include "frontend/gguf/gguf_towers.h"
#include "frontend/huggingface/folder.h"
#include "frontend/huggingface/folder_towers.h"
#include "frontend/open/resolve.h"

namespace gemcut {

absl::StatusOr<Checkpoint> OpenCheckpoint(const std::filesystem::path& path, Families families, WeightValues values) {
  ASSIGN_OR_RETURN(const std::filesystem::path place, ResolveCheckpoint(path));
  RETURN_IF_ERROR(CheckNoAdapter(place));
  const std::optional<std::filesystem::path> folder = HfFolderOf(place);
  return folder ? OpenHfFolder(*folder, families, values) : OpenGgufCheckpoint(place, families, values);
}

absl::StatusOr<Checkpoint> OpenTensors(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::filesystem::path place, ResolveCheckpoint(path));
  RETURN_IF_ERROR(CheckNoAdapter(place));
  const std::optional<std::filesystem::path> folder = HfFolderOf(place);
  return folder ? OpenHfTensors(*folder) : OpenGgufTensors(place);
}

absl::Status AttachAssistant(const std::filesystem::path& path, Families families, Checkpoint& target) {
  ASSIGN_OR_RETURN(Checkpoint assistant, OpenCheckpoint(path, families));
  if (!assistant.config.draft) {
    std::vector<std::string> titles;
    for (const Family& family : families) {
      if (!family.drafts_for.empty()) titles.emplace_back(family.title);
    }
    return Invalid(assistant.name, " is a model of its own, and only a ", absl::StrJoin(titles, " or "),
                   " assistant is compiled with its target; give --draft to `gemcut run` instead");
  }
  RETURN_IF_ERROR(assistant.family->fit_to_target(assistant, target));
  for (const auto& [name, tensor] : assistant.tensors) target.tensors[Cat(kAssistantModule, ".", name)] = tensor;
  target.assistant = std::make_shared<const Checkpoint>(std::move(assistant));
  return absl::OkStatus();
}

absl::Status AttachTowers(const std::filesystem::path& mmproj, Families families, Checkpoint& model) {
  if (model.random_weights) return absl::OkStatus();
  if (model.gguf) return AttachGgufTowers(mmproj, families, model);
  if (mmproj.empty()) return AttachFolderTowers(families, model);
  return Invalid(model.path, " is in safetensors, which hold their own towers; leave out --mmproj");
}

}  // namespace gemcut
