#include "frontend/hub/hub.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "frontend/hub/gather.h"
#include "frontend/hub/offers.h"

namespace gemcut::hub {
namespace {

namespace fs = std::filesystem;

class Fetcher {
 public:
  Fetcher(const ModelName& name, const Settings& settings, const FetchOptions& options)
      : name_(name), settings_(settings), options_(options) {}

  absl::StatusOr<fs::path> Run() {
    const absl::StatusOr<Model> cached = NewestCached();
    if (absl::IsCancelled(cached.status())) return cached.status();
    if (settings_.offline) {
      if (!cached.ok()) return absl::IsNotFound(cached.status()) ? NotCached() : cached.status();
      if (cached->commit != store_.Commit(name_.revision)) NoteFallback(*cached, "it is not cached at the newest");
      return FirstCopy(*cached);
    }
    const absl::StatusOr<Model> current = cached.ok() && !options_.updates ? Update(*cached) : Download();
    if (current.ok()) return FirstCopy(*current);
    if (!cached.ok() || options_.updates || absl::IsCancelled(current.status())) return current.status();
    NoteFallback(*cached, std::string(current.status().message()));
    return FirstCopy(*cached);
  }

 private:
  absl::StatusOr<Model> Cached(const std::string& commit) const {
    const std::optional<Listing> saved = store_.LoadListing(commit);
    return Gather(name_, {store_, saved ? *saved : store_.ListSnapshot(commit), options_});
  }

  // Fetching another quant, here or with another tool, may have moved the revision on to a commit that lacks this one.
  absl::StatusOr<Model> NewestCached() const {
    std::vector<std::string> commits = store_.History(name_.revision);
    std::ranges::reverse(commits);
    absl::Status failure = absl::NotFoundError("");
    for (const std::string& commit : commits) {
      absl::StatusOr<Model> model = Cached(commit);
      if (model.ok() || absl::IsCancelled(model.status())) return model;
      if (commit == commits.front()) failure = model.status();
    }
    return failure;
  }

  // A commit that changed only other files leaves the model at its path, so that it is not compiled again.
  fs::path FirstCopy(const Model& model) const {
    for (const std::string& commit : store_.History(name_.revision)) {
      if (commit == model.commit) break;
      const auto is_shared = [&](const std::string& file) {
        std::error_code ignored;
        return fs::equivalent(store_.Snapshot(commit) / file, store_.Snapshot(model.commit) / file, ignored);
      };
      if (!std::ranges::all_of(model.files, is_shared)) continue;
      if (const auto earlier = Cached(commit); earlier.ok() && earlier->files == model.files) return earlier->path;
    }
    return model.path;
  }

  // A model that is fully cached at its revision's commit needs no request. Otherwise one request is made, with a short
  // timeout.
  absl::StatusOr<Model> Update(const Model& cached) {
    // Only a listing proves that no file is missing.
    const bool complete = store_.LoadListing(cached.commit).has_value() && !cached.lacks_towers;
    if (complete && cached.commit == store_.Commit(name_.revision)) return cached;
    ASSIGN_OR_RETURN(const std::string commit, remote_.Resolve(settings_.update_timeout));
    ASSIGN_OR_RETURN(const Listing listing, remote_.List(commit));
    return Download(listing);
  }

  absl::StatusOr<Model> Download() {
    Listing listing;
    RETURN_IF_ERROR(remote_.Retry([&]() -> absl::Status {
      ASSIGN_OR_RETURN(const std::string commit, remote_.Resolve());
      ASSIGN_OR_RETURN(listing, remote_.List(commit));
      return absl::OkStatus();
    }));
    return Download(listing);
  }

  absl::StatusOr<Model> Download(const Listing& listing) {
    RETURN_IF_ERROR(store_.SaveListing(listing, name_.revision));
    ASSIGN_OR_RETURN(Model model, Gather(name_, {store_, listing, options_, &remote_}));
    RETURN_IF_ERROR(CarryOver(listing));
    // The ref is updated last, so that other tools keep the earlier commit if a download fails.
    RETURN_IF_ERROR(store_.SetCommit(name_.revision, listing.commit));
    return model;
  }

  // Hugging Face's tools look only at a revision's newest snapshot, and prune the others.
  absl::Status CarryOver(const Listing& listing) const {
    const std::optional<std::string> earlier = store_.Commit(name_.revision);
    if (!earlier || *earlier == listing.commit) return absl::OkStatus();
    for (const auto& [path, file] : store_.ListSnapshot(*earlier).files) {
      if (!listing.files.contains(path)) continue;
      const absl::Status status = Snapshot{store_, listing, options_}.Fill({path});
      if (!absl::IsNotFound(status)) RETURN_IF_ERROR(status);
    }
    return absl::OkStatus();
  }

  void NoteFallback(const Model& model, const std::string& reason) const {
    options_.notice(Cat("using the cached ", name_.Text(), " of commit ", model.commit.substr(0, 7), ": ",
                        reason.substr(0, reason.rfind("; "))));
  }

  absl::Status NotCached() const {
    std::set<std::string> files;
    for (const std::string& commit : store_.History(name_.revision)) {
      for (const Offer& offer : ModelsAmong(ListOffers(store_.ListSnapshot(commit)))) files.insert(offer.path);
    }
    return absl::NotFoundError(
        Cat(name_.Text(), " is not wholly in ", settings_.cache, "; unset HF_HUB_OFFLINE to download it",
            files.empty() ? "" : ", or name a cached file after the colon: ", absl::StrJoin(files, ", ")));
  }

  const ModelName& name_;
  const Settings& settings_;
  const FetchOptions& options_;
  Store store_{settings_.cache, name_.repository};
  Remote remote_{name_, settings_, options_};
};

}  // namespace

absl::StatusOr<fs::path> Fetch(const ModelName& name, const Settings& settings, const FetchOptions& options) {
  RETURN_IF_ERROR(name.Check());
  if (settings.cache.empty()) return Invalid("there is no home folder to keep downloads in; set HF_HOME");
  return Fetcher(name, settings, options).Run();
}

}  // namespace gemcut::hub
