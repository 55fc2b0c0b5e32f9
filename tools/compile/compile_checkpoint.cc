#include "tools/compile/compile_checkpoint.h"

#include <nlohmann/json.hpp>

#include "frontend/builder/graph.h"
#include "frontend/checkpoint/assistant.h"
#include "frontend/checkpoint/json_file.h"
#include "frontend/checkpoint/output_check.h"
#include "frontend/tokenizer/read_tokenizer.h"
#include "ir/attributes.h"
#include "models/models.h"
#include "passes/profile.h"
#include "tools/compile/compile_module.h"
#include "tools/placement/fit.h"

namespace gemcut {
namespace {

absl::StatusOr<passes::Profile> FindProfile(const std::string& name) {
  if (auto profile = passes::BuiltInProfile(name)) return *std::move(profile);
  const auto json = ReadJsonFile(name);
  if (absl::IsNotFound(json.status())) {
    return Invalid("there is no profile named ", name,
                   "; give --profile default, precise, qat-prefill or the path of a JSON file");
  }
  RETURN_IF_ERROR(json.status());
  return passes::ParseProfile(*json, name);
}

// With only the entry points that the model has.
absl::StatusOr<passes::Profile> ChooseProfile(const CompileRequest& request, const Checkpoint& checkpoint,
                                              const CompileListener& listener) {
  std::string name = request.profile.empty() ? "default" : request.profile;
  if (request.profile.empty() && checkpoint.config.packed_qat) {
    name = passes::kQatProfile;
    listener.note(Cat(checkpoint.name, " is a packed QAT checkpoint, so its profile is ", name,
                      ": fusion off in prefill, on in decode. --profile default fuses both."));
  }
  ASSIGN_OR_RETURN(passes::Profile profile, FindProfile(name));
  if (!request.kv.empty()) profile.kv = request.kv;
  const bool is_encoder = checkpoint.config.embedding.has_value();
  std::erase_if(profile.entries, [&](const auto& entry) { return (entry.first == "embed") != is_encoder; });
  if (!checkpoint.assistant) profile.entries.erase("draft");
  return profile;
}

absl::Status CheckCanQuantize(const Checkpoint& checkpoint) {
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (!tensor.encoding->quantized()) continue;
    return Invalid(checkpoint.path, " is already quantized (", tensor.source_name, " is ", tensor.encoding->name,
                   "); leave out --quantize, or start from the float checkpoint");
  }
  return absl::OkStatus();
}

mlir::Type CacheElementType(mlir::Builder& builder, std::string_view kv) {
  if (kv == "int8") return builder.getI8Type();
  if (kv == "fp8") return builder.getType<mlir::Float8E4M3FNType>();
  return kv == "f16" ? builder.getF16Type() : builder.getF32Type();
}

absl::Status EmitModule(mlir::ModuleOp module, const Checkpoint& checkpoint, const passes::Profile& profile) {
  ModelFunction* model = models::ForFamily(checkpoint.config.family);
  GEMCUT_CHECK(model != nullptr);
  mlir::Builder builder(module.getContext());
  module->setAttr(ir::kFingerprintAttr, builder.getStringAttr(checkpoint.fingerprint));
  module->setAttr(ir::kProfileAttr, builder.getStringAttr(profile.name));
  const mlir::Type kv_type = CacheElementType(builder, profile.kv);
  for (const std::string name : {"prefill", "decode", "draft", "embed"}) {
    if (!profile.entries.contains(name)) continue;
    const passes::EntryProfile& entry = profile.entries.at(name);
    RETURN_IF_ERROR(name == "draft" ? EmitDraftEntryPoint(module, name, models::Gemma4Assistant, checkpoint, kv_type)
                                    : EmitEntryPoint(module, name, model, checkpoint, kv_type));
    mlir::Operation* function = module.lookupSymbol(name);
    function->setAttr(ir::kActivationsAttr, builder.getStringAttr(entry.activations));
    function->setAttr(ir::kFusionsAttr, builder.getStrArrayAttr(llvm::to_vector_of<llvm::StringRef>(entry.fusions)));
  }
  return absl::OkStatus();
}

schema::ModelT Describe(const Checkpoint& checkpoint) {
  schema::ModelT model;
  model.name = checkpoint.name;
  model.family = checkpoint.config.family;
  model.fingerprint = checkpoint.fingerprint;
  model.layers = checkpoint.config.layers.size();
  model.hidden_size = checkpoint.config.hidden_size;
  model.vocab_size = checkpoint.config.vocab_size;
  model.context_length = checkpoint.config.context_length;
  return model;
}

schema::GenerationT Describe(const GenerationConfig& config) {
  schema::GenerationT generation;
  generation.temperature = config.temperature;
  generation.top_k = config.top_k;
  generation.top_p = config.top_p;
  generation.min_p = config.min_p;
  generation.repeat_penalty = config.repeat_penalty;
  generation.stop_ids = config.stop_ids;
  generation.suppressed_ids = config.suppressed_ids;
  return generation;
}

std::optional<schema::EmbeddingT> DescribeEmbedding(const ModelConfig& config) {
  if (!config.embedding) return std::nullopt;
  schema::EmbeddingT embedding;
  embedding.size = config.EmbeddingSize();
  embedding.normalized = config.embedding->normalize;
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

absl::StatusOr<Checkpoint> OpenWithAssistant(const CompileRequest& request) {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenCheckpoint(request.checkpoint));
  if (checkpoint.config.draft) return AssistantAlone(checkpoint.name);
  RETURN_IF_ERROR(CheckOutputSparesModel(request.output, checkpoint.path));
  // An assistant that is already quantized stays as it is.
  if (!request.quantize.empty()) RETURN_IF_ERROR(CheckCanQuantize(checkpoint));
  if (request.assistant.empty()) return checkpoint;
  RETURN_IF_ERROR(AttachAssistant(request.assistant, checkpoint));
  RETURN_IF_ERROR(CheckOutputSparesModel(request.output, checkpoint.assistant->path));
  return checkpoint;
}

}  // namespace

