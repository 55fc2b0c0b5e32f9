#include "tools/quantize/quantizer.h"

#include "absl/strings/str_format.h"
#include "runtime/platform/system.h"
#include "tools/quantize/maths/distortion.h"
#include "tools/quantize/maths/linear_algebra.h"
#include "tools/quantize/qat.h"
#include "tools/quantize/sensitivity.h"
#include "tools/quantize/text.h"

namespace gemcut::quantize {
namespace {

// The tokens to calibrate on, for each input of the widest matrix, and in all.
constexpr int64_t kTokensPerInput = 16, kLeastTokens = 2048, kMostTokens = 32768;

// QAT weights keep their grid if that leaves the other matrices this many bits.
constexpr double kLeastBitsBesideQat = 4.25;

class Quantizer {
 public:
  Quantizer(mlir::ModuleOp module, const Request& request)
      : module_(module), request_(request), exact_(module.clone()), sites_(FindSites(*exact_)) {}

  absl::StatusOr<Result> Run() {
    if (sites_.empty())
      return Invalid("no matrix of the model has rows of a multiple of 32 weights; leave out --quantize");
    ASSIGN_OR_RETURN(folder_, TemporaryFolder::Create());
    if (!request_.choices) RETURN_IF_ERROR(PlanBudget());
    if (request_.has_random_weights) return WithRandomWeights();
    if (!HostRunsLinearAlgebra()) {
      return Invalid(
          "calibration needs AVX2 and FMA, which this processor lacks; compile elsewhere, or use --quantize q4_k_m");
    }

    const mlir::OwningOpRef<mlir::ModuleOp> planned = exact_->clone();
    ASSIGN_OR_RETURN(const auto artifact, Compile(*planned, request_.weights, Build::kTapped));
    ASSIGN_OR_RETURN(const Text text, TextFor(artifact));
    ASSIGN_OR_RETURN(const auto executor, Load(artifact));
    TappedModel model(*executor, *planned);
    const Calibration calibration = {model, sites_, request_.weights, *pool_, request_.progress};
    ASSIGN_OR_RETURN(const Choices choices,
                     request_.choices ? *request_.choices : Choose(calibration, text.calibration));

    Rewrite(module_, choices);
    ASSIGN_OR_RETURN(const auto rounded, RoundedWeights::Create(module_));
    RETURN_IF_ERROR(calibration.Round(text.calibration, choices, *rounded));
    Result result = {.bits = MeanBits(choices)};
    ASSIGN_OR_RETURN(result.weights, RoundedWeights::Finish(rounded, request_.weights));
    if (request_.choices) return result;
    ASSIGN_OR_RETURN(result.quality, Quality(model, result.weights, text.held_out));
    return result;
  }

 private:
  // The pass quantize-weights takes the matrices that stay float here: QAT's, or an assistant's.
  void Rewrite(mlir::ModuleOp module, const Choices& choices) const {
    UseRoundedWeights(module, choices);
    SetMix(module, qat_weights_ > 0 ? "q4_0" : "q8_0");
  }

  // Each trial replaces the one before, which saves room on the disk.
  absl::StatusOr<std::shared_ptr<const Artifact>> Compile(mlir::ModuleOp module, const WeightSource& weights,
                                                          Build build) const {
    const char* name = build == Build::kTapped ? "float.gemcut" : "trial.gemcut";
    RETURN_IF_ERROR(request_.compile(module, weights, build, *folder_ / name));
    return Artifact::Open(*folder_ / name);
  }

  absl::StatusOr<std::unique_ptr<Executor>> Load(const std::shared_ptr<const Artifact>& artifact) const {
    return Executor::Create(artifact, {pool_, /*sequences=*/1, SequenceLength(*artifact->manifest().model())});
  }

  // In Q8_0 the model writes much the same text, in a fraction of the time.
  absl::StatusOr<Text> TextFor(std::shared_ptr<const Artifact> artifact) const {
    if (request_.text_file.empty() && artifact->manifest().embedding() == nullptr) {
      const mlir::OwningOpRef<mlir::ModuleOp> writer = exact_.get().clone();
      SetMix(*writer, "q8_0");
      ASSIGN_OR_RETURN(artifact, Compile(*writer, request_.weights, Build::kNative));
    }
    const int64_t widest = std::ranges::max(sites_, {}, &Site::width).width();
    const int64_t tokens = std::clamp(kTokensPerInput * widest, kLeastTokens, kMostTokens);
    return MakeText({artifact, tokens, request_.text_file, request_.text}, pool_, request_.progress);
  }

  absl::StatusOr<int64_t> SizeWith(const Choices& choices) const {
    const mlir::OwningOpRef<mlir::ModuleOp> trial = exact_.get().clone();
    Rewrite(*trial, choices);
    ASSIGN_OR_RETURN(const auto blank, RoundedWeights::Create(*trial));
    ASSIGN_OR_RETURN(const WeightSource zeros, RoundedWeights::Finish(blank, request_.weights));
    ASSIGN_OR_RETURN(const auto artifact, Compile(*trial, zeros, Build::kAsRequested));
    return static_cast<int64_t>(artifact->size());
  }

  absl::StatusOr<Budget> BudgetFor(const std::set<std::string>& kept_on_grid) {
    matrices_.clear();
    qat_weights_ = 0;
    for (const Site& site : sites_) {
      for (const Matrix& matrix : site.matrices) {
        if (kept_on_grid.contains(matrix.name))
          qat_weights_ += matrix.weights();
        else
          matrices_.push_back(matrix);
      }
    }
    return Budget::Create(request_.goal, matrices_, qat_weights_,
                          [this](const Choices& choices) { return SizeWith(choices); });
  }

