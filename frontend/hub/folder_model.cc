#include "frontend/hub/folder_model.h"

#include <algorithm>
#include <array>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/file_names.h"
#include "frontend/hub/gguf_model.h"

namespace gemcut::hub {
namespace {

using Paths = std::vector<std::string>;

constexpr const char* kConfig = "config.json";
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kIndex = "model.safetensors.index.json";
constexpr const char* kModules = "modules.json";
constexpr size_t kJsonBytesLimit = 64 << 20;

// The files of one folder that are named START*END.
Paths Matching(const Listing& listing, const std::string& start, std::string_view end) {
  Paths paths;
  for (auto it = listing.files.lower_bound(start); it != listing.files.end() && it->first.starts_with(start); ++it) {
    if (it->first.ends_with(end) && it->first.find('/', start.size()) == std::string::npos) paths.push_back(it->first);
  }
  return paths;
}

// Returns the shards with transformers' numbered names, if they form one complete set.
Paths CompleteShardSet(const Listing& listing, const std::string& prefix) {
  Paths shards = Matching(listing, prefix + "model-0", ".safetensors");
  for (size_t i = 0; i < shards.size(); ++i) {
    if (shards[i] != absl::StrFormat("%smodel-%05d-of-%05d.safetensors", prefix, i + 1, shards.size())) return {};
  }
  return shards;
}

// AutoGPTQ saves one file, under any name.
Paths LoneGptqFile(const Listing& listing, const std::string& prefix) {
  Paths files = Matching(listing, prefix, ".safetensors");
  const bool is_lone = files.size() == 1 && files.front().find("-of-", prefix.size()) == std::string::npos &&
                       std::ranges::count(kAdapterFiles, files.front().substr(prefix.size())) == 0;
  return is_lone && listing.files.contains(prefix + kGptqConfig) ? files : Paths();
}

bool NamesWeights(const std::string& path) {
  const auto has_extension = [&](const char* extension) { return path.ends_with(extension); };
  return NamesSafetensors(path) ||
         std::ranges::any_of(std::array{".bin", ".pt", ".pth", ".ckpt", ".npz"}, has_extension);
}

bool HasTransformersLayout(const Listing& listing, const std::string& prefix) {
  // A repository of GGUF files may have kept the config and the index of the model that it was made from.
  const auto is_shard = [&](const std::string& path) {
    return !path.starts_with(prefix + "adapter_") && !path.starts_with(prefix + "consolidated");
  };
  const auto has = [&](const char* name) { return listing.files.contains(prefix + name); };
  const bool has_indexed = has(kIndex) && std::ranges::any_of(Matching(listing, prefix, ".safetensors"), is_shard);
  return has(kConfig) && (has(kWeights) || has_indexed || !CompleteShardSet(listing, prefix).empty() ||
                          !LoneGptqFile(listing, prefix).empty());
}

bool HasMistralLayout(const Listing& listing, const std::string& prefix) {
  const auto has = [&](const char* name) { return listing.files.contains(prefix + name); };
  const bool has_indexed = has(kMistralIndex) && !Matching(listing, prefix + "consolidated", ".safetensors").empty();
  return has(kMistralParams) && (has(kMistralWeights) || has_indexed);
}

class FolderModel {
 public:
  FolderModel(const ModelName& name, const std::string& prefix, const Snapshot& snapshot)
      : name_(name),
        prefix_(prefix),
        snapshot_(snapshot),
        is_mistral_(!HasTransformersLayout(snapshot.listing, prefix) && HasMistralLayout(snapshot.listing, prefix)),
        single_(is_mistral_ ? kMistralWeights : kWeights),
        index_(is_mistral_ ? kMistralIndex : kIndex) {}

  absl::StatusOr<Paths> Gather() {
    const bool tokenizer_serves = !snapshot_.options.weights && !Tokenizer().empty();
    if (!HasFolderModel(snapshot_.listing, prefix_) && !tokenizer_serves) return WhyThereIsNone();
    RETURN_IF_ERROR(Add(Present({is_mistral_ ? kMistralParams : kConfig})));
    RETURN_IF_ERROR(Add(Present({kQuantizerConfigs.begin(), kQuantizerConfigs.end()})));
    RETURN_IF_ERROR(CheckConfig());
    const bool only_description = snapshot_.options.only_description;
    if (!only_description) RETURN_IF_ERROR(AddTextFiles());
    RETURN_IF_ERROR(Add(Present({kModules, "sentence_bert_config.json", "config_sentence_transformers.json"})));
    if (snapshot_.options.weights && !only_description) RETURN_IF_ERROR(AddWeights());
    if (snapshot_.options.weights) RETURN_IF_ERROR(AddModules());
    return files_;
  }

 private:
  bool Has(const std::string& name) const { return snapshot_.listing.files.contains(prefix_ + name); }
  bool Has(const std::string& start, std::string_view end) const {
    return !Matching(snapshot_.listing, prefix_ + start, end).empty();
  }

  Paths Present(const Paths& names) const {
    Paths paths;
    for (const std::string& name : names) {
      if (Has(name)) paths.push_back(prefix_ + name);
    }
    return paths;
  }

  absl::Status Add(const Paths& paths) {
    files_.insert(files_.end(), paths.begin(), paths.end());
    return snapshot_.Fill(paths);
  }

  absl::StatusOr<std::string> Read(const std::string& name) const {
    return ReadFile(snapshot_.folder() / (prefix_ + name), kJsonBytesLimit);
  }