absl::Status CompileCheckpoint(const CompileRequest& request, const CompileListener& listener) {
  ModuleOptions options{.devices = request.devices,
                        .output = request.output,
                        .dump_folder = request.dump_folder,
                        .progress = listener.progress};
  ASSIGN_OR_RETURN(options.targets, cpu::FindTargets(CpuFor(request.cpu, request.devices)));
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, OpenWithAssistant(request));
  if (request.gpu_layers || request.gpu_expert_layers) {
    const int64_t layers = LayersThatCanStay(checkpoint, request.gpu_layers.value_or(INT64_MAX));
    options.gpu_share = {layers, std::min(layers, request.gpu_expert_layers.value_or(layers))};
  }
  ASSIGN_OR_RETURN(const passes::Profile profile, ChooseProfile(request, checkpoint, listener));

  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<ir::GemcutDialect, mlir::func::FuncDialect>();
  const mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  if (!request.quantize.empty()) {
    module.get()->setAttr(ir::kQuantizeAttr, mlir::StringAttr::get(&context, request.quantize));
  }
  RETURN_IF_ERROR(EmitModule(*module, checkpoint, profile));

  ArtifactContents contents{
      .weights =
          [&](std::string_view name, int64_t first, int64_t count, std::vector<std::byte>& buffer) {
            return checkpoint.tensors.find(name)->second.Rows(first, count, buffer);
          },
      .model = Describe(checkpoint),
      .generation = Describe(checkpoint.generation),
      .embedding = DescribeEmbedding(checkpoint.config),
      .assistant = DescribeAssistant(checkpoint.assistant.get()),
      .profile = passes::ToJson(profile)};
  ASSIGN_OR_RETURN(contents.tokenizer, ReadTokenizer(checkpoint));
  return CompileModule(*module, contents, options);
}

}  // namespace gemcut
