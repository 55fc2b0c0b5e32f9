#include "tools/gemcut/device_plan.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "frontend/adapters/fit.h"
#include "frontend/open/open.h"
#include "models/registry.h"
#include "runtime/built_in/gpu_choice.h"
#include "runtime/devices/device_list.h"
#include "runtime/executor/engine.h"
#include "runtime/platform/sizes.h"
#include "runtime/platform/system.h"
#include "runtime/tuning/tuner.h"
#include "tools/gemcut/compiler_process.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/placement/fit.h"
#include "tools/placement/profile_choice.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

namespace fs = std::filesystem;

ModelOptions OnCpu(ModelOptions options) {
  options.device = options.compile_from.empty() ? "" : "cpu";  // Without a device, a dump keeps its own.
  options.gpu_layers.reset();
  return options;
}

class Planner {
 public:
  Planner(const Checkpoint& checkpoint, const ModelOptions& options, const EngineFlags& engine,
          std::optional<int64_t> memory, const std::string& kv)
      : checkpoint_(checkpoint),
        options_(options),
        memory_(memory),
        threads_(ThreadsOrDefault(engine.threads)),
        wants_long_context_(engine.serves_agents && engine.context_size == 0) {
    const int64_t context = engine.context_size != 0 ? engine.context_size : kLeastDefaultContext;
    usage_ = {std::min(context, checkpoint.config.context_length),
              engine.chunk,
              options.quantize,
              kv,
              ParseBytes(options.size).value_or(0),
              std::min<int64_t>(1 + std::ssize(options.named_adapters), kAdapterSlots)};
  }

  // Chooses between the GPUs and the CPU, when the user gave no --device.
  absl::StatusOr<ModelOptions> Choose(const std::vector<GpuTraits>& gpus, Purpose purpose) {
    const GpuTraits& gpu = Best(gpus);
    const bool may_split = options_.gpu_layers || memory_;
    if (!may_split && !Fits(gpu)) {
      Notice(Cat("using the CPU: ", Shortfall(std::nullopt, Room(gpu), gpu.label()), " (--device ", gpu.api,
                 " splits it)"));
      return OnCpu(options_);
    }
    const absl::StatusOr<std::string> merit = VetByMeasuring(Notice)(gpu, threads_);
    if (!merit.ok()) {
      if (absl::IsCancelled(merit.status())) return merit.status();
      Notice(Cat("using the CPU: ", CauseOf(merit.status())));
      return OnCpu(options_);
    }
    Notice(Cat("using ", gpu.label(), ": it is the best GPU here", may_split ? "" : " that the model fits", ", and ",
               *merit));
    options_.device = purpose == Purpose::kShip ? gpu.api + ",cpu" : gpu.api;
    return Offload(Room(gpu), gpu.label());
  }

  // Plans for a GPU that the user asked for, which may be on another machine.
  absl::StatusOr<ModelOptions> Offload(const std::vector<GpuTraits>& gpus) {
    if (gpus.empty()) return Offload(memory_.value_or(INT64_MAX), "the GPU");
    return Offload(Room(Best(gpus)), Best(gpus).label());
  }

 private:
  // The GPU's memory that a model may take. A driver needs some for itself.
  int64_t Room(const GpuTraits& gpu) const { return memory_.value_or(gpu.free_memory - gpu.free_memory / 16); }
  bool Fits(const GpuTraits& gpu) const { return GpuBytes(checkpoint_, usage_) <= Room(gpu); }

  const GpuTraits& Best(const std::vector<GpuTraits>& gpus) const {
    const auto fitting = std::ranges::find_if(gpus, [&](const GpuTraits& gpu) { return Fits(gpu); });
    return fitting == gpus.end() ? gpus.front() : *fitting;
  }

  std::string Shortfall(const std::optional<GpuOffload>& offload, int64_t room, const std::string& gpu) const {
    return Cat(offload ? "the least share of the model" : "the model", " needs about ",
               FormatBytes(GpuBytes(checkpoint_, usage_, offload)), " with a context of ", usage_.context_size,
               " tokens, and ", gpu, " has ", FormatBytes(room), " for it");
  }

  // The fewest layers that can be offloaded without parting a KV cache from its readers.
  GpuOffload LeastOffload() const {
    int64_t layers = 1;
    while (LayersThatCanStay(checkpoint_, layers) == 0) ++layers;
    return {layers, 0};
  }

  absl::StatusOr<ModelOptions> Offload(int64_t room, const std::string& gpu) {
    const int64_t all = std::ssize(checkpoint_.config.layers);
    const std::optional<int64_t> asked = std::exchange(options_.gpu_layers, std::nullopt);
    if (asked.value_or(all) >= all && GpuBytes(checkpoint_, usage_) <= room) return options_;
    if (Usage longer = usage_; !asked && wants_long_context_) {
      longer.context_size = std::min(kLeastAgentContext, checkpoint_.config.context_length);
      if (LargestOffload(checkpoint_, longer, room).layers != 0) usage_ = longer;
    }
    GpuOffload offload = LargestOffload(checkpoint_, usage_, room);
    if (asked) {
      offload.layers = offload.expert_layers = LayersThatCanStay(checkpoint_, *asked);
      if (offload.layers == 0) {
        return Invalid("--gpu-layers ", *asked, " would part a KV cache from a layer that reads it; give at least ",
                       LeastOffload().layers);
      }
    } else if (offload.layers == 0) {
      return absl::ResourceExhaustedError(
          Cat(Shortfall(LeastOffload(), room, gpu), "; lower --ctx-size, or use --device cpu"));
    }
    if (offload.layers != asked)
      Notice(Cat(Describe(offload), ": ", asked ? Reason(*asked) : Shortfall(std::nullopt, room, gpu)));
    options_.gpu_layers = offload.layers;
    options_.gpu_expert_layers = offload.expert_layers;
    return options_;
  }

