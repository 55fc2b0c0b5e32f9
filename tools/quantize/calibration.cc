#include "tools/quantize/calibration.h"

#include "backends/weights/weights.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/interrupt.h"
#include "tools/quantize/maths/feedback.h"
#include "tools/quantize/maths/hessian.h"
#include "tools/quantize/maths/rotation.h"

namespace gemcut::quantize {
namespace {

constexpr int64_t kTileRows = 128;

// Errors in a tied table are felt as embeddings too, where every direction counts.
float DampingOf(const Site& site) { return site.first().is_gathered ? 0.3F : 0.05F; }

// Some rotated rows of a matrix, counted through all its experts.
struct Tile {
  const Matrix& matrix;
  int64_t first_row;
  std::span<const float> rows;
  const ErrorFeedback& feedback;
};

class Pass {
 public:
  using OnScales = absl::FunctionRef<absl::Status(const Site& site, std::span<const float> scales)>;
  using OnTile = absl::FunctionRef<absl::Status(const Tile& tile)>;  // Is called from several threads at once.

  Pass(const Calibration& calibration, OnScales on_scales, OnTile on_tile)
      : calibration_(calibration), on_scales_(on_scales), on_tile_(on_tile) {}

  absl::Status Run(std::string_view stage, std::span<const Sequence> text) {
    for (const Site& site : calibration_.sites) {
      if (site.first().is_multiplied)
        sites_[site.first().name] = &site;
      else
        RETURN_IF_ERROR(Finish(site, {Hessian(site.width())}));
    }
    const auto end_layer = [&](int64_t done, int64_t total) {
      for (auto& [site, hessians] : std::exchange(open_, {})) RETURN_IF_ERROR(Finish(*site, std::move(hessians)));
      calibration_.progress(stage, done, total);
      return absl::OkStatus();
    };
    return calibration_.model.RunByLayer(text, [&](const Tap& tap) { Observe(tap); }, end_layer);
  }

 private:
  void Observe(const Tap& tap) {
    const auto found = sites_.find(tap.matrix);
    if (found == sites_.end()) return;
    const Site& site = *found->second;
    const int64_t width = site.width();
    const int64_t count = site.has_input_for_each_expert ? site.first().type().getExperts() : 1;
    std::vector<Hessian>& hessians = open_.try_emplace(&site, count, Hessian(width)).first->second;
    if (!site.has_input_for_each_expert) return hessians.front().Add(tap.input, calibration_.pool);
    std::vector<std::vector<float>> inputs(count);
    for (const auto [slot, expert] : llvm::enumerate(tap.experts)) {
      llvm::append_range(inputs[expert], tap.input.subspan(slot * width, width));
    }
    for (const auto [hessian, rows] : llvm::zip(hessians, inputs)) hessian.Add(rows, calibration_.pool);
  }

  std::vector<float> Read(const Matrix& matrix, int64_t first, int64_t count) const {
    std::vector<std::byte> buffer;
    std::vector<float> rows(count * matrix.type().getColumns());
    Decode(matrix.type().getEncoding(), EvaluateRows(matrix.value, first, count, calibration_.weights, buffer), rows);
    return rows;
  }

  absl::StatusOr<std::vector<float>> ScalesFor(const Site& site, std::span<const Hessian> hessians) const {
    std::vector<double> weight_squares(site.width());
    int64_t rows = 0;
    for (const Matrix& matrix : site.matrices) {
      for (int64_t first = 0; first < matrix.type().getAllRows(); first += kTileRows) {
        AddColumnSquares(Read(matrix, first, std::min(kTileRows, matrix.type().getAllRows() - first)), weight_squares);
      }
      rows += matrix.type().getAllRows();
      if (llvm::all_of(weight_squares, [](double square) { return std::isfinite(square); })) continue;
      return Invalid("cannot quantize ", matrix.name,
                     ", which holds a NaN or an infinity; download the checkpoint again");
    }
    for (double& square : weight_squares) square /= static_cast<double>(rows);
    if (!llvm::all_of(hessians, std::mem_fn(&Hessian::IsFinite))) {
      return Invalid("cannot quantize ", site.first().name,
                     ", whose input is not finite in the float model; `gemcut verify` finds where that starts");
    }
    // Each expert has channels of its own, so none is an outlier for them all.
    return InputScales(weight_squares, (hessians.size() == 1 ? hessians.front().Diagonal(DampingOf(site))
                                                             : std::vector<float>(site.width(), 1)));
  }

