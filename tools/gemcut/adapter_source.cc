#include "tools/gemcut/adapter_source.h"

#include "frontend/adapters/fit.h"
#include "models/registry.h"
#include "runtime/artifact/format.h"
#include "runtime/devices/device_list.h"
#include "runtime/executor/adapter_slots.h"
#include "runtime/platform/paths.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/hub_source.h"

namespace gemcut::cli {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<fs::path> LocateAdapter(const std::string& name) {
  std::error_code error;
  if (!Exists(name, error)) {
    absl::StatusOr<fs::path> downloaded = Download(name, Need::kAdapter);
    if (!absl::IsNotFound(downloaded.status()) || name.find('/') < name.find('.')) return downloaded;
    return absl::NotFoundError(
        Cat("there is no adapter at ", name, "; name a PEFT folder or repository, or a GGUF file"));
  }
  const fs::path path = fs::absolute(name, error).lexically_normal();
  return PeftFolderOf(path).value_or(path);
}

absl::StatusOr<AdapterFile> OpenNamedAdapter(const std::string& name) {
  ASSIGN_OR_RETURN(const fs::path path, LocateAdapter(name));
  return OpenAdapter(path);
}

absl::StatusOr<int64_t> HighestRank(const ModelOptions& options) {
  std::vector<std::string> names = {options.lora};
  for (const NamedAdapter& named : options.named_adapters) names.push_back(named.source);
  std::erase(names, "");
  int64_t rank = 0;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const AdapterFile file, OpenNamedAdapter(name));
    rank = std::max(rank, file.rank());
  }
  return rank;
}

}  // namespace

std::string OwnAdapterName(const ModelOptions& options) {
  if (!options.lora.empty()) return options.lora;
  std::error_code ignored;
  const fs::path path = Exists(options.name, ignored) ? fs::path(options.name) : Downloaded(options.name).value_or("");
  return path.empty() ? "" : LoneAdapterFolderOf(path).value_or("").string();
}

absl::StatusOr<fs::path> LocateBase(const fs::path& path, const ModelOptions& options,
                                    const std::function<absl::StatusOr<fs::path>(const ModelOptions&)>& locate) {
  const std::optional<fs::path> folder = LoneAdapterFolderOf(path);
  if (!folder) return path;
  if (!options.lora.empty() || !options.named_adapters.empty())
    return UsageError(options.name, " is itself an adapter; with --lora, name its base model instead");
  ModelOptions base = options;
  ASSIGN_OR_RETURN(base.name, BaseOfAdapter(*folder));
  absl::StatusOr<fs::path> located = locate(base);
  if (located.ok() || absl::IsCancelled(located.status())) return located;
  return absl::Status(located.status().code(),
                      Cat(options.name, " is an adapter, and its base cannot be opened: ", CauseOf(located.status()),
                          "; name the base as MODEL, and give the adapter to --lora"));
}

absl::Status CheckAdapterFlags(const ModelOptions& options) { return HighestRank(options).status(); }

absl::StatusOr<std::string> IdentityOfAdapters(const ModelOptions& options) {
  std::vector<NamedAdapter> adapters = options.named_adapters;
  if (const std::string own = OwnAdapterName(options); !own.empty()) adapters.push_back({"", own});
  std::string identity;
  for (const NamedAdapter& adapter : adapters) {
    ASSIGN_OR_RETURN(const fs::path path, LocateAdapter(adapter.source));
    std::vector<fs::path> files = {path};
    for (const char* name : kAdapterFiles) files.push_back(path / name);
    identity += Cat("\n", adapter.name);
    for (const fs::path& place : files) {
      if (const auto file = MappedFile::Open(place); file.ok()) identity += Cat(" ", Checksum((*file)->bytes()));
    }
  }
  return identity;
}

absl::StatusOr<ModelOptions> WithAdaptersLocated(ModelOptions options) {
  if (const std::string name = OwnAdapterName(options); !name.empty()) {
    ASSIGN_OR_RETURN(const fs::path path, LocateAdapter(name));
    options.lora = path.string();
  }
  ASSIGN_OR_RETURN(const int64_t rank, HighestRank(options));
  if (options.stores_lora && rank != 0 && options.lora_rank != 0)
    return UsageError(
        "an artifact either stores one adapter or has room for any; leave out --lora-rank or the adapter");
  if (!options.stores_lora && rank != 0) options.lora_rank = std::max(options.lora_rank, rank);
  return options;
}

absl::StatusOr<std::shared_ptr<const Adapter>> ReadAdapterFor(const Artifact& artifact, const std::string& name) {
  ASSIGN_OR_RETURN(const schema::AdapterSlots* slots, SlotsOf(artifact));
  const Families families = models::Registry();
  const auto family = std::ranges::find(families, artifact.manifest().model()->family()->string_view(), &Family::name);
  if (family == families.end())
    return Invalid(artifact.path(), " is of a family that this gemcut lacks; update gemcut");
  ASSIGN_OR_RETURN(const AdapterFile file, OpenNamedAdapter(name));
  ASSIGN_OR_RETURN(Adapter adapter, FitAdapter(file, *family, {slots->head_size(), slots->adjacent_pairs()}));
  RETURN_IF_ERROR(CheckAdapterFits(adapter, artifact));
  return std::make_shared<const Adapter>(std::move(adapter));
}

absl::StatusOr<std::shared_ptr<const Adapter>> ReadOwnAdapter(const Artifact& artifact, const ModelOptions& options) {
  const std::string name = OwnAdapterName(options);
  if (name.empty()) return nullptr;
  return ReadAdapterFor(artifact, name);
}

}  // namespace gemcut::cli
