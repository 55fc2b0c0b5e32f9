#include "tools/gemcut/local_models.h"

#include <algorithm>

#include "frontend/checkpoint/file_names.h"
#include "frontend/gguf/parts.h"
#include "runtime/platform/paths.h"
#include "tools/cache/key.h"

namespace gemcut::cli {
namespace {

namespace fs = std::filesystem;

int64_t UnixSeconds(fs::file_time_type time) {
  return std::chrono::duration_cast<std::chrono::seconds>(std::chrono::file_clock::to_sys(time).time_since_epoch())
      .count();
}

// The part of a path in Hugging Face's cache that is the same at every commit. Empty for a path elsewhere.
fs::path WithoutCommit(const fs::path& path) {
  fs::path kept;
  bool is_in_snapshot = false;
  for (auto part = path.begin(); part != path.end(); ++part) {
    const bool is_commit =
        kept.filename() == "snapshots" && kept.parent_path().filename().string().starts_with("models--");
    kept /= is_commit ? "*" : *part;
    is_in_snapshot |= is_commit;
  }
  return is_in_snapshot ? kept : fs::path();
}

LocalModel OwnFiles(const fs::path& checkpoint) {
  LocalModel model = {{ServedName(checkpoint.string())}, checkpoint};
  std::error_code ignored;
  const bool is_folder = fs::is_directory(checkpoint, ignored);
  for (fs::directory_iterator it(is_folder ? checkpoint : checkpoint.parent_path(), ignored), end; it != end;
       it.increment(ignored)) {
    const bool is_its =
        is_folder ? it->path().extension() == ".safetensors"
                  : it->path() == checkpoint ||
                        (it->path().extension() == ".gguf" && GgufModelName(it->path()) == GgufModelName(checkpoint));
    if (!is_its || !it->is_regular_file(ignored)) continue;
    model.bytes += static_cast<int64_t>(it->file_size(ignored));
    model.modified = std::max(model.modified, UnixSeconds(it->last_write_time(ignored)));
  }
  return model;
}

}  // namespace

std::string ServedName(const std::string& model) {
  std::error_code error;
  const fs::path path = fs::absolute(model, error).lexically_normal();
  if (!Exists(path, error)) return model;
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

absl::StatusOr<std::vector<LocalModel>> LocalModels() {
  ASSIGN_OR_RETURN(const fs::path folder, CompileCache::DefaultFolder());
  ASSIGN_OR_RETURN(const std::vector<CacheEntry> entries, CompileCache(folder).List());
  std::vector<LocalModel> models;
  for (DownloadedModel& found : DownloadedModels()) {
    LocalModel& model =
        models.emplace_back(LocalModel{std::move(found.names), found.path, found.bytes, UnixSeconds(found.modified)});
    model.remove_download = std::move(found.remove);
    const fs::path place = WithoutCommit(PlaceOf(found.path).value_or(found.path));
    std::ranges::copy_if(entries, std::back_inserter(model.compiled),
                         [&](const CacheEntry& entry) { return WithoutCommit(entry.checkpoint) == place; });
  }
  const size_t downloads = models.size();
  for (const CacheEntry& entry : entries) {
    std::error_code ignored;
    if (!WithoutCommit(entry.checkpoint).empty() || !Exists(entry.checkpoint, ignored)) continue;
    if (std::ranges::count(entry.flags, "--random-weights") != 0) continue;
    auto known = std::ranges::find(models, entry.checkpoint, &LocalModel::path);
    (known == models.end() ? models.emplace_back(OwnFiles(entry.checkpoint)) : *known).compiled.push_back(entry);
  }
  std::map<std::string, int> uses;
  for (const LocalModel& model : models) {
    for (const std::string& name : model.names) ++uses[name];
  }
  for (LocalModel& model : std::span(models).subspan(downloads)) {
    if (uses[model.names.front()] > 1) model.names = {model.path.string()};
  }
  std::ranges::sort(models, {}, &LocalModel::names);
  return models;
}

}  // namespace gemcut::cli
