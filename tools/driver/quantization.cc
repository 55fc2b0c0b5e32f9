#include "tools/driver/quantization.h"

#include "absl/strings/str_format.h"
#include "frontend/checkpoint/family.h"
#include "ir/dialect/attributes.h"
#include "ir/encodings/mixes.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/resources.h"
#include "runtime/platform/saved_text.h"
#include "runtime/platform/sizes.h"
#include "tools/driver/checkpoint_module.h"
#include "tools/quantize/maths/feedback.h"
#include "tools/quantize/qat.h"
#include "tools/quantize/quantizer.h"
#include "tools/quantize/text.h"

namespace gemcut {
namespace {

constexpr std::string_view kOwnText = "own text";

bool Quantizes(const CompileRequest& request) { return !request.quantize.empty() || request.size != 0; }

// Without its folder, which for piped input is a temporary one.
std::string TextName(const CompileRequest& request) {
  return std::filesystem::path(request.calibration_file).filename().string();
}

// An assistant's do not count: one that is already quantized stays as it is.
const StoredTensor* FirstQuantized(const Checkpoint& checkpoint) {
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (!name.starts_with(kAssistantModule) && tensor.encoding->quantized()) return &tensor;
  }
  return nullptr;
}

ModuleOptions OptionsFor(quantize::Build build, const ModuleOptions& requested) {
  static const std::vector<passes::GraphPass> tapped = [] {
    std::vector<passes::GraphPass> pipeline(passes::Pipeline().begin(), passes::Pipeline().end());
    std::erase_if(pipeline, [](const passes::GraphPass& pass) {
      return llvm::is_contained({"linears", "epilogues", "prologues"}, pass.fusion);
    });
    return pipeline;
  }();
  if (build == quantize::Build::kAsRequested) {
    return {.targets = requested.targets, .devices = requested.devices, .gpu_share = requested.gpu_share};
  }
  return {.targets = *cpu::FindTargets("native"),
          .pipeline = build == quantize::Build::kTapped ? tapped : passes::Pipeline()};
}

// A dump may choose other encodings, but its calibrated weights must be ones that calibration makes.
absl::Status CheckCalibratedWeights(mlir::ModuleOp dump, mlir::ModuleOp exact) {
  quantize::Choices choices = quantize::ChoicesIn(dump);
  std::erase_if(choices, [](const auto& choice) { return !llvm::is_contained(quantize::Ladder(), choice.second); });
  const mlir::OwningOpRef<mlir::ModuleOp> rewritten = exact.clone();
  quantize::UseRoundedWeights(*rewritten, choices);
  const mlir::SymbolTable symbols(*rewritten);
  for (ir::WeightOp weight : quantize::CalibratedWeights(dump)) {
    auto own = symbols.lookup<ir::WeightOp>(weight.getSymName());
    if (own && quantize::IsCalibrated(own) && own.getType() == weight.getType()) continue;
    return Invalid("calibration cannot make the dump's weight ", weight.getSymName().str(),
                   "; leave its name and shape as they were, and give a matrix one of r2, r3, r4, r5, r6 and r8");
  }
  return absl::OkStatus();
}

// Names the calibration text in a module.
mlir::StringAttr TextIdentity(const QuantizationJob& job, mlir::MLIRContext* context) {
  return mlir::StringAttr::get(context, job.request.calibration_file.empty()
                                            ? Cat(kOwnText)
                                            : Cat("text ", absl::Hex(Checksum(AsBytes(job.text)))));
}

absl::StatusOr<quantize::Result> QuantizeNew(const QuantizationJob& job, mlir::ModuleOp module,
                                             const quantize::Request& wanted) {
  if (job.checkpoint.config.IsReranker()) {
    return Invalid("a reranker cannot be calibrated, as it reads pairs of texts; give --quantize q8_0, q6_k or q4_k_m");
  }
  if (job.checkpoint.config.embedding && job.request.calibration_file.empty() && !job.request.random_weights) {
    job.listener.note(
        "an encoder cannot write its own calibration text, so it gets only a little; --calibrate FILE does better");
  }
  ASSIGN_OR_RETURN(quantize::Result result, quantize::Quantize(module, wanted));
  module->setAttr(ir::kCalibrationAttr, TextIdentity(job, module.getContext()));
  return result;
}

// A dump holds no weights, so they are made again from the checkpoint, with the dump's encodings.
absl::StatusOr<quantize::Result> QuantizeAsInDump(const QuantizationJob& job, mlir::ModuleOp dump,
                                                  quantize::Request wanted) {
  if (dump->getAttr(ir::kCalibrationAttr) != TextIdentity(job, dump.getContext())) {
    return Invalid(job.request.first_dump,
                   " was calibrated on other text; give the same --calibrate, or none if it had none");
  }
  ASSIGN_OR_RETURN(const auto exact, EmitModule(*dump.getContext(), job.checkpoint, ProfileOf(dump), ""));
  RETURN_IF_ERROR(CheckCalibratedWeights(dump, *exact));
  wanted.choices = quantize::ChoicesIn(dump);
  return quantize::Quantize(*exact, wanted);
}

}  // namespace

bool Calibrates(const CompileRequest& request) { return request.size != 0 || ParseBits(request.quantize); }