  absl::Status PlanBudget() {
    const auto on_grid = request_.has_random_weights ? std::set<std::string>() : QatMatrices(sites_, request_.weights);
    if (!on_grid.empty()) {
      absl::StatusOr<Budget> budget = BudgetFor(on_grid);
      if (!budget.ok() && !absl::IsInvalidArgument(budget.status())) return budget.status();
      if (budget.ok() && budget->bits() >= kLeastBitsBesideQat) {
        request_.note(
            "the layers' weights are on the 4-bit grid of quantization-aware training, so they stay on it as Q4_0");
        budget_ = *std::move(budget);
        return absl::OkStatus();
      }
      request_.note(
          "the layers' weights must leave the grid of quantization-aware training; --quantize 4.5 would keep it");
    }
    ASSIGN_OR_RETURN(budget_, BudgetFor({}));
    return absl::OkStatus();
  }

  // A third of the text is enough to rank the matrices.
  absl::StatusOr<Choices> Choose(const Calibration& calibration, std::span<const Sequence> text) const {
    std::vector<Sequence> part;
    for (size_t i = 0; i < text.size(); i += 3) part.push_back(text[i]);
    ASSIGN_OR_RETURN(const OutputErrors errors, calibration.PredictErrors(part));
    ASSIGN_OR_RETURN(const std::vector<Demand> demands, MeasureDemands(calibration, matrices_, errors, part));
    return budget_->Spend(demands);
  }

  absl::StatusOr<Result> WithRandomWeights() const {
    std::vector<Demand> demands;
    demands.reserve(matrices_.size());
    for (const Matrix& matrix : matrices_) demands.push_back({matrix.weights(), static_cast<double>(matrix.weights())});
    ASSIGN_OR_RETURN(const Choices choices, request_.choices ? *request_.choices : budget_->Spend(demands));
    Rewrite(module_, choices);
    ASSIGN_OR_RETURN(const auto scales, RoundedWeights::Create(module_));
    for (const Site& site : sites_) {
      const std::vector<float> ones(site.width(), 1);
      if (scales->Has(site.scales_name()))
        RETURN_IF_ERROR(scales->Write(site.scales_name(), 0, std::as_bytes(std::span(ones))));
    }
    ASSIGN_OR_RETURN(WeightSource weights, RoundedWeights::Finish(scales, request_.weights));
    return Result{.weights = std::move(weights), .bits = MeanBits(choices)};
  }

  double MeanBits(const Choices& choices) const {
    int64_t weights = 0, bytes = 0;
    for (const Site& site : sites_) {
      for (const Matrix& matrix : site.matrices) {
        const auto choice = choices.find(matrix.name);
        weights += matrix.weights();
        bytes += (choice == choices.end() ? FindEncoding("q4_0") : choice->second)->RowBytes(matrix.weights());
      }
    }
    return 8 * static_cast<double>(bytes) / static_cast<double>(weights);
  }

  absl::StatusOr<std::string> Quality(TappedModel& exact, const WeightSource& weights,
                                      std::span<const Sequence> text) const {
    const mlir::OwningOpRef<mlir::ModuleOp> planned = mlir::ModuleOp(module_).clone();
    ASSIGN_OR_RETURN(const auto artifact, Compile(*planned, weights, Build::kNative));
    ASSIGN_OR_RETURN(const auto executor, Load(artifact));
    ASSIGN_OR_RETURN(const schema::EntryPoint* entry, executor->FindEntry(ir::KindOf(PromptEntry(module_))));
    const Outputs kind = exact.is_encoder() ? Outputs::kEmbeddings : Outputs::kLogits;
    double sum = 0;
    size_t rows = 0;
    for (const auto [number, sequence] : llvm::enumerate(text)) {
      const Batch batch = BatchOf(sequence, exact.is_encoder(), 1);
      ASSIGN_OR_RETURN(const std::span<const float> expected, exact.Run(batch, [](const Tap&) {}));
      ASSIGN_OR_RETURN(const float* outputs, executor->Run(*entry, batch));
      sum += Distortion(kind, expected, {outputs, expected.size()}, exact.output_width(), *pool_);
      rows += batch.wanted.size();
      request_.progress("measuring quality", static_cast<int64_t>(number) + 1, std::ssize(text));
    }
    const double mean = sum / static_cast<double>(rows);
    if (!std::isfinite(mean))
      return absl::InternalError("the quantized model's outputs are not finite; please report it");
    if (exact.is_encoder()) {
      return absl::StrFormat("a mean cosine of %.5f with the float model's embeddings of %d held-out %s", 1 - mean,
                             rows, rows == 1 ? "text" : "texts");
    }
    return absl::StrFormat("a KL divergence of %.3g from the float model on %d held-out tokens", mean, rows);
  }

  mlir::ModuleOp module_;
  const Request& request_;
  mlir::OwningOpRef<mlir::ModuleOp> exact_;
  std::vector<Site> sites_;
  std::shared_ptr<ThreadPool> pool_ = std::make_shared<ThreadPool>(DefaultThreadCount());
  std::unique_ptr<TemporaryFolder> folder_;
  std::vector<Matrix> matrices_;  // Those that the budget is for.
  int64_t qat_weights_ = 0;
  std::optional<Budget> budget_;
};

}  // namespace

absl::StatusOr<Result> Quantize(mlir::ModuleOp module, const Request& request) {
  return Quantizer(module, request).Run();
}

}  // namespace gemcut::quantize
