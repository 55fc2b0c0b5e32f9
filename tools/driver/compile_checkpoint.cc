#include "tools/driver/compile_checkpoint.h"

#include "frontend/checkpoint/family.h"
#include "frontend/tokenizer/read_tokenizer.h"
#include "ir/dialect/attributes.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/input_log.h"
#include "tools/driver/checkpoint_module.h"
#include "tools/driver/compile_towers.h"
#include "tools/driver/graph_model.h"
#include "tools/driver/graph_text.h"
#include "tools/driver/quantization.h"
#include "tools/driver/resume.h"
#include "tools/driver/run_passes.h"
#include "tools/outputs/output_check.h"
#include "tools/placement/fit.h"
#include "tools/placement/profile_choice.h"

namespace gemcut {
namespace {

absl::StatusOr<passes::Profile> ProfileFor(const CompileRequest& request, const Checkpoint& checkpoint,
                                           const CompileListener& listener) {
  ASSIGN_OR_RETURN(passes::Profile profile, ChooseProfile(request.profile, request.kv, checkpoint.config));
  if (request.profile.empty() && checkpoint.config.packed_qat) {
    listener.note(Cat(checkpoint.name, " is a packed QAT checkpoint, so its profile is ", profile.name,
                      ": fusion off in prefill, on in decode. --profile default fuses both."));
  }
  FitToModel(profile, checkpoint);
  return profile;
}

schema::GenerationT Describe(const GenerationConfig& config) {
  schema::GenerationT generation;
  generation.temperature = config.temperature;
  generation.top_k = config.top_k;
  generation.top_p = config.top_p;
  generation.min_p = config.min_p;
  generation.repeat_penalty = config.repeat_penalty;
  generation.repeat_window = config.repeat_window;
  generation.stop_ids = config.stop_ids;
  generation.suppressed_ids = config.suppressed_ids;
  return generation;
}

std::optional<schema::EmbeddingT> DescribeEmbedding(const ModelConfig& config) {
  if (!config.embedding) return std::nullopt;
  schema::EmbeddingT embedding;
  embedding.size = config.EmbeddingSize();
  embedding.normalized = config.embedding->normalize;
  embedding.score = config.embedding->score;
  embedding.default_prompt = config.embedding->default_prompt;
  for (const auto& [name, text] : config.embedding->prompts) {
    schema::PromptT& prompt = *embedding.prompts.emplace_back(std::make_unique<schema::PromptT>());
    prompt.name = name;
    prompt.text = text;
  }
  return embedding;
}

std::optional<schema::AssistantT> DescribeAssistant(const Checkpoint* checkpoint) {
  if (checkpoint == nullptr) return std::nullopt;
  const ModelConfig& config = checkpoint->config;
  schema::AssistantT assistant;
  assistant.name = checkpoint->name;
  assistant.fingerprint = checkpoint->fingerprint;
  assistant.layers = config.layers.size();
  assistant.hidden_size = config.hidden_size;
  assistant.scored_tokens = config.ScoredTokens();
  return assistant;
}

absl::StatusOr<std::optional<schema::DefaultsT>> ReadDefaults(const std::string& path) {
  if (path.empty()) return std::nullopt;
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxManifestBytes / 2));
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (!verifier.VerifyBuffer<schema::Defaults>(nullptr)) {
    return Invalid(path, " holds no defaults of this version; use `gemcut compile` from the same folder");
  }
  schema::DefaultsT defaults;
  flatbuffers::GetRoot<schema::Defaults>(bytes.data())->UnPackTo(&defaults);
  return defaults;
}

std::optional<schema::AdapterSlotsT> DescribeSlots(int64_t rank, const ModelConfig& config) {
  if (rank == 0) return std::nullopt;
  schema::AdapterSlotsT slots;
  slots.rank = rank;
  slots.head_size = config.layers.front().head_dim;
  slots.adjacent_pairs = config.layers.front().rope.adjacent_pairs;
  return slots;
}

std::map<std::string, float> RandomRmsOf(const Checkpoint& checkpoint) {
  std::map<std::string, float> by_name;
  if (!checkpoint.random_weights) return by_name;
  for (const auto& [name, tensor] : checkpoint.tensors) by_name[name] = tensor.random_rms;
  return by_name;
}

absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> Start(mlir::MLIRContext& context, const CompileRequest& request,
                                                        const Checkpoint& checkpoint, const CompileListener& listener,
                                                        ModuleOptions& options) {
  RETURN_IF_ERROR(CheckQuantization(request, checkpoint));
  SuggestQuantizing(request, checkpoint, listener);
  ASSIGN_OR_RETURN(options.targets, cpu::FindTargets(CpuFor(request.cpu, request.devices)));
  options.gpu_share = GpuShareOf(request, checkpoint);
  ASSIGN_OR_RETURN(const passes::Profile profile, ProfileFor(request, checkpoint, listener));
  ASSIGN_OR_RETURN(auto module, EmitModule(context, checkpoint, profile, ""));
  RecordMix(*module, request, checkpoint, listener);
  return module;
}

struct Source {
  Checkpoint checkpoint;
  std::string tokenizer;
  std::string calibration_text;
  std::string inputs;  // The text of an InputLog.
};

// `graph` is null unless the request has a dump.
absl::StatusOr<Source> ReadSource(const CompileRequest& request, const ParsedGraph* graph) {
  InputLog log;
  Source source;
  const ModelFiles files = {request.checkpoint,
                            request.assistant,
                            request.mmproj,
                            request.text_only,
                            request.random_weights ? WeightValues::kRandom : WeightValues::kStored,
                            request.adapter,
                            request.adapter_rank};
  ASSIGN_OR_RETURN(source.checkpoint, graph == nullptr ? OpenModel(files) : OpenModelFor(*graph, files));
  ASSIGN_OR_RETURN(source.calibration_text, ReadCalibrationText(request));
  if ((request.last_stage.empty() || Calibrates(request) || !request.first_dump.empty()) && !request.random_weights) {
    ASSIGN_OR_RETURN(source.tokenizer, ReadTokenizer(source.checkpoint));
  }
  source.inputs = log.Text();
  return source;
}

// `dumped` is the checkpoint or one of its towers.
absl::Status CheckRequest(const CompileRequest& request, const Checkpoint& checkpoint, const Checkpoint& dumped) {
  const OutputKind kind = request.last_stage.empty() ? OutputKind::kArtifact : OutputKind::kOther;
  RETURN_IF_ERROR(CheckOutputSparesInputs(request.output, kind,
                                          {request.checkpoint, request.assistant, request.mmproj, request.adapter},
                                          {request.profile, request.first_dump, request.calibration_file}));
  const bool lacks_dense = checkpoint.config.embedding && checkpoint.config.embedding->lacks_dense;
  if (lacks_dense && !request.without_dense && !request.random_weights && request.last_stage.empty()) {
    return Invalid(checkpoint.path, " lacks ", checkpoint.family->title,
                   "'s Dense modules, so its vectors would not be the model's; ",
                   checkpoint.gguf ? "convert it with --sentence-transformers-dense-modules"
                                   : "download modules.json and the numbered folders too",
                   ", or give --without-dense to run it as it is");
  }
  if (const int64_t count = std::ssize(dumped.config.layers);
      request.dump_layers.lower_bound(count) != request.dump_layers.end()) {
    return Invalid(dumped.name, " has no layer ", *request.dump_layers.rbegin(), "; give --layers from 0 to ",
                   count - 1);
  }
  const bool stops_at_graph = !request.last_stage.empty() && request.last_stage != kKernelsStage;
  if (!stops_at_graph || request.devices.size() == 1) return absl::OkStatus();
  return Invalid("each device has a graph of its own, and --compile-to gives one; name one --device");
}

}  // namespace

std::optional<GpuOffload> GpuShareOf(const CompileRequest& request, const Checkpoint& checkpoint) {
  if (!request.gpu_layers && !request.gpu_expert_layers) return std::nullopt;
  const int64_t layers = LayersThatCanStay(checkpoint, request.gpu_layers.value_or(INT64_MAX));
  return GpuOffload{layers, std::min(layers, request.gpu_expert_layers.value_or(layers))};
}

