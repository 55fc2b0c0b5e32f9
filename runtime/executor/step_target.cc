#include "runtime/executor/step_target.h"

#include <algorithm>

#include "runtime/artifact/step_constants.h"
#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/device_list.h"
#include "runtime/devices/gpu/variant_choice.h"
#include "runtime/executor/kv_budget.h"
#include "runtime/executor/step_checks.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/options.h"
#include "runtime/platform/sizes.h"

namespace gemcut {
namespace {

// The arena must hold a round of speculative decoding in an empty context, and one row in a full one. A tower
// takes its whole context at once, in its first entry point.
int64_t LeastArena(const schema::Target& target, const GpuTraits& gpu, const StepOptions& options) {
  const int64_t pages = CeilDiv(options.context_size, target.page_tokens());
  const int64_t rows = std::min<int64_t>(kFewRows, options.context_size);
  int64_t most = 0;
  for (const schema::EntryPoint* entry : *target.entry_points()) {
    const std::vector<Stage> stages = CutIntoStages(*entry, target);
    const bool takes_all = entry->kind() == EntryKind::Tower && entry == target.entry_points()->Get(0);
    for (const StepSizes step : {StepSizes{rows, rows, target.page_tokens(), pages},
                                 {takes_all ? options.context_size : 1, 1, pages * target.page_tokens(), pages}}) {
      most = std::max(most, StepLayout(target, gpu, *entry, stages, step, options.sequences).gpu_bytes);
    }
  }
  return most;
}

absl::Status CheckKeys(const schema::Target& target, const GpuTraits& gpu, const MemoryPlan& plan,
                       int64_t context_size) {
  if (gpu.max_keys == 0 || context_size <= gpu.max_keys) return absl::OkStatus();
  for (size_t i = 0; i < plan.caches.size(); ++i) {
    const int64_t window = target.caches()->Get(i)->window();
    if (plan.caches[i].size == 0 || (window != 0 && window <= gpu.max_keys)) continue;
    return absl::FailedPreconditionError(Cat("the context is ", context_size, " tokens, and past ", gpu.max_keys,
                                             " the driver of ", gpu.label(), " may give wrong results; lower ",
                                             OptionName(Option::kContextSize), ", update to Mesa 25 or later, or ",
                                             UseCpuRemedy()));
  }
  return absl::OkStatus();
}

absl::StatusOr<GpuRunner::Options> Fit(const schema::Target& target, const GpuTraits& gpu, const StepOptions& options) {
  const auto pages = [&](int64_t window) { return PagesFor(window, target, options); };
  ASSIGN_OR_RETURN(MemoryPlan plan, PlanMemory(target, gpu, pages, options.adapter_slots));
  RETURN_IF_ERROR(CheckKeys(target, gpu, plan, options.context_size));
  const int64_t resident = plan.weight_bytes + plan.cache_bytes;
  if (const int64_t needed = resident + LeastArena(target, gpu, options); needed > gpu.free_memory) {
    return absl::ResourceExhaustedError(
        Cat("the model needs ", FormatBytes(needed), " (", FormatBytes(plan.cache_bytes), " of it for a context of ",
            options.context_size, " tokens), and ", gpu.label(), " has ", FormatBytes(gpu.free_memory), " free; lower ",
            options.pool_bytes ? Cat(OptionName(Option::kKvMemory), " or ") : "", OptionName(Option::kContextSize),
            ", or compile it here with ", OptionSetTo(Option::kCompileDevice, gpu.api), " to split it with the CPU"));
  }
  const int64_t budget = std::min({kBufferBudget, gpu.free_memory - resident, gpu.max_allocation});
  return GpuRunner::Options{std::move(plan), options.sequences, budget, options.pool.get()};
}

// Halves what the user left open: first a pool, and then the context.
bool Shrink(StepOptions& options, const StepOptions& asked, const schema::Target& target) {
  if (asked.pool_bytes != 0) return options.ShrinkContext();
  if (*options.pool_bytes == LeastPool(target, options) && !options.ShrinkContext()) return false;
  options.pool_bytes = std::max(*options.pool_bytes / 2, LeastPool(target, options));
  return true;
}

// An integrated GPU's memory is the system's, and what its driver calls free takes no account of other programs.
bool CrowdsTheSystem(const GpuTraits& gpu, const MemoryPlan& plan) {
  return gpu.kind == GpuTraits::Kind::kIntegrated && plan.cache_bytes > (gpu.free_memory - plan.weight_bytes) / 4;
}

// Towers load on first use, by when the caches would have taken their memory. If no choice that the user left open
// makes room for them, they run on the CPU.
StepOptions WithRoomForTowers(const StepOptions& fitting, const StepOptions& asked, const schema::Manifest& manifest,
                              const schema::Target& target, GpuTraits gpu) {
  if (IsEmpty(manifest.towers()) || target.gpu_layers()) return fitting;
  for (const schema::Tower* tower : *manifest.towers()) {
    gpu.free_memory -= static_cast<int64_t>(tower->artifact()->size()) + kBufferBudget;
  }
  StepOptions options = fitting;
  while (!Fit(target, gpu, options).ok()) {
    if (!Shrink(options, asked, target)) return fitting;
  }
  return options;
}

absl::StatusOr<LoadedTarget> LoadOn(const GpuTraits& traits, const Artifact& artifact, const schema::Target& target,
                                    const StepOptions& asked, bool is_by_choice) {
  RETURN_IF_ERROR(CheckAbilities(target, traits));
  ASSIGN_OR_RETURN(StepOptions options, WithPoolSized(asked, target, traits.free_memory));
  absl::StatusOr<GpuRunner::Options> fit = Fit(target, traits, options);
  absl::Status last_refusal;
  while (!fit.ok() && Shrink(options, asked, target))
    last_refusal = std::exchange(fit, Fit(target, traits, options)).status();
  RETURN_IF_ERROR(fit.status());
  options = WithRoomForTowers(options, asked, artifact.manifest(), target, traits);
  fit = Fit(target, traits, options);
  const int64_t fitting_context = options.context_size;
  while (fit.ok() && !options.pool_bytes && CrowdsTheSystem(traits, fit->memory) && options.ShrinkContext())
    fit = Fit(target, traits, options);
  RETURN_IF_ERROR(fit.status());
  std::string merit;
  if (is_by_choice && options.devices.vet) {
    ASSIGN_OR_RETURN(merit, options.devices.vet(traits, options.pool->size()));
  }
  const std::filesystem::path caches = UserCacheFolder();
  const Bytes code = target.shader_code() == nullptr ? Bytes() : artifact.Read(*target.shader_code());
  ASSIGN_OR_RETURN(
      auto gpu,
      FindGpuApi(traits.api)->open(traits.number, code, caches.empty() ? caches : caches / "gemcut/pipelines"));
  ASSIGN_OR_RETURN(auto runner, GpuRunner::Load(std::move(gpu), traits, artifact, target, *std::move(fit)));
  if (!merit.empty()) options.devices.Notify(Cat("running on ", traits.label(), ": it ", merit));
  if (options.context_size != asked.context_size) {
    options.devices.Notify(
        Cat("the context is ", options.context_size, " tokens, since the model's ", asked.context_size,
            options.context_size != fitting_context    ? " would leave other programs too little of the memory of "
            : absl::IsFailedPrecondition(last_refusal) ? " are too many for the driver of "
                                                       : " do not fit ",
            traits.label()));
  }
  return LoadedTarget{&target, std::move(options), std::move(runner)};
}

absl::StatusOr<LoadedTarget> LoadOnCpu(const schema::Target& target, const StepOptions& asked) {
  ASSIGN_OR_RETURN(StepOptions options, WithHostCacheSized(asked, target));
  if (options.context_size != asked.context_size) {
    options.devices.Notify(
        Cat("the context is ", options.context_size, " tokens, since the model's ", asked.context_size, " do not fit ",
            options.pool_bytes ? Cat("a ", OptionName(Option::kKvMemory), " of ", FormatBytes(*options.pool_bytes))
                               : "this process's limit on address space"));
  }
  return LoadedTarget{&target, std::move(options)};
}

absl::StatusOr<LoadedTarget> LoadOn(const DeviceName& device, const DeviceList& list, const Artifact& artifact,
                                    const StepOptions& options) {
  ASSIGN_OR_RETURN(const schema::Target* target, ChooseCpuTarget(artifact, device.api));
  if (device.is_cpu()) return LoadOnCpu(*target, options);
  ASSIGN_OR_RETURN(const std::vector<GpuTraits> gpus, GpusFor(device, list, options.devices.gpu_memory));
  absl::Status failure;
  for (const GpuTraits& gpu : gpus) {
    absl::StatusOr<LoadedTarget> loaded =
        LoadOn(gpu, artifact, *target, options, !device.number && std::ranges::any_of(list, &DeviceName::is_cpu));
    if (loaded.ok() || absl::IsCancelled(loaded.status())) return loaded;
    failure.Update(loaded.status());
  }
  return failure;
}

// Lists the devices that were asked for and that the artifact has a target for.
absl::StatusOr<DeviceList> DevicesToTry(const Artifact& artifact, DeviceList asked) {
  DeviceList own;
  const auto is_own = [&](const DeviceName& name) { return std::ranges::count(own, name.api, &DeviceName::api) != 0; };
  for (const schema::Target* target : *artifact.manifest().targets()) {
    if (const DeviceName name = {target->device()->str()}; !is_own(name)) own.push_back(name);
  }
  if (own.empty()) return Invalid(artifact.path(), " has no target; recompile the checkpoint");
  const std::string first = asked.empty() ? "" : asked.front().api;
  if (asked.empty()) asked = own;
  std::erase_if(asked, [&](const DeviceName& name) {
    return !is_own(name) || (!name.is_cpu() && FindGpuApi(name.api) == nullptr);
  });
  if (!asked.empty()) return asked;
  return absl::FailedPreconditionError(
      Cat(artifact.path(), " was compiled for the device ", own.front().api,
          first.empty() ? ", which this gemcut lacks; update gemcut, or recompile the checkpoint"
                        : Cat(", and not for ", first, "; leave out ", OptionName(Option::kDevice),
                              ", or recompile the checkpoint with it")));
}

}  // namespace

absl::StatusOr<const schema::Target*> FirstTarget(const Artifact& artifact, const DeviceList& asked) {
  ASSIGN_OR_RETURN(const DeviceList list, DevicesToTry(artifact, asked));
  return ChooseCpuTarget(artifact, list.front().api);
}

absl::StatusOr<LoadedTarget> ChooseTarget(const Artifact& artifact, const StepOptions& options) {
  ASSIGN_OR_RETURN(const DeviceList list, DevicesToTry(artifact, options.devices.list));
  absl::Status failure;
  for (const DeviceName& device : list) {
    absl::StatusOr<LoadedTarget> loaded = LoadOn(device, list, artifact, options);
    if (loaded.ok() && !failure.ok()) {
      options.devices.Notify(
          Cat("running on ", loaded->gpu ? loaded->gpu->traits().label() : "the CPU", ": ", CauseOf(failure)));
    }
    if (loaded.ok() || absl::IsCancelled(loaded.status())) return loaded;
    // An artifact for any machine has another system's API too, whose absence is no news.
    if (!failure.ok() && !device.is_cpu() && device.api != NativeGpuApi().name) continue;
    failure = failure.ok() ? loaded.status()
                           : absl::Status(failure.code(), Cat(CauseOf(failure), ", and ", loaded.status().message()));
  }
  return failure;
}

}  // namespace gemcut
