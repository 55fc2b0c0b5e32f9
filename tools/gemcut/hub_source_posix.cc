#include "tools/gemcut/hub_source.h"

#include <atomic>
#include <optional>

#include "frontend/gguf/roles.h"
#include "frontend/hub/cached_models.h"
#include "frontend/hub/hub.h"
#include "frontend/hub/short_names.h"
#include "frontend/open/precheck.h"
#include "models/registry.h"
#include "tools/gemcut/console.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<hub::GgufKind> CheckGgufRuns(const std::vector<fs::path>& headers) {
  ASSIGN_OR_RETURN(const auto header, OpenGgufHeader(headers.front()));
  if (RoleOf(*header) == GgufRole::kAdapter) return hub::GgufKind::kAdapter;
  ASSIGN_OR_RETURN(const ModelConfig config, PrecheckGguf(headers, models::Registry()));
  return config.draft ? hub::GgufKind::kDrafter : hub::GgufKind::kModel;
}

// A model that cannot run may still tokenize.
absl::StatusOr<hub::GgufKind> CheckGgufTokenizes(const std::vector<fs::path>& headers) {
  absl::StatusOr<hub::GgufKind> kind = CheckGgufRuns(headers);
  if (kind.ok()) return kind;
  ASSIGN_OR_RETURN(const auto header, OpenGgufHeader(headers.front()));
  return header->Has("tokenizer.ggml.tokens") ? hub::GgufKind::kModel : kind;
}

std::atomic<bool> downloads_are_forbidden = false;

hub::FetchOptions OptionsFor(Need need) {
  hub::FetchOptions options = {.weights = need != Need::kTokenizer,
                               .only_description = need == Need::kDescription,
                               .towers = need == Need::kModel,
                               .adapter = need == Need::kAdapter};
  if (options.weights) {
    options.check_config = [](const fs::path& folder) { return PrecheckHfFolder(folder, models::Registry()); };
  }
  options.check_gguf = options.weights ? CheckGgufRuns : CheckGgufTokenizes;
  return options;
}

absl::StatusOr<fs::path> FetchWithProgress(const std::string& text, hub::FetchOptions options) {
  hub::Settings settings = hub::Settings::FromEnvironment();
  settings.offline |= downloads_are_forbidden;
  ASSIGN_OR_RETURN(const hub::ModelName name, hub::ParseModelName(text, settings.endpoint));

  std::string current_file;
  std::optional<ProgressBar> bar;
  options.progress = [&](std::string_view file, int64_t done, int64_t total) {
    if (!bar || file != current_file) bar.emplace(Cat("downloading ", file), ProgressBar::Unit::kBytes);
    current_file = file;
    bar->Update(done, total);
  };
  options.notice = [&](std::string_view notice) {
    bar.reset();
    Notice(notice);
  };
  absl::StatusOr<fs::path> path = hub::Fetch(name, settings, options);

  // "models/typo" is probably a mistyped path if the folder "models" exists.
  std::error_code ignored;
  const bool is_absent = absl::IsNotFound(path.status()) || absl::IsUnavailable(path.status());
  if (!is_absent || !fs::is_directory(text.substr(0, text.find('/')), ignored)) return path;
  return absl::NotFoundError(Cat("there is no model at ", text, ", and as a repository, ", path.status().message()));
}

}  // namespace

absl::StatusOr<fs::path> Download(const std::string& text, Need need) {
  return FetchWithProgress(text, OptionsFor(need));
}

absl::StatusOr<fs::path> DownloadNewest(const std::string& text) {
  if (hub::Settings::FromEnvironment().offline) return Invalid("HF_HUB_OFFLINE forbids any download; unset it");
  hub::FetchOptions options = OptionsFor(Need::kModel);
  options.updates = true;
  return FetchWithProgress(text, std::move(options));
}

std::optional<fs::path> Downloaded(const std::string& text) {
  hub::Settings settings = hub::Settings::FromEnvironment();
  settings.offline = true;
  const absl::StatusOr<hub::ModelName> name = hub::ParseModelName(text, settings.endpoint);
  const absl::StatusOr<fs::path> path =
      name.ok() ? hub::Fetch(*name, settings, OptionsFor(Need::kTextModel)) : name.status();
  return path.ok() ? std::optional(*path) : std::nullopt;
}

void ForbidDownloads() { downloads_are_forbidden = true; }

std::vector<DownloadedModel> DownloadedModels() {
  const fs::path cache = hub::Settings::FromEnvironment().cache;
  std::vector<DownloadedModel> models;
  for (const hub::CachedModel& cached : hub::ListCached(cache, OptionsFor(Need::kModel))) {
    std::vector<std::string> names = hub::ShortNamesOf(cached.name);
    names.push_back(cached.name.Text());
    models.push_back({std::move(names), cached.model.path, cached.bytes, cached.modified,
                      [cache, cached] { return hub::RemoveCached(cache, cached, OptionsFor(Need::kModel)); }});
  }
  return models;
}

}  // namespace gemcut::cli