  // Returns only the first tokenizer format that is present, because readers ignore the others.
  Paths Tokenizer() const {
    Paths names = {"tokenizer.json", "tokenizer.model", "tekken.json", "vocab.txt"};
    for (const MistralTokenizer& tokenizer : kMistralTokenizers) names.emplace_back(tokenizer.file);
    names.emplace_back("vocab.json");
    Paths forms = Present(names);
    if (!forms.empty()) forms.resize(1);
    return forms;
  }

  absl::Status AddTextFiles() {
    RETURN_IF_ERROR(Add(Tokenizer()));
    RETURN_IF_ERROR(Add(Present({"generation_config.json", "tokenizer_config.json", "special_tokens_map.json",
                                 "added_tokens.json", "chat_template.jinja", "chat_template.json"})));
    return Add(Matching(snapshot_.listing, prefix_ + "additional_chat_templates/", ".jinja"));
  }

  absl::Status CheckConfig() const {
    if (!snapshot_.options.check_config) return absl::OkStatus();
    const absl::Status status = snapshot_.options.check_config((snapshot_.folder() / prefix_).parent_path());
    return {status.code(), absl::StrReplaceAll(status.message(), {{snapshot_.folder().native(), name_.repository}})};
  }

  // An encoder's steps after the transformer, which sentence-transformers saves in folders such as 1_Pooling.
  absl::Status AddModules() {
    if (!Has(kModules)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string modules, Read(kModules));
    for (const std::string& folder : ParseModuleFolders(modules)) {
      RETURN_IF_ERROR(Add(Present({Cat(folder, "/", kConfig)})));
      if (!snapshot_.options.only_description) RETURN_IF_ERROR(Add(Present({Cat(folder, "/", kWeights)})));
    }
    return absl::OkStatus();
  }

  absl::Status AddWeights() {
    ASSIGN_OR_RETURN(const Paths weights, FindWeights());
    RETURN_IF_ERROR(CheckNamedFileIsAmong(weights));
    RETURN_IF_ERROR(CheckNoAdapter(name_, prefix_, weights.front(), snapshot_.listing, ProbeOf(name_, snapshot_)));
    return Add(weights);
  }

  // As in transformers, a single file wins over an index, which may be left from an earlier save. Among shards, only
  // the index tells which are the model: Mistral's repositories hold the weights twice.
  absl::StatusOr<Paths> FindWeights() {
    if (Has(single_)) return Present({single_});
    Paths numbered = is_mistral_ ? Paths() : CompleteShardSet(snapshot_.listing, prefix_);
    if (!Has(index_)) return numbered.empty() ? LoneGptqFile(snapshot_.listing, prefix_) : numbered;
    RETURN_IF_ERROR(Add(Present({index_})));
    ASSIGN_OR_RETURN(const std::string index, Read(index_));
    const std::set<std::string> shards = ParseShardNames(index);
    const auto broken = [&](const std::string& how) {
      return absl::NotFoundError(Cat(index_, " of ", name_.repository, " ", how, "; choose another repository"));
    };
    if (shards.empty()) return broken("has no valid weight_map");
    Paths present = Present({shards.begin(), shards.end()});
    if (present.empty() && !numbered.empty()) return numbered;  // The index is stale.
    for (const std::string& shard : shards) {
      if (!Has(shard)) return broken(Cat("names ", absl::Utf8SafeCEscape(shard), ", which is missing"));
    }
    return present;
  }

  // If the user named a weights file, refuse to run other weights from its folder.
  absl::Status CheckNamedFileIsAmong(const Paths& weights) const {
    const std::string& path = name_.path;
    const bool is_read = path == prefix_ + index_ ? !Has(single_) : std::ranges::count(weights, path) > 0;
    if (!NamesWeights(path) || is_read) return absl::OkStatus();
    if (!is_mistral_ && path.starts_with(prefix_ + "consolidated")) return absl::OkStatus();
    if (path.starts_with(prefix_ + "pytorch_model")) return absl::OkStatus();  // The same model, as a pickle.
    return Invalid(path, " of ", name_.repository, " is not what its folder's model is read from, which is ",
                   weights.front(), "; name the folder for that model, or download these weights and the JSON files ",
                   "into a folder of their own");
  }

  absl::Status WhyThereIsNone() const {
    const std::string name = name_.Text();
    if (!Present({kAdapterFiles.begin(), kAdapterFiles.end()}).empty()) {
      return Invalid(name, " holds a LoRA adapter in a format that gemcut does not read; use one with ",
                     "adapter_config.json and adapter_model.safetensors, as PEFT saves them");
    }
    if (Has("consolidated", ".pth") || Has("consolidated", ".pt")) {
      return Invalid(name, " has its weights only in consolidated.pth, a pickle, which gemcut does not read; name a ",
                     "repository of this model in GGUF or in safetensors");
    }
    if (Has("pytorch_model", ".bin")) {
      return Invalid(name, " has its weights only in pytorch_model.bin, a pickle, which gemcut does not read; name a ",
                     "GGUF repository, or a pull request that adds safetensors, as ", name_.repository, "@refs/pr/N");
    }
    return absl::NotFoundError(Cat(name, " has neither a GGUF model nor config.json with model.safetensors",
                                   "; choose a repository with one of those formats"));
  }

  const ModelName& name_;
  const std::string& prefix_;
  const Snapshot& snapshot_;
  bool is_mistral_;  // Where there are both layouts, that of transformers is used.
  const char* single_;
  const char* index_;
  Paths files_;
};

}  // namespace

bool HasFolderModel(const Listing& listing, const std::string& prefix) {
  return HasTransformersLayout(listing, prefix) || HasMistralLayout(listing, prefix);
}

absl::StatusOr<Paths> GatherFolder(const ModelName& name, const std::string& prefix, const Snapshot& snapshot) {
  return FolderModel(name, prefix, snapshot).Gather();
}

}  // namespace gemcut::hub