absl::Status CompileCheckpoint(const CompileRequest& request, const CompileListener& listener) {
  ModuleOptions options{.devices = request.devices,
                        .output = request.output,
                        .dump_folder = request.dump_folder,
                        .progress = listener.progress,
                        .dump_layers = request.dump_layers,
                        .last_stage = request.last_stage,
                        .pipeline = request.pipeline,
                        .first_dump = request.first_dump};
  const std::unique_ptr<mlir::MLIRContext> context = MakeContext();
  ParsedGraph graph;
  if (!request.first_dump.empty()) {
    ASSIGN_OR_RETURN(graph, ReadGraph(request.first_dump, *context));
  }
  ASSIGN_OR_RETURN(const Source source, ReadSource(request, graph.module ? &graph : nullptr));
  const Checkpoint& checkpoint = source.checkpoint;
  ASSIGN_OR_RETURN(const Checkpoint* dumped, request.tower.empty() ? &checkpoint : TowerOf(checkpoint, request.tower));
  RETURN_IF_ERROR(CheckRequest(request, checkpoint, *dumped));
  mlir::OwningOpRef<mlir::ModuleOp> module = std::move(graph.module);
  if (module) {
    RETURN_IF_ERROR(Resume(*module, request, checkpoint, listener, options));
    if (!graph.edited_alone.empty())
      listener.note(
          Cat("only @", graph.edited_alone, " was edited, so a prompt and a reply will not run the same model."));
  } else {
    ASSIGN_OR_RETURN(module, Start(*context, request, checkpoint, listener, options));
  }
  ArtifactContents contents{.weights = WeightsOf(checkpoint),
                            .model = DescribeModel(checkpoint),
                            .generation = Describe(checkpoint.generation),
                            .embedding = DescribeEmbedding(checkpoint.config),
                            .assistant = DescribeAssistant(checkpoint.assistant.get()),
                            .profile = passes::ToJson(ProfileOf(*module)),
                            .tokenizer = source.tokenizer,
                            .inputs = source.inputs,
                            .random_rms = RandomRmsOf(checkpoint),
                            .why_no_towers = checkpoint.why_no_towers,
                            .adapter_slots = DescribeSlots(request.adapter_rank, checkpoint.config)};
  if ((*module)->hasAttr(ir::kEditedAttr)) contents.edited_graph = GraphText(*module);
  ASSIGN_OR_RETURN(contents.defaults, ReadDefaults(request.defaults_file));
  if (!checkpoint.adapter_template.empty()) {
    schema::DefaultsT& defaults = contents.defaults ? *contents.defaults : contents.defaults.emplace();
    if (defaults.chat_template.empty()) defaults.chat_template = checkpoint.adapter_template;
  }
  if (!request.inputs_file.empty()) RETURN_IF_ERROR(WriteFile(request.inputs_file, AsBytes(source.inputs)));
  const auto options_for = [&](const Checkpoint& part) {
    ModuleOptions own = options;
    if (&part != dumped) own.dump_folder.clear();
    return own;
  };
  const bool quantizes =
      Calibrates(request) || (*module)->hasAttr(ir::kQuantizeAttr) || (*module)->hasAttr(ir::kCalibrationAttr);
  if (dumped != &checkpoint && !request.last_stage.empty()) return CompileTower(*dumped, *module, quantizes, options);
  TowerArtifacts towers;
  if (request.last_stage.empty() && !checkpoint.towers.empty()) {
    RETURN_IF_ERROR(AtomicFile::Create(options.output).status());  // Before the work.
    for (const Checkpoint& tower : checkpoint.towers) {
      RETURN_IF_ERROR(towers.Add(tower, *module, quantizes, options_for(tower), contents));
    }
  }
  const QuantizationJob job = {request, checkpoint, source.calibration_text, options, listener};
  ASSIGN_OR_RETURN(const std::string outcome, job.Calibrate(*module, contents));
  RETURN_IF_ERROR(CompileModule(*module, contents, options_for(checkpoint)));
  job.Report(outcome);
  return absl::OkStatus();
}

}  // namespace gemcut
