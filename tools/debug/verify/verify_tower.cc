#include "tools/debug/verify/verify_tower.h"

#include "runtime/platform/system.h"
#include "runtime/towers/compiled_towers.h"
#include "runtime/towers/rows.h"
#include "tools/debug/verify/kernel_check.h"
#include "tools/debug/verify/stages.h"
#include "tools/driver/checkpoint_module.h"

namespace gemcut::verify {
namespace {

// Each entry point takes the reference's output of the one before it.
absl::StatusOr<Fault> CheckEntryPoints(const TowerRows& piece, GraphCheck& graph, KernelCheck& kernels,
                                       Executor& executor, nlohmann::json& report) {
  std::vector<float> before;
  double drift = 0;
  for (const schema::EntryPoint* entry : *executor.target().entry_points()) {
    ASSIGN_OR_RETURN(Batch batch, TowerBatch(piece, *entry, before));
    const Step step = {entry->name()->str(), std::move(batch)};
    ASSIGN_OR_RETURN(Fault fault, graph.Run(step));
    if (!fault.is_null()) return fault;
    ASSIGN_OR_RETURN(fault, kernels.Run(step));
    if (!fault.is_null()) return fault;
    executor.cache().Trim(0, 0, 0);
    before = graph.logits();
    ASSIGN_OR_RETURN(const float* output, executor.Run(*entry, step.batch));
    drift = std::max(drift, RowErrors(AsRow(std::vector(output, output + before.size())), AsRow(before)).front());
    executor.cache().Trim(0, 0, 0);
    report["drift"] = Number(drift);
  }
  if (std::isfinite(drift)) return Fault();
  return Fault{{"kind", "artifact"},
               {"cause", "each dispatch is right alone, but together they give soft tokens that are not finite"}};
}

}  // namespace

absl::StatusOr<nlohmann::json> VerifyTower(const Request& request, const Options& options, const Artifact& artifact,
                                           const Checkpoint& model) {
  ASSIGN_OR_RETURN(const Checkpoint* tower, TowerOf(model, request.tower));
  const schema::TowerT& processing = tower->config.tower.value().processing;
  const schema::Tower* stored = FindTower(artifact.manifest(), processing.modality);
  if (stored == nullptr) return Invalid(artifact.path(), " has no ", request.tower, " tower; leave out --tower");
  ASSIGN_OR_RETURN(const auto inner, artifact.OpenTower(*stored));
  RETURN_IF_ERROR(CheckSource(*inner, *tower));
  ASSIGN_OR_RETURN(auto pool, StartThreads(ThreadsOrDefault(request.threads)));
  ASSIGN_OR_RETURN(DeviceList devices, ParseDevices(request.device));
  ASSIGN_OR_RETURN(const auto executor, Executor::Create(inner, TowerOptions(processing, pool, {std::move(devices)})));

  const std::unique_ptr<mlir::MLIRContext> context = MakeContext();
  ASSIGN_OR_RETURN(const std::vector<Stage> stages,
                   MakeStages(*context, *tower, artifact.manifest(), executor->target(), options.pipeline));
  if (!HasDispatchesOf(executor->target(), *stages.back().module)) {
    return Invalid(artifact.path(), " has a tower with other dispatches than this gemcut makes; compile it again");
  }
  ASSIGN_OR_RETURN(SavedTensors tensors, SavedTensors::Open(request, 0));
  const reference::Evaluator evaluate(WeightsOf(*tower), pool);
  GraphCheck graph(stages, evaluate, tensors);
  KernelCheck kernels(*stages.back().module, evaluate, *executor);
  const TowerRows piece = NoiseRows(processing, NoiseSize::kSmall);
  nlohmann::json report = {{"device", DeviceLabel(executor->placement())},
                           {"tower", request.tower},
                           {"rows", piece.rows()},
                           {"same_fingerprint", inner->manifest().model()->fingerprint()->str() == tower->fingerprint},
                           {"passes", stages.size() - 1}};
  ASSIGN_OR_RETURN(Fault fault, CheckEntryPoints(piece, graph, kernels, *executor, report));
  if (fault.is_null()) {
    ASSIGN_OR_RETURN(fault, FaultInWeights(*inner));
  }
  report["fault"] = fault;
  report["entries"] = kernels.Errors();
  RETURN_IF_ERROR(tensors.Save({}, report));
  return report;
}

}  // namespace gemcut::verify
