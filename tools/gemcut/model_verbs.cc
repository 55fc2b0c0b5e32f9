// gemcut pull, list and rm: the models on this machine.
#include <ctime>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "frontend/adapters/adapter_file.h"
#include "runtime/platform/paths.h"
#include "runtime/platform/sizes.h"
#include "tools/cache/key.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/local_models.h"
#include "tools/gemcut/verbs.h"
#include "tools/terminal/format.h"

namespace gemcut::cli {
namespace {

int64_t CompiledBytes(const LocalModel& model) {
  int64_t bytes = 0;
  for (const CacheEntry& entry : model.compiled) bytes += entry.bytes;
  return bytes;
}

absl::Status PullOne(const std::string& name) {
  if (std::error_code ignored; Exists(name, ignored) && (name.starts_with('.') || name.find('/') == 0 ||
                                                         name.ends_with(".gemcut") || name.ends_with(".gguf")))
    return UsageError(name, " is on this machine, so there is nothing to download; give it to `gemcut run` as it is");
  const std::optional<std::filesystem::path> before = Downloaded(name);
  ASSIGN_OR_RETURN(const std::filesystem::path path, DownloadNewest(name));
  RETURN_IF_ERROR(Print(Printable(Cat(name,
                                      !before          ? " is downloaded"
                                      : path == before ? " is up to date"
                                                       : " is updated",
                                      "\n"))));
  const std::optional<std::filesystem::path> adapter = LoneAdapterFolderOf(path);
  if (!adapter) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string base, BaseOfAdapter(*adapter));
  if (std::error_code ignored; Exists(base, ignored)) return absl::OkStatus();
  RETURN_IF_ERROR(DownloadNewest(base).status());
  return Print(Printable(Cat("its base, ", base, ", is up to date\n")));
}

// By a name in the list, by a repository that has only one model here, or by any other name for its files.
absl::StatusOr<const LocalModel*> FindLocalModel(const std::vector<LocalModel>& models, const std::string& name) {
  std::vector<const LocalModel*> of_repository;
  for (const LocalModel& model : models) {
    if (std::ranges::count(model.names, name) != 0) return &model;
    if (absl::StartsWith(model.names.back(), name + ":")) of_repository.push_back(&model);
  }
  if (of_repository.size() > 1) {
    const auto add_name = [](std::string* out, const LocalModel* model) { *out += model->names.back(); };
    return Invalid(name, " has several models here; name one of ", absl::StrJoin(of_repository, ", ", add_name));
  }
  if (!of_repository.empty()) return of_repository.front();
  const absl::StatusOr<std::filesystem::path> place = PlaceOf(Downloaded(name).value_or(name));
  for (const LocalModel& model : models) {
    if (place.ok() && PlaceOf(model.path) == place) return &model;
  }
  return absl::NotFoundError(Cat("this machine has no model ", name, "; see `gemcut list` for names"));
}

}  // namespace

absl::Status Pull(const PullOptions& options) {
  for (const std::string& name : options.names) RETURN_IF_ERROR(PullOne(name));
  return absl::OkStatus();
}

absl::Status List(const ListOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<LocalModel> models, LocalModels());
  if (options.json) {
    nlohmann::ordered_json list = nlohmann::ordered_json::array();
    for (const LocalModel& model : models) {
      list.push_back({{"name", model.names.front()},
                      {"path", model.path.string()},
                      {"downloaded", model.remove_download != nullptr},
                      {"bytes", model.bytes},
                      {"compiled_bytes", CompiledBytes(model)},
                      {"modified", model.modified}});
    }
    return Print(list.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
  }
  if (models.empty()) Notice("there are no models here yet; get one with `gemcut pull gemma3:1b`");
  int width = 4;
  for (const LocalModel& model : models) width = std::max(width, static_cast<int>(model.names.front().size()));
  const auto row = [&](const std::string& name, const std::string& size, const std::string& compiled,
                       const std::string& age, const std::string& source) {
    return Printable(absl::StrFormat("%-*s  %9s  %9s  %12s  %s\n", width, name, size, compiled, age, source));
  };
  std::string table = models.empty() ? "" : row("NAME", "SIZE", "COMPILED", "MODIFIED", "FROM");
  for (const LocalModel& model : models) {
    table += row(model.names.front(), FormatBytes(model.bytes),
                 model.compiled.empty() ? "-" : FormatBytes(CompiledBytes(model)),
                 FormatDuration(std::max(0.0, std::difftime(std::time(nullptr), model.modified))) + " ago",
                 model.remove_download ? "hf.co/" + model.names.back() : model.path.string());
  }
  return Print(table);
}

absl::Status Remove(const RemoveOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<LocalModel> models, LocalModels());
  std::set<const LocalModel*> chosen;  // Every name is checked before anything goes.
  for (const std::string& name : options.names) {
    ASSIGN_OR_RETURN(const LocalModel* model, FindLocalModel(models, name));
    chosen.insert(model);
  }
  ASSIGN_OR_RETURN(const std::filesystem::path folder, CompileCache::DefaultFolder());
  for (const LocalModel* model : chosen) {
    for (const CacheEntry& entry : model->compiled) {
      const absl::Status status = CompileCache(folder).Remove(entry.name).status();
      if (!absl::IsNotFound(status)) RETURN_IF_ERROR(status);
    }
    if (model->remove_download) RETURN_IF_ERROR(model->remove_download());
    RETURN_IF_ERROR(Print(Printable(model->remove_download
                                        ? Cat("removed ", model->names.front(), "\n")
                                        : Cat("removed what was compiled from ", model->path, ", which stays\n"))));
  }
  return absl::OkStatus();
}

}  // namespace gemcut::cli
