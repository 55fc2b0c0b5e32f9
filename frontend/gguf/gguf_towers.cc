#include "frontend/gguf/gguf_towers.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/towers.h"
#include "frontend/gguf/projectors.h"
#include "frontend/gguf/roles.h"
#include "runtime/platform/input_log.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNameTheProjector = "name the mmproj file that was published with the model, with --mmproj";

// A file's towers, which view it.
struct TowerFile {
  std::shared_ptr<const GgufFile> file;
  std::vector<StoredTower> towers;
};

bool HasToken(const GgufFile& file, std::string_view spelling) {
  const auto tokens = file.GetArray<std::string_view>("tokenizer.ggml.tokens");
  return tokens.ok() && std::ranges::count(*tokens, spelling) > 0;
}

const Family* TowerFamilyOf(const Projector& projector, Families families) {
  const auto found = std::ranges::find_if(families, [&](const Family& family) {
    return family.tower && family.tower->modality == projector.modality &&
           std::ranges::count(family.tower->model_types, projector.model_type) > 0;
  });
  return found == families.end() ? nullptr : &*found;
}

absl::StatusOr<const Projector*> ProjectorFor(const StoredTower& tower, const Checkpoint& model) {
  const fs::path& path = tower.own.path();
  const auto projector = std::ranges::find(Projectors(), tower.projector, &Projector::name);
  if (projector == Projectors().end()) {
    return Unsupported(path, Cat("a tower of the type ", Quoted(tower.projector)), kNameTheProjector);
  }
  const int64_t width = tower.SizeOf(projector->last_matrix, projector->output_axis);
  if (width == 0) return Damaged(path, Cat("its tower lacks the matrix ", projector->last_matrix));
  const auto mismatch = [&](std::string_view why) {
    return Invalid(path, " is not for ", model.name, ": its ", projector->name, " tower ", why, "; ",
                   kNameTheProjector);
  };
  if (projector->text_family != model.family->name) return mismatch(Cat("serves no ", model.family->title, " model"));
  if (width != model.config.hidden_size) {
    return mismatch(Cat("gives rows of ", width, ", and the model takes ", model.config.hidden_size));
  }
  if (!HasToken(*model.gguf, projector->marker)) return mismatch(Cat("needs the token ", projector->marker));
  return &*projector;
}

std::optional<std::string> NameInTransformers(std::string_view name, const Projector& projector) {
  const TensorName parts = TensorName::Parse(name, name.starts_with("a.") ? "a.blk." : "v.blk.");
  const std::string prefix = parts.layer ? Cat(projector.layer_prefix, *parts.layer, ".") : "";
  for (const auto& [stored, original] : parts.layer ? projector.layer_modules : projector.outer_modules) {
    if (stored == parts.module) return Cat(prefix, original, ".", parts.parameter);
    if (stored == Cat(parts.module, ".", parts.parameter)) return Cat(prefix, original);
  }
  return std::nullopt;
}

absl::Status AttachStoredTower(const GgufFile& file, StoredTower stored, Families families, Checkpoint& model) {
  ASSIGN_OR_RETURN(const Projector* projector, ProjectorFor(stored, model));
  const Family* family = TowerFamilyOf(*projector, families);
  if (family == nullptr) return Unsupported(file.path(), Cat("a tower of the type ", projector->name));
  nlohmann::json config = {{"model_type", projector->model_type}};
  // No key says how the text model attends. Among the released Gemma 4s, those with per-layer embeddings are causal.
  if (model.config.per_layer_size == 0) config["text_config"]["use_bidirectional_attention"] = "vision";
  projector->restore(stored, config);
  RETURN_IF_ERROR(stored.own.status());

  std::vector<TensorRecord> records;
  for (auto& [name, tensor] : stored.tensors) {
    const std::optional<std::string> original = NameInTransformers(name, *projector);
    if (!original) {
      return Unsupported(file.path(), Cat("the tensor ", Quoted(tensor.source_name), " in a tower"), kNameTheProjector);
    }
    tensor.source_name = *original;
    records.push_back({.tensor = std::move(tensor)});
  }
  const Settings all = Settings::FromJson(file.path(), std::move(config));
  const Settings none = all.Under("processor");
  const TowerSettings settings = {all, all.Under("own"), none, all.Under("image_processor"), none};
  RETURN_IF_ERROR(AddTower(*family, settings, file.path(), records, {file.file()}, model));
  // The converters order every patch by channel first. Cutting patches that way spares reordering the weights.
  if (auto& image = model.towers.back().config.tower.value().processing.image) image->channels_first = true;
  return absl::OkStatus();
}

