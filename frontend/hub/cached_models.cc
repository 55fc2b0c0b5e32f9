#include "frontend/hub/cached_models.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "frontend/hub/folder_model.h"
#include "frontend/hub/offers.h"

namespace gemcut::hub {
namespace {

namespace fs = std::filesystem;

// The names that could each mean one model of a snapshot. A quant serves if it tells the repository's files apart.
std::vector<ModelName> CandidatesIn(const Listing& present, const Listing& published, const ModelName& repository) {
  std::vector<ModelName> names;
  const std::vector<Offer> all = ModelsAmong(ListOffers(published));
  for (const Offer& offer : ModelsAmong(ListOffers(present))) {
    const bool is_by_quant = !offer.quant.empty() && std::ranges::count(all, offer.quant, &Offer::quant) == 1;
    names.emplace_back(repository).quant = is_by_quant ? offer.quant : offer.path;
  }
  if (names.empty() || HasFolderModel(present, "")) names.push_back(repository);
  return names;
}

void AddModelsOf(const Store& store, const ModelName& repository, const FetchOptions& options,
                 std::vector<CachedModel>& models) {
  std::set<std::string> listed;
  std::vector<std::string> commits = store.History(repository.revision);
  std::ranges::reverse(commits);
  for (const std::string& commit : commits) {
    const Listing present = store.ListSnapshot(commit);  // It has no checksums, so nothing is hashed.
    for (const ModelName& name : CandidatesIn(present, store.LoadListing(commit).value_or(present), repository)) {
      if (listed.contains(name.Text())) continue;
      const absl::StatusOr<Model> model = Gather(name, {store, present, options});
      if (!model.ok()) continue;
      listed.insert(name.Text());
      CachedModel& cached = models.emplace_back(CachedModel{name, *model});
      for (const std::string& file : model->files) {
        std::error_code ignored;
        cached.bytes += present.files.at(file).size;
        cached.modified = std::max(cached.modified, fs::last_write_time(store.Snapshot(commit) / file, ignored));
      }
    }
  }
}

std::vector<CachedModel> ModelsOf(const Store& store, const std::string& repository, const FetchOptions& options) {
  std::vector<CachedModel> models;
  for (const std::string& revision : store.Revisions())
    AddModelsOf(store, {.repository = repository, .revision = revision}, options, models);
  return models;
}

std::vector<fs::path> SnapshotFiles(const Store& store) {
  std::vector<fs::path> files;
  std::error_code error, ignored;
  for (fs::recursive_directory_iterator it(store.folder() / "snapshots", error), end; !error && it != end;
       it.increment(error)) {
    if (!it->is_directory(ignored)) files.push_back(it->path());
  }
  return files;
}

// Empty unless the file is a link.
fs::path BlobOf(const Store& store, const fs::path& file) {
  std::error_code error;
  const fs::path target = fs::read_symlink(file, error);
  return error ? fs::path() : store.folder() / "blobs" / target.filename();
}

absl::Status RemoveAll(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  return error ? FileError("remove", path, error.value()) : absl::OkStatus();
}

}  // namespace

std::vector<CachedModel> ListCached(const fs::path& cache, const FetchOptions& options) {
  constexpr std::string_view kPrefix = "models--";
  std::vector<CachedModel> models;
  std::error_code error;
  for (fs::directory_iterator it(cache, error), end; !error && it != end; it.increment(error)) {
    const std::string folder = it->path().filename();
    if (!folder.starts_with(kPrefix)) continue;
    const ModelName name = {.repository = absl::StrReplaceAll(folder.substr(kPrefix.size()), {{"--", "/"}})};
    if (!name.Check().ok()) continue;
    std::ranges::move(ModelsOf(Store(cache, name.repository), name.repository, options), std::back_inserter(models));
  }
  return models;
}

absl::Status RemoveCached(const fs::path& cache, const CachedModel& cached, const FetchOptions& options) {
  const Store store(cache, cached.name.repository);
  std::set<fs::path> doomed;
  for (const std::string& commit : store.History(cached.name.revision)) {
    for (const std::string& file : cached.model.files) doomed.insert(store.Snapshot(commit) / file);
  }
  for (const CachedModel& other : ModelsOf(store, cached.name.repository, options)) {
    if (other.model.path == cached.model.path) continue;
    for (const std::string& file : other.model.files) doomed.erase(store.Snapshot(other.model.commit) / file);
  }
  std::set<fs::path> blobs;
  for (const fs::path& file : doomed) {
    blobs.insert(BlobOf(store, file));
    RETURN_IF_ERROR(RemoveAll(file));
  }
  const std::vector<fs::path> left = SnapshotFiles(store);
  if (left.empty()) return RemoveAll(store.folder());
  blobs.erase(fs::path());
  for (const fs::path& file : left) blobs.erase(BlobOf(store, file));
  for (const fs::path& blob : blobs) RETURN_IF_ERROR(RemoveAll(blob));
  return absl::OkStatus();
}

}  // namespace gemcut::hub