absl::StatusOr<std::string> ReadCalibrationText(const CompileRequest& request) {
  if (request.calibration_file.empty()) return "";
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(request.calibration_file, error);
  if (!error && size > quantize::kMostCalibrationBytes) {
    return Invalid(TextName(request), " has ", FormatBytes(size),
                   ", and --calibrate takes at most 16 MiB; give a part of it, such as `head -n 10000` prints");
  }
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(request.calibration_file, quantize::kMostCalibrationBytes));
  return DecodeText(bytes, request.calibration_file);
}

absl::Status CheckQuantization(const CompileRequest& request, const Checkpoint& checkpoint) {
  const auto* tensor = FirstQuantized(checkpoint);
  if (!Quantizes(request) || tensor == nullptr) return absl::OkStatus();
  return Invalid(checkpoint.path, " is already quantized (", tensor->source_name, " is ", tensor->encoding->name,
                 "); leave out ", request.size == 0 ? "--quantize" : "--size", ", or start from the float checkpoint");
}

void SuggestQuantizing(const CompileRequest& request, const Checkpoint& checkpoint, const CompileListener& listener) {
  if (Quantizes(request) || FirstQuantized(checkpoint) != nullptr) return;
  int64_t bytes = 0;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (!tensor.shape.empty()) bytes += tensor.RowCount() * tensor.encoding->RowBytes(tensor.shape.back());
  }
  if (const int64_t memory = UsableMemory(); bytes > memory / 2) {
    listener.note(Cat(checkpoint.name, " has ", FormatBytes(bytes), " of float weights, and this machine has ",
                      FormatBytes(memory),
                      " of memory. Try --quantize q4_k_m, which is quick, or --quantize 4.5, which is more accurate."));
  }
}

void RecordMix(mlir::ModuleOp module, const CompileRequest& request, const Checkpoint& checkpoint,
               const CompileListener& listener) {
  const Mix* mix = FindMix(request.quantize);
  if (mix == nullptr) return;
  const bool misses_grid = FindEncoding(mix->body)->write == nullptr;
  if (misses_grid && !request.random_weights &&
      !quantize::QatMatrices(quantize::FindSites(module), WeightsOf(checkpoint)).empty()) {
    listener.note(Cat("using q4_0 in place of ", mix->name,
                      ": it keeps the weights on the grid of their quantization-aware training"));
    mix = FindMix("q4_0");
  }
  quantize::SetMix(module, mix->name);
}

absl::StatusOr<std::string> QuantizationJob::Calibrate(mlir::ModuleOp module, ArtifactContents& contents) const {
  const bool is_resumed = !request.first_dump.empty();
  if (is_resumed ? quantize::CalibratedWeights(module).empty() || !request.last_stage.empty() : !Calibrates(request))
    return "";
  if (contents.tokenizer.empty() && !request.random_weights) {
    return Invalid(
        checkpoint.name,
        " has no tokenizer, so it cannot be calibrated; put its tokenizer's files beside it, or use --quantize q4_k_m");
  }
  RETURN_IF_ERROR(AtomicFile::Create(options.output).status());  // Before minutes of work.
  const auto compile = [&](mlir::ModuleOp trial, const WeightSource& weights, quantize::Build build,
                           const std::filesystem::path& output) {
    ArtifactContents own = contents;
    own.weights = weights;
    own.random_rms.clear();
    if (build != quantize::Build::kAsRequested) own.towers.clear();
    ModuleOptions choices = OptionsFor(build, options);
    choices.output = output;
    choices.progress = [&](uint64_t done, uint64_t total) {
      listener.quantizing("compiling a trial, in MB", static_cast<int64_t>(done / 1'000'000),
                          static_cast<int64_t>(total / 1'000'000));
    };
    return CompileModule(trial, own, choices);
  };
  const std::string text_name = TextName(request);
  const quantize::Request wanted = {.goal = {ParseBits(request.quantize).value_or(0), request.size},
                                    .text_file = text_name,
                                    .text = text,
                                    .weights = contents.weights,
                                    .has_random_weights = request.random_weights,
                                    .compile = compile,
                                    .progress = listener.quantizing,
                                    .note = listener.note};
  ASSIGN_OR_RETURN(quantize::Result result,
                   is_resumed ? QuantizeAsInDump(*this, module, wanted) : QuantizeNew(*this, module, wanted));
  contents.weights = std::move(result.weights);
  if (request.random_weights) {
    for (const auto& [name, encoding] : quantize::ChoicesIn(module)) {
      contents.random_rms[Cat(name, quantize::kRounded)] =
          contents.random_rms.at(name.substr(0, name.find(quantize::kSliceMark)));
    }
  }
  return Cat(absl::StrFormat("%.2f bits per weight", result.bits), result.quality.empty() ? "" : ", with ",
             result.quality);
}

void QuantizationJob::Report(const std::string& outcome) const {
  if (outcome.empty()) return;
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(options.output, error);
  const bool has_weights = !error && request.last_stage.empty() && !request.random_weights;
  listener.note(Cat("quantized to ", has_weights ? Cat(FormatBytes(size), ", at ") : "", outcome));
}

}  // namespace gemcut