absl::StatusOr<TowerFile> OpenTowerFile(const fs::path& path) {
  TowerFile opened;
  ASSIGN_OR_RETURN(opened.file, GgufFile::Open(path));
  ASSIGN_OR_RETURN(opened.towers, ReadStoredTowers(*opened.file));
  if (opened.towers.empty()) return Invalid(path, " holds no vision or audio tower; ", kNameTheProjector);
  return opened;
}

std::string_view StatedName(const GgufFile& file) { return file.Get<std::string_view>("general.name").value_or(""); }

// Lowest first: the model's namesakes, and then bf16, f16, f32 and what is quantized.
auto RankOf(const GgufFile& file, const Checkpoint& model) {
  constexpr int64_t kFileTypes[] = {32, 1, 0};
  const int64_t type = file.Get<int64_t>("general.file_type").value_or(-1);
  return std::tuple(StatedName(file) != StatedName(*model.gguf), std::ranges::find(kFileTypes, type) - kFileTypes);
}

// Only files with "mmproj" in their names count, so that no other file in the folder forces a compile. A repository in
// the Hub's cache may keep each quantization in a subfolder, and its projectors above them.
std::vector<fs::path> ProjectorFilesIn(const fs::path& folder) {
  const std::vector<fs::path> files = Glob(folder, "*[mM][mM][pP][rR][oO][jJ]*.[gG][gG][uU][fF]");
  const bool is_subfolder = folder.parent_path().parent_path().filename() == "snapshots";
  return files.empty() && is_subfolder ? ProjectorFilesIn(folder.parent_path()) : files;
}

absl::StatusOr<TowerFile> FindProjectorBeside(const Checkpoint& model) {
  std::error_code ignored;
  const fs::path path = fs::absolute(model.path, ignored).lexically_normal();
  absl::Status why_not = Invalid("there is no mmproj file beside ", path, "; if the model was published with one, ",
                                 "put it there or name it with --mmproj");
  std::vector<TowerFile> fitting;
  for (const fs::path& other : ProjectorFilesIn(path.parent_path())) {
    absl::StatusOr<TowerFile> opened = OpenTowerFile(other);
    const absl::Status fits = opened.ok() ? ProjectorFor(opened->towers.front(), model).status() : opened.status();
    if (fits.ok()) {
      fitting.push_back(*std::move(opened));
    } else {
      why_not = fits;
    }
  }
  if (fitting.empty()) return why_not;
  const TowerFile& best = *std::ranges::min_element(fitting, {}, [&](auto& one) { return RankOf(*one.file, model); });
  for (const TowerFile& other : fitting) {
    const std::string_view name = StatedName(*best.file);
    if (name == StatedName(*model.gguf) || name == StatedName(*other.file)) continue;
    return Invalid("either of ", FileNames({best.file->path(), other.file->path()}), " could be for ", model.name, "; ",
                   kNameTheProjector);
  }
  return best;
}

absl::StatusOr<TowerFile> FindTowers(const Checkpoint& model) {
  ASSIGN_OR_RETURN(std::vector<StoredTower> inside, ReadStoredTowers(*model.gguf));
  if (!inside.empty()) return TowerFile{model.gguf, std::move(inside)};
  const auto may_serve = [&](const Projector& projector) {
    return projector.text_family == model.family->name && HasToken(*model.gguf, projector.marker);
  };
  return std::ranges::any_of(Projectors(), may_serve) ? FindProjectorBeside(model) : TowerFile();
}

}  // namespace

absl::Status AttachGgufTowers(const fs::path& mmproj, Families families, Checkpoint& model) {
  const auto excuse = [&](const absl::Status& status) {
    if (status.ok() || !mmproj.empty() || absl::IsCancelled(status)) return status;
    NoteLostTower(status, model);
    return absl::OkStatus();
  };
  const absl::StatusOr<TowerFile> found = mmproj.empty() ? FindTowers(model) : OpenTowerFile(mmproj);
  if (!found.ok()) return excuse(found.status());
  for (const StoredTower& tower : found->towers) {
    RETURN_IF_ERROR(excuse(AttachStoredTower(*found->file, tower, families, model)));
  }
  return absl::OkStatus();
}

}  // namespace gemcut
