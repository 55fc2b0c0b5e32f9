#include "frontend/hub/gather.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "frontend/adapters/adapter_file.h"
#include "frontend/hub/folder_model.h"
#include "frontend/hub/gguf_model.h"
#include "frontend/hub/offers.h"
#include "frontend/hub/tower_files.h"

namespace gemcut::hub {
namespace {

namespace fs = std::filesystem;

template <typename Predicate>
bool HasFile(const Listing& listing, Predicate matches) {
  return std::ranges::any_of(listing.files, [&](const auto& entry) { return matches(entry.first); });
}

absl::StatusOr<Model> WithTowers(Model model, const std::vector<std::string>& files, const Snapshot& snapshot) {
  const FetchOptions& options = snapshot.options;
  if (!options.towers || !options.weights || options.only_description) return model;
  const absl::Status status = snapshot.Fill(files);
  model.lacks_towers = snapshot.remote == nullptr && absl::IsNotFound(status);
  if (model.lacks_towers) return model;
  RETURN_IF_ERROR(status);
  model.files.insert(model.files.end(), files.begin(), files.end());
  return model;
}

absl::StatusOr<Model> GatherPeftAdapter(const std::string& prefix, const Snapshot& snapshot) {
  Model adapter = {snapshot.listing.commit, (snapshot.folder() / prefix).parent_path(), {}};
  for (const char* file :
       {kPeftConfig, kPeftWeights, "tokenizer_config.json", "chat_template.jinja", "chat_template.json"}) {
    if (snapshot.listing.files.contains(prefix + file)) adapter.files.push_back(prefix + file);
  }
  RETURN_IF_ERROR(snapshot.Fill(adapter.files));
  return adapter;
}

absl::StatusOr<Model> GatherGgufAdapter(const ModelName& name, const std::string& prefix, const Snapshot& snapshot) {
  const GgufProbe probe = ProbeOf(name, snapshot);
  std::vector<std::string> adapters;
  for (size_t probed = 0; const Offer& offer : ListOffers(snapshot.listing)) {
    const bool is_named =
        name.quant.empty() || name.quant == offer.path || absl::EqualsIgnoreCase(name.quant, offer.quant);
    if (!offer.path.starts_with(prefix) || !is_named || probed++ >= kProbeLimit) continue;
    const absl::StatusOr<GgufKind> kind = probe({offer.path});
    if (!absl::IsFailedPrecondition(kind.status())) RETURN_IF_ERROR(kind.status());
    if (kind.ok() && *kind == GgufKind::kAdapter) adapters.push_back(offer.path);
  }
  if (adapters.empty())
    return absl::NotFoundError(Cat(name.Text(), " has no LoRA adapter; name one with ", kPeftWeights, ", or in GGUF"));
  if (adapters.size() > 1)
    return Invalid(name.Text(), " has several adapters; after a colon, name one of ", absl::StrJoin(adapters, ", "));
  RETURN_IF_ERROR(snapshot.Fill(adapters));
  return Model{snapshot.listing.commit, snapshot.folder() / adapters.front(), adapters};
}

}  // namespace

absl::StatusOr<Model> Gather(ModelName name, const Snapshot& snapshot) {
  const Listing& listing = snapshot.listing;
  // The URL of a weights file selects that file. The URL of any other file selects the model in its folder.
  std::string prefix = name.path.empty() ? "" : name.path + "/";
  if (listing.files.contains(name.path)) {
    prefix = name.path.substr(0, name.path.rfind('/') + 1);
    if (name.path.ends_with(".gguf")) name.quant = name.path;
  } else if (!prefix.empty() && !HasFile(listing, [&](const std::string& path) { return path.starts_with(prefix); })) {
    return absl::NotFoundError(Cat(name.repository, " has no ", name.path, "; check the address"));
  }
  const bool has_peft = name.quant.empty() && listing.files.contains(prefix + kPeftConfig) &&
                        listing.files.contains(prefix + kPeftWeights);
  if (snapshot.options.adapter)
    return has_peft ? GatherPeftAdapter(prefix, snapshot) : GatherGgufAdapter(name, prefix, snapshot);
  const auto is_gguf = [&](const std::string& path) { return path.starts_with(prefix) && path.ends_with(".gguf"); };
  const bool is_only_gguf = !HasFolderModel(listing, prefix) && HasFile(listing, is_gguf);
  if (has_peft && !is_only_gguf && !HasFolderModel(listing, prefix)) return GatherPeftAdapter(prefix, snapshot);
  if (!name.quant.empty() || (is_only_gguf && !NamesSafetensors(name.path))) {
    ASSIGN_OR_RETURN(const std::vector<std::string> parts, GatherGguf(name, prefix, snapshot));
    const fs::path folder =
        snapshot.options.only_description ? snapshot.store.Starts(listing.commit) : snapshot.folder();
    return WithTowers({listing.commit, folder / parts.front(), parts}, GgufTowerFiles(listing, parts.front()),
                      snapshot);
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> files, GatherFolder(name, prefix, snapshot));
  // Another tool may have put an adapter in the snapshot, and then only the file's own path selects the base.
  const bool names_weights = NamesSafetensors(name.path) && std::ranges::count(files, name.path) > 0;
  const fs::path path = names_weights ? snapshot.folder() / name.path : (snapshot.folder() / prefix).parent_path();
  return WithTowers({listing.commit, path, files}, FolderTowerFiles(listing, prefix), snapshot);
}

}  // namespace gemcut::hub