  absl::Status ForEachTile(const Matrix& matrix, int64_t first, int64_t end, std::span<const float> scales,
                           const ErrorFeedback& feedback) const {
    std::vector<absl::Status> statuses(CeilDiv(end - first, kTileRows));
    calibration_.pool.Run(std::ssize(statuses), [&](int64_t item, int /*thread*/) {
      statuses[item] = CheckInterrupt();
      if (!statuses[item].ok()) return;
      const int64_t top = first + item * kTileRows;
      std::vector<float> rows = Read(matrix, top, std::min(kTileRows, end - top));
      RotateRows(rows, scales);
      statuses[item] = on_tile_({matrix, top, rows, feedback});
    });
    for (const absl::Status& status : statuses) RETURN_IF_ERROR(status);
    return absl::OkStatus();
  }

  absl::Status Finish(const Site& site, std::vector<Hessian> hessians) const {
    ASSIGN_OR_RETURN(const std::vector<float> scales, ScalesFor(site, hessians));
    RETURN_IF_ERROR(on_scales_(site, scales));
    for (int64_t i = 0; i < std::ssize(hessians); ++i) {
      const auto feedback = ErrorFeedback::Create(std::move(hessians[i]).Estimate(DampingOf(site)), scales);
      if (!feedback) {
        return Invalid("the Hessian of ", site.first().name,
                       " is singular even with damping; give --calibrate more varied text, or use --quantize q4_k_m");
      }
      for (const Matrix& matrix : site.matrices) {
        const int64_t rows = matrix.type().getAllRows() / std::ssize(hessians);
        RETURN_IF_ERROR(ForEachTile(matrix, i * rows, (i + 1) * rows, scales, *feedback));
      }
    }
    return absl::OkStatus();
  }

  const Calibration& calibration_;
  OnScales on_scales_;
  OnTile on_tile_;
  std::map<std::string, const Site*, std::less<>> sites_;  // By their first matrix.
  std::map<const Site*, std::vector<Hessian>> open_;       // Those of the current layer.
};

}  // namespace

absl::StatusOr<OutputErrors> Calibration::PredictErrors(std::span<const Sequence> text) const {
  OutputErrors errors;
  const auto make_room = [&](const Site& site, std::span<const float> /*scales*/) {
    for (const Matrix& matrix : site.matrices) errors[matrix.name].resize(matrix.type().getAllRows());
    return absl::OkStatus();
  };
  const auto add_costs = [&](const Tile& tile) {
    const size_t rows = tile.rows.size() / tile.matrix.type().getColumns();
    tile.feedback.AddCosts(tile.rows, std::span(errors.at(tile.matrix.name)).subspan(tile.first_row, rows));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(Pass(*this, make_room, add_costs).Run("predicting errors", text));
  for (const Site& site : sites) {
    for (const Matrix& matrix : site.matrices) {  // Any expert may be chosen, so their errors are averaged.
      const std::vector<float> all = std::exchange(errors[matrix.name], std::vector<float>(matrix.type().getRows()));
      const auto experts = static_cast<float>(std::max<int64_t>(matrix.type().getExperts(), 1));
      std::vector<float>& means = errors[matrix.name];
      for (size_t i = 0; i < all.size(); ++i) means[i % means.size()] += all[i] / experts;
    }
  }
  return errors;
}

absl::Status Calibration::Round(std::span<const Sequence> text, const Choices& choices, RoundedWeights& rounded) const {
  const auto write_scales = [&](const Site& site, std::span<const float> scales) {
    return rounded.Has(site.scales_name()) ? rounded.Write(site.scales_name(), 0, std::as_bytes(scales))
                                           : absl::OkStatus();
  };
  const auto round = [&](const Tile& tile) {
    const auto choice = choices.find(tile.matrix.name);
    if (choice == choices.end()) return absl::OkStatus();
    std::vector<std::byte> stored(choice->second->RowBytes(std::ssize(tile.rows)));
    tile.feedback.Round(*choice->second, tile.rows, stored);
    return rounded.Write(Cat(tile.matrix.name, kRounded), tile.first_row, stored);
  };
  return Pass(*this, write_scales, round).Run("rounding", text);
}

}  // namespace gemcut::quantize
