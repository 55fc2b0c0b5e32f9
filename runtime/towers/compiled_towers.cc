#include "runtime/towers/compiled_towers.h"

#include <map>

#include "runtime/artifact/checked_files.h"
#include "runtime/executor/executor.h"
#include "runtime/executor/step_checks.h"
#include "runtime/platform/interrupt.h"
#include "runtime/towers/layout.h"
#include "runtime/towers/rows.h"
#include "runtime/towers/turn_taking_pool.h"

namespace gemcut {
namespace {

// How long the text model's next step may have to wait.
constexpr double kTurnSeconds = 0.1;

using PieceSink = absl::FunctionRef<absl::Status(const TowerRows& piece)>;

Image Cropped(const Image& image, const MediumLayout::Crop& crop) {
  Image part = {crop.size, {}};
  part.rgb.reserve(crop.size.width * crop.size.height * 3);
  for (int64_t y = crop.top; y < crop.top + crop.size.height; ++y) {
    const auto line = image.rgb.begin() + (y * image.size.width + crop.left) * 3;
    part.rgb.insert(part.rgb.end(), line, line + crop.size.width * 3);
  }
  return part;
}

absl::Status ForEachPiece(const schema::TowerT& tower, const Medium& medium, PieceSink sink) {
  ASSIGN_OR_RETURN(const MediumLayout layout, LayOut(tower, medium));
  if (medium.modality() == Modality::Audio) {
    ASSIGN_OR_RETURN(const std::vector<float> samples, medium.Samples());
    for (const auto& [begin, end] : layout.clips) {
      RETURN_IF_ERROR(sink(SoundRows(tower, std::span(samples).subspan(begin, end - begin))));
    }
    return absl::OkStatus();
  }
  const schema::Filter filter = tower.image->filter;
  ASSIGN_OR_RETURN(Image image, medium.Pixels());
  for (const ImageSize size : layout.resizes) image = Resize(image, size, filter);
  for (const MediumLayout::Crop& crop : layout.crops) {
    const Image piece = crop.size == image.size ? Resize(image, crop.resized, filter)
                                                : Resize(Cropped(image, crop), crop.resized, filter);
    RETURN_IF_ERROR(sink(ImageRows(tower, piece)));
  }
  return absl::OkStatus();
}

class CompiledTowers : public Towers {
 public:
  CompiledTowers(std::shared_ptr<const Artifact> artifact, std::shared_ptr<ThreadPool> pool, DeviceOptions devices)
      : artifact_(std::move(artifact)),
        pool_(std::make_shared<TurnTakingPool>(std::move(pool), kTurnSeconds)),
        devices_(std::move(devices)) {}

  // The executor goes back to the map only if it is in a known state, so a tower that has failed is loaded anew.
  absl::StatusOr<SoftTokens> Encode(const Medium& medium) override {
    const schema::Tower* stored = FindTower(artifact_->manifest(), medium.modality());
    if (stored == nullptr) return Invalid("the model has no tower for a medium of the prompt; leave it out");
    schema::TowerT tower;
    stored->UnPackTo(&tower);
    RETURN_IF_ERROR(CheckProcessor(tower));
    std::unique_ptr<Executor> executor = std::move(loaded_[tower.modality]);
    if (executor == nullptr) {
      ASSIGN_OR_RETURN(auto inner, artifact_->OpenTower(*stored));
      RETURN_IF_ERROR(CheckWeightsOnce(*inner, nullptr));
      ASSIGN_OR_RETURN(executor, Executor::Create(std::move(inner), TowerOptions(tower, pool_, devices_)));
    }

    SoftTokens soft = {artifact_->manifest().model()->hidden_size(), tower.pad_id};
    const absl::Status status =
        ForEachPiece(tower, medium, [&](const TowerRows& piece) { return Append(*executor, piece, soft.values); });
    if ((status.ok() || absl::IsCancelled(status)) && executor->FreeScratch().ok()) {
      loaded_[tower.modality] = std::move(executor);
    }
    RETURN_IF_ERROR(status);
    RETURN_IF_ERROR(CheckFinite(soft.values, "soft tokens"));
    return soft;
  }

 private:
  absl::Status Append(Executor& executor, const TowerRows& piece, std::vector<float>& soft_tokens) {
    std::span<const float> output;
    for (const schema::EntryPoint* entry : *executor.target().entry_points()) {
      ASSIGN_OR_RETURN(const Batch batch, TowerBatch(piece, *entry, output));
      if (batch.rows() > executor.options().context_size) {
        return absl::DataLossError("a tower has more rows than its settings allow; recompile the checkpoint");
      }
      const auto run = [&] {
        ASSIGN_OR_RETURN(const float* values, executor.Run(*entry, batch));
        output = {values, batch.wanted.size() * FirstOutput(*entry).width()};
        return absl::OkStatus();
      };
      // The threads are free for the text model while a GPU works.
      RETURN_IF_ERROR(executor.gpu() == nullptr ? pool_->RunInTurns(run) : run());
      executor.cache().Trim(0, 0, 0);
    }
    soft_tokens.insert(soft_tokens.end(), output.begin(), output.end());
    return absl::OkStatus();
  }

  std::shared_ptr<const Artifact> artifact_;
  std::shared_ptr<TurnTakingPool> pool_;
  DeviceOptions devices_;
  std::map<Modality, std::unique_ptr<Executor>> loaded_;
};

}  // namespace

// The tuner's trials are steps of text, so a tower runs its default schedules.
StepOptions TowerOptions(const schema::TowerT& tower, std::shared_ptr<ThreadPool> pool, DeviceOptions devices) {
  devices.tune = nullptr;
  if (devices.notice) {
    devices.notice = [notice = devices.notice, medium = tower.modality == Modality::Image ? "images" : "audio"](
                         const std::string& text) { notice(Cat("for ", medium, ", ", text)); };
  }
  return {.pool = std::move(pool), .sequences = 1, .context_size = MostRows(tower), .devices = std::move(devices)};
}

std::unique_ptr<Towers> TowersOf(std::shared_ptr<const Artifact> artifact, std::shared_ptr<ThreadPool> pool,
                                 DeviceOptions devices) {
  if (devices.list.empty()) {  // A tower's own list would always end with the CPU.
    for (const schema::Target* target : *artifact->manifest().targets()) {
      const std::string api = target->device()->str();
      if (std::ranges::count(devices.list, api, &DeviceName::api) == 0) devices.list.push_back({api});
    }
  }
  return std::make_unique<CompiledTowers>(std::move(artifact), std::move(pool), std::move(devices));
}

}  // namespace gemcut