  std::string Reason(int64_t asked) const {
    return asked >= std::ssize(checkpoint_.config.layers) ? "the whole model does not fit"
                                                          : "a KV cache stays with the layers that read it";
  }

  std::string Describe(const GpuOffload& offload) const {
    const int64_t all = std::ssize(checkpoint_.config.layers);
    std::string text = Cat("the GPU takes ", offload.layers, " of ", all, " layers");
    if (offload.expert_layers < offload.layers) text += Cat(", with the experts of ", offload.expert_layers);
    return Cat(text, ", and the CPU the ", offload.expert_layers == all ? "tables of embeddings" : "rest");
  }

  const Checkpoint& checkpoint_;
  ModelOptions options_;
  std::optional<int64_t> memory_;
  int threads_;
  bool wants_long_context_;
  Usage usage_;
};

absl::StatusOr<Checkpoint> OpenWithAssistant(const fs::path& path, const ModelOptions& options) {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenCheckpointFor(path, options));
  if (options.lora_rank != 0) AddAdapterSlots(SlotRankFor(options.lora_rank), checkpoint);
  if (!options.draft.empty()) RETURN_IF_ERROR(AttachAssistant(options.draft, models::Registry(), checkpoint));
  return checkpoint;
}

}  // namespace

absl::StatusOr<DeviceOptions> DeviceOptionsOf(const ModelOptions& options) {
  const absl::StatusOr<DeviceList> list = ParseDevices(options.device);
  if (!list.ok()) return UsageError(list.status().message());
  DeviceOptions devices = {.list = *list, .notice = Notice, .vet = VetByMeasuring(Notice)};
  if (!options.no_tuning) devices.tune = TuneOnFirstUse;
  devices.tuning_progress = [bar = std::shared_ptr<ProgressBar>()](int64_t percent) mutable {
    if (percent == 100) return bar.reset();
    if (!bar) bar = std::make_shared<ProgressBar>("tuning");
    bar->Update(percent, 100);
  };
  if (!options.gpu_memory.empty()) {
    ASSIGN_OR_RETURN(devices.gpu_memory, ParseSize(options.gpu_memory));
  }
  const bool has_gpu_flag = options.gpu_layers.value_or(0) != 0 || devices.gpu_memory;
  if (has_gpu_flag && list->size() == 1 && list->front().is_cpu()) {
    return UsageError("--gpu-layers and --gpu-memory do not apply to --device cpu; leave them out, or name a GPU");
  }
  if (options.gpu_layers == 0) devices.list = {{"cpu"}};
  return devices;
}

absl::StatusOr<ModelOptions> PlanDevices(const fs::path& path, ModelOptions options, const EngineFlags& engine,
                                         Purpose purpose) {
  RETURN_IF_ERROR(CheckSystemCompiles(options.name));
  ASSIGN_OR_RETURN(const DeviceOptions devices, DeviceOptionsOf(options));
  const bool is_free = devices.list.empty();
  const bool is_chosen = !options.cpu.empty() || !options.compile_from.empty();
  if (is_free && is_chosen && !options.gpu_layers && !devices.gpu_memory) return options;
  const DeviceList list = is_free ? DeviceList{{Cat(NativeGpuApi().name)}, {"cpu"}} : devices.list;
  const auto gpu = std::ranges::find(list, false, &DeviceName::is_cpu);
  if (gpu == list.end()) return OnCpu(options);

  const bool is_for_any_machine = !is_free && list.size() > 1;
  absl::StatusOr<std::vector<GpuTraits>> gpus = std::vector<GpuTraits>();
  if (!is_for_any_machine) gpus = GpusFor(*gpu, list, devices.gpu_memory);
  if (!gpus.ok() && is_free) {
    Notice(Cat("using the CPU: ", CauseOf(gpus.status())));
    return OnCpu(options);
  }
  if (!gpus.ok() && purpose == Purpose::kRun) return gpus.status();

  const absl::StatusOr<Checkpoint> opened = OpenWithAssistant(path, options);
  options.device = absl::StrJoin(list, ",", [](std::string* out, const DeviceName& name) { *out += name.api; });
  // A dump's checkpoint may be of an unknown type, whose memory cannot be planned.
  if (!opened.ok() && !options.compile_from.empty() && !is_free && !devices.gpu_memory) return options;
  RETURN_IF_ERROR(opened.status());
  const Checkpoint& checkpoint = *opened;
  ASSIGN_OR_RETURN(const passes::Profile profile, ChooseProfile(options.profile, options.kv, checkpoint.config));
  Planner planner(checkpoint, options, engine, devices.gpu_memory, profile.kv);
  return is_free ? planner.Choose(*gpus, purpose) : planner.Offload(gpus.value_or(std::vector<GpuTraits>()));
}

}  // namespace gemcut::cli
