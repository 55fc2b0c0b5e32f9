#include "tools/debug/verify/stages.h"

#include "ir/dialect/attributes.h"
#include "ir/encodings/mixes.h"
#include "runtime/artifact/adapter.h"
#include "tools/debug/verify/calibrated_weights.h"
#include "tools/driver/checkpoint_module.h"
#include "tools/driver/compile_module.h"
#include "tools/driver/graph_model.h"
#include "tools/driver/run_passes.h"

namespace gemcut::verify {
namespace {

// Infers the mix that the target was compiled with: the one of the fewest bits whose main encoding it has.
std::string QuantizationOf(const schema::Target& target, const Checkpoint& checkpoint) {
  std::set<std::string_view> encodings;
  for (const schema::Weight* weight : *target.weights()) {
    const auto stored = checkpoint.tensors.find(weight->name()->str());
    if (stored == checkpoint.tensors.end() || stored->second.encoding->quantized()) continue;
    encodings.insert(weight->encoding()->string_view());
  }
  for (const Mix& mix : AllMixes()) {
    const std::string_view stand_in = WithShortBlocks(mix.body).name;
    if (encodings.contains(mix.body) || (stand_in != "q8_0" && encodings.contains(stand_in)))
      return std::string(mix.name);
  }
  return "";
}

}  // namespace

absl::Status CheckSource(const Artifact& artifact, const Checkpoint& checkpoint) {
  const schema::Model& model = *artifact.manifest().model();
  const ModelConfig& config = checkpoint.config;
  if (model.family()->str() != config.family || model.layers() != config.layers.size() ||
      model.hidden_size() != config.hidden_size || model.vocab_size() != config.vocab_size ||
      (artifact.manifest().embedding() == nullptr ? 0 : artifact.manifest().embedding()->size()) !=
          (config.embedding ? config.EmbeddingSize() : 0)) {
    return Invalid(artifact.path(), " was not compiled from ", checkpoint.path,
                   ", whose family or sizes differ; give --source the checkpoint of ", model.name()->str());
  }
  if (!IsEmpty(artifact.manifest().towers()) && checkpoint.towers.empty()) {
    return Invalid(
        artifact.path(), " has a tower, and ", checkpoint.path, " has none; ",
        checkpoint.gguf ? "name its file with --mmproj" : "give --source the checkpoint that it was compiled from");
  }
  if (const bool has_adapter = StoresAdapter(model.fingerprint()->string_view());
      has_adapter != StoresAdapter(checkpoint.fingerprint)) {
    return Invalid(artifact.path(), has_adapter ? " stores an adapter; name it with --lora"
                                                : " stores no adapter; leave out --lora, or name the checkpoint");
  }
  const schema::Assistant* assistant = artifact.manifest().assistant();
  if ((assistant != nullptr) == (checkpoint.assistant != nullptr)) return absl::OkStatus();
  if (assistant == nullptr) return Invalid(artifact.path(), " has no assistant; leave out --draft");
  return Invalid(artifact.path(), " has the assistant ", assistant->name()->str(),
                 "; name its checkpoint with --draft");
}

absl::StatusOr<Source> OpenSource(mlir::MLIRContext& context, const Artifact& artifact, const Request& request) {
  const schema::Manifest& manifest = artifact.manifest();
  const schema::AdapterSlots* slots = manifest.adapter_slots();
  const ModelFiles files = {request.checkpoint,
                            request.assistant,
                            request.mmproj,
                            IsEmpty(manifest.towers()) && request.tower.empty(),
                            WeightValues::kStored,
                            request.adapter,
                            slots == nullptr ? 0 : slots->rank()};
  Source source;
  if (manifest.edited_graph() == nullptr || request.unedited) {
    ASSIGN_OR_RETURN(source.checkpoint, OpenModel(files));
  } else {
    const std::string_view text = AsText(artifact.Read(*manifest.edited_graph()));
    ASSIGN_OR_RETURN(ParsedGraph graph, ParseGraph(text, Cat("the graph in ", artifact.path()), context));
    graph.module.get()->removeAttr(ir::kFingerprintAttr);
    ASSIGN_OR_RETURN(source.checkpoint, OpenModelFor(graph, files));
    source.edited = std::move(graph.module);
  }
  RETURN_IF_ERROR(CheckSource(artifact, source.checkpoint));
  return source;
}

absl::StatusOr<std::vector<Stage>> MakeStages(mlir::MLIRContext& context, const Checkpoint& checkpoint,
                                              const schema::Manifest& manifest, const schema::Target& target,
                                              std::span<const passes::GraphPass> pipeline) {
  const auto recorded = nlohmann::json::parse(manifest.profile()->str(), nullptr, /*allow_exceptions=*/false);
  if (!recorded.is_object()) return absl::DataLossError("the artifact's profile is damaged; recompile it");
  ASSIGN_OR_RETURN(passes::Profile profile, passes::ParseProfile(recorded, "the artifact's profile"));
  FitToModel(profile, checkpoint);
  ASSIGN_OR_RETURN(const auto module, EmitModule(context, checkpoint, profile, QuantizationOf(target, checkpoint)));
  quantize::UseRoundedWeights(*module, ChoicesOf(target));
  return StagesOf(*module, target, pipeline);
}

absl::StatusOr<std::vector<Stage>> StagesOf(mlir::ModuleOp module, const schema::Target& target,
                                            std::span<const passes::GraphPass> pipeline) {
  module->removeAttr(ir::kGpuAttr);
  ModuleOptions options;
  if (target.gpu_layers()) options.gpu_share = {*target.gpu_layers(), target.gpu_expert_layers().value_or(0)};
  RecordTarget(module, target.device()->str(), options);

  std::vector<Stage> stages;
  const auto keep = [&](std::string_view stage, std::string_view /*summary*/) {
    stages.push_back({std::string(stage), module.clone()});
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(RunPasses(module, {.pipeline = pipeline, .after_stage = keep}));
  return stages;
}

}  // namespace gemcut::verify
