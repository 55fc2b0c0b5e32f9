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

// Vulkan and Metal share a layout, and the CPU has another.
int64_t LayoutCount(const ModuleOptions& options) {
  const int64_t cpus = llvm::count(options.devices, "cpu");
  return cpus > 0 && cpus < std::ssize(options.devices) ? 2 : 1;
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

}  // namespace

bool Calibrates(const CompileRequest& request) { return request.size != 0 || ParseBits(request.quantize); }

absl::StatusOr<std::string> ReadCalibrationText(const CompileRequest& request) {
  if (request.calibration_file.empty()) return "";
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(request.calibration_file, quantize::kMostCalibrationBytes));
  return DecodeText(bytes, request.calibration_file);
}

absl::Status CheckQuantization(const CompileRequest& request, const Checkpoint& checkpoint,
                               const CompileListener& listener) {
  const bool quantizes = !request.quantize.empty() || request.size != 0;
  int64_t bytes = 0;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (name.starts_with(kAssistantModule)) continue;  // One that is already quantized stays as it is.
    if (!tensor.encoding->quantized()) {
      bytes += tensor.shape.empty() ? 0 : tensor.RowCount() * tensor.encoding->RowBytes(tensor.shape.back());
    } else if (quantizes) {
      return Invalid(checkpoint.path, " is already quantized (", tensor.source_name, " is ", tensor.encoding->name,
                     "); leave out ", request.size == 0 ? "--quantize" : "--size",
                     ", or start from the float checkpoint");
    } else {
      return absl::OkStatus();
    }
  }
  if (const int64_t memory = UsableMemory(); !quantizes && bytes > memory / 2) {
    listener.note(Cat(checkpoint.name, " has ", FormatBytes(bytes), " of float weights, and this machine has ",
                      FormatBytes(memory),
                      " of memory. Try --quantize q4_k_m, which is quick, or --quantize 4.5, which is more accurate."));
  }
  return absl::OkStatus();
}

void RecordMix(mlir::ModuleOp module, const CompileRequest& request, const Checkpoint& checkpoint,
               const CompileListener& listener) {
  const Mix* mix = FindMix(request.quantize);
  if (mix == nullptr) return;
  const bool misses_grid = FindEncoding(mix->body)->write == nullptr;
  if (misses_grid && !request.random_weights && quantize::HasQatWeights(module, WeightsOf(checkpoint))) {
    listener.note(Cat("using q4_0 in place of ", mix->name,
                      ": it keeps the weights on the grid of their quantization-aware training"));
    mix = FindMix("q4_0");
  }
  module->setAttr(ir::kQuantizeAttr, mlir::StringAttr::get(module.getContext(), mix->name));
}

absl::StatusOr<std::string> QuantizationJob::Calibrate(mlir::ModuleOp module, ArtifactContents& contents) const {
  const bool is_resumed = !request.first_dump.empty();
  if (is_resumed ? quantize::CalibratedWeights(module).empty() || !request.last_stage.empty() : !Calibrates(request))
    return "";
  if (contents.tokenizer.empty() && !request.random_weights) {
    return Invalid(
        checkpoint.name,
        " has no tokenizer, so it cannot be calibrated; add one from docs/tokenizers.md, or use --quantize q4_k_m");
  }
  RETURN_IF_ERROR(AtomicFile::Create(options.output).status());  // Before minutes of work.
  const auto compile = [&](mlir::ModuleOp trial, const WeightSource& weights, quantize::Build build,
                           const std::filesystem::path& output) {
    ArtifactContents own = contents;
    own.weights = weights;
    own.random_rms.clear();
    ModuleOptions choices = OptionsFor(build, options);
    choices.output = output;
    return CompileModule(trial, own, choices);
  };
  quantize::Request wanted = {.goal = {ParseBits(request.quantize).value_or(0), request.size, LayoutCount(options)},
                              .text_file = request.calibration_file,
                              .text = text,
                              .weights = contents.weights,
                              .has_random_weights = request.random_weights,
                              .compile = compile,
                              .progress = listener.quantizing,
                              .note = listener.note};
  const auto identity = mlir::StringAttr::get(
      module.getContext(),
      request.calibration_file.empty() ? Cat(kOwnText) : Cat("text ", absl::Hex(Checksum(AsBytes(text)))));
  mlir::OwningOpRef<mlir::ModuleOp> exact;
  if (is_resumed) {
    if (module->getAttr(ir::kCalibrationAttr) != identity) {
      return Invalid(request.first_dump,
                     " was calibrated on other text; give the same --calibrate, or none if it had none");
    }
    ASSIGN_OR_RETURN(exact, EmitModule(*module.getContext(), checkpoint, ProfileOf(module), ""));
    RETURN_IF_ERROR(CheckCalibratedWeights(module, *exact));
    wanted.choices = quantize::ChoicesIn(module);
  } else if (checkpoint.config.embedding && request.calibration_file.empty() && !request.random_weights) {
    listener.note(
        "an encoder cannot write its own calibration text, so it gets only a little; --calibrate FILE does better");
  }
  ASSIGN_OR_RETURN(quantize::Result result, quantize::Quantize(is_resumed ? *exact : module, wanted));
  module->setAttr(ir::kCalibrationAttr, identity);
  contents.weights = std::move(result.weights);
  if (request.random_weights) {
    for (const auto& [name, encoding] : quantize::ChoicesIn(module)) {
      contents.random_rms[Cat(name, quantize::kRounded)] =
          contents.random_rms.at(name.substr(0, name.find(quantize::kSliceMark)));
    }
  }
  return Cat(absl::StrFormat("%.2f bits a weight", result.bits), result.quality.empty() ? "" : ", with ",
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
