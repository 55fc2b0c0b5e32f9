#include "tools/hub/hub.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "tools/hub/download.h"
#include "tools/hub/quants.h"

namespace gemcut::hub {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfig = "config.json";
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kIndex = "model.safetensors.index.json";
constexpr size_t kIndexBytesLimit = 64 << 20;

// What the compiler reads in a folder, besides the weights.
constexpr std::array kSmallFiles = {
    kConfig,
    kIndex,
    "generation_config.json",
    "hf_quant_config.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
};

// An encoder's steps after the transformer, which sentence-transformers saves in folders such as 1_Pooling.
bool IsSentenceModuleFile(const fs::path& path) {
  if (path == "modules.json" || path == "sentence_bert_config.json" || path == "config_sentence_transformers.json") {
    return true;
  }
  const bool in_module = absl::ascii_isdigit(*path.c_str()) && path.parent_path() == *path.begin();
  return in_module && (path.filename() == kConfig || path.filename() == kWeights);
}

bool HasFolderModel(const Listing& listing) {
  return listing.files.contains(kConfig) && (listing.files.contains(kIndex) || listing.files.contains(kWeights));
}

class Fetcher {
 public:
  Fetcher(const ModelName& name, const Settings& settings, const Progress& progress)
      : name_(name), settings_(settings), progress_(progress) {}

  absl::StatusOr<fs::path> Run() const {
    // Only a saved listing can show that nothing is missing. Without one, a snapshot serves if the hub is out of reach.
    const std::optional<Listing> saved = store_.LoadListing();
    const std::optional<Listing> known = saved ? saved : store_.ListSnapshot();
    absl::StatusOr<fs::path> cached = known ? Gather(*known, nullptr) : absl::NotFoundError("");
    if (absl::IsCancelled(cached.status()) || (cached.ok() && (saved || settings_.offline))) return cached;
    if (settings_.offline) {
      return absl::NotFoundError(Cat(name_.repository, name_.quant.empty() ? "" : ":", name_.quant,
                                     " is not wholly in ", settings_.cache, "; unset HF_HUB_OFFLINE to download it"));
    }

    absl::StatusOr<Listing> listing;
    const auto list = [&] {
      listing = remote_.List();
      return listing.status();
    };
    if (const absl::Status status = cached.ok() ? list() : remote_.Retry(list); !status.ok()) {
      return cached.ok() && !absl::IsCancelled(status) ? cached : status;
    }
    ASSIGN_OR_RETURN(fs::path model, Gather(*listing, &remote_));
    // Last, so that a download that fails leaves the earlier commit in use.
    RETURN_IF_ERROR(store_.SaveListing(*listing));
    return model;
  }

 private:
  absl::StatusOr<fs::path> Gather(const Listing& listing, const Remote* remote) const {
    fs::path snapshot = store_.Snapshot(listing.commit);
    if (!name_.quant.empty() || !HasFolderModel(listing)) {
      ASSIGN_OR_RETURN(const std::vector<std::string> parts, ChooseGguf(name_, listing));
      RETURN_IF_ERROR(FillSnapshot(store_, remote, listing, parts, progress_));
      return snapshot / parts.front();
    }
    std::vector<std::string> small_files(kSmallFiles.begin(), kSmallFiles.end());
    // These forms of a tokenizer are read only in the absence of the usual two.
    if (!listing.files.contains("tokenizer.json") && !listing.files.contains("tokenizer.model")) {
      small_files.insert(small_files.end(), {"tekken.json", "vocab.txt"});
    }
    std::erase_if(small_files, [&](const std::string& path) { return !listing.files.contains(path); });
    for (const auto& [path, file] : listing.files) {
      if (IsSentenceModuleFile(path)) small_files.push_back(path);
    }
    RETURN_IF_ERROR(FillSnapshot(store_, remote, listing, small_files, progress_));
    ASSIGN_OR_RETURN(const std::vector<std::string> weights, WeightFiles(listing));
    RETURN_IF_ERROR(FillSnapshot(store_, remote, listing, weights, progress_));
    return snapshot;
  }

  // Only the index tells which files are the model: Mistral's repositories hold the weights twice.
  absl::StatusOr<std::vector<std::string>> WeightFiles(const Listing& listing) const {
    if (!listing.files.contains(kIndex)) return std::vector<std::string>{kWeights};
    ASSIGN_OR_RETURN(const std::string index, ReadFile(store_.Snapshot(listing.commit) / kIndex, kIndexBytesLimit));
    const std::set<std::string> shards = ParseShardNames(index);
    const auto broken = [&](const std::string& how) {
      return Invalid(kIndex, " of ", name_.repository, " ", how, "; choose another repository");
    };
    if (shards.empty()) return broken("has no valid weight_map");
    for (const std::string& shard : shards) {
      if (!listing.files.contains(shard))
        return broken(Cat("names ", absl::Utf8SafeCEscape(shard), ", which is missing"));
    }
    return std::vector(shards.begin(), shards.end());
  }

  const ModelName& name_;
  const Settings& settings_;
  const Progress& progress_;
  Store store_{settings_.cache, name_.repository};
  Remote remote_{settings_, name_.repository};
};

}  // namespace

absl::StatusOr<fs::path> Fetch(const ModelName& name, const Settings& settings, const Progress& progress) {
  if (const auto parsed = ParseModelName(name.repository); !parsed || !parsed->quant.empty()) {
    return Invalid(name.repository, " is not the name of a repository; write owner/repo");
  }
  if (settings.cache.empty()) return Invalid("there is no home folder to keep downloads in; set HF_HOME");
  return Fetcher(name, settings, progress).Run();
}

}  // namespace gemcut::hub
