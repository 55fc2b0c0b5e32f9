#include "tools/quantize/sensitivity.h"

#include "absl/strings/str_replace.h"
#include "tools/quantize/maths/distortion.h"

namespace gemcut::quantize {
namespace {

constexpr int64_t kProbeTokens = 1000;
constexpr int64_t kWantedStride = 4;
constexpr double kProbeError = 0.01;  // Small enough that the loss is in proportion to it.

// The first and the last layer often differ from the rest, which fall into this many groups.
constexpr size_t kMiddleGroups = 4;

using Group = std::set<std::string, std::less<>>;

std::vector<Group> GroupsOf(std::span<const Matrix> matrices) {
  std::map<std::string, std::vector<std::string>> kinds;
  for (const Matrix& matrix : matrices) {
    kinds[absl::StrReplaceAll(matrix.name, {{Cat(".", matrix.layer.value_or(-1), "."), "."}})].push_back(matrix.name);
  }
  std::vector<Group> groups;
  for (const auto& [kind, names] : kinds) {
    std::map<size_t, Group> by_depth;
    for (size_t i = 0; i < names.size(); ++i) {
      const bool is_last = i + 1 == names.size();
      by_depth[i == 0 ? 0 : 1 + (is_last ? kMiddleGroups : (i - 1) * kMiddleGroups / (names.size() - 2))].insert(
          names[i]);
    }
    llvm::append_range(groups, llvm::make_second_range(by_depth));
  }
  return groups;
}

size_t FirstLayerOf(const Group& group, const TappedModel& model) {
  size_t first = SIZE_MAX;
  for (const std::string& name : group) first = std::min(first, model.LayerOf(name));
  return first;
}

}  // namespace

absl::StatusOr<std::vector<Demand>> MeasureDemands(const Calibration& calibration, std::span<const Matrix> matrices,
                                                   const OutputErrors& errors, std::span<const Sequence> text) {
  TappedModel& model = calibration.model;
  const Outputs kind = model.is_encoder() ? Outputs::kEmbeddings : Outputs::kLogits;
  std::map<std::string, int64_t, std::less<>> widths;
  for (const Matrix& matrix : matrices) widths[matrix.name] = matrix.type().getColumns();
  std::vector<Group> groups = GroupsOf(matrices);
  std::ranges::sort(groups, {}, [&](const Group& group) { return std::pair(FirstLayerOf(group, model), group); });
  size_t count = 0;
  for (int64_t tokens = 0; count < text.size() && tokens < kProbeTokens;) tokens += std::ssize(text[count++]);

  std::vector<double> losses(groups.size());
  uint64_t seed = 0;
  for (const auto [number, sequence] : llvm::enumerate(text.first(count))) {
    const Batch batch = BatchOf(sequence, model.is_encoder(), kWantedStride);
    ASSIGN_OR_RETURN(const std::span<const float> outputs, model.Run(batch, [](const Tap&) {}));
    const std::vector<float> exact(outputs.begin(), outputs.end());
    TappedModel::Paused before_noise;
    for (size_t i = 0; i < groups.size(); ++i) {
      RETURN_IF_ERROR(model.Advance(batch, before_noise, FirstLayerOf(groups[i], model)));
      const auto add_noise = [&](const Tap& tap) {
        if (!groups[i].contains(tap.matrix)) return;
        if (tap.input.empty())
          return AddRelativeNoise(tap.output, widths.find(tap.matrix)->second, kProbeError, ++seed);
        AddNoise(tap.output, errors.find(tap.matrix)->second, kProbeError, ++seed);
      };
      ASSIGN_OR_RETURN(const std::span<const float> moved, model.Finish(batch, before_noise, add_noise));
      losses[i] += Distortion(kind, exact, moved, model.output_width(), calibration.pool);
      calibration.progress("measuring sensitivity",
                           static_cast<int64_t>(number) * std::ssize(groups) + static_cast<int64_t>(i) + 1,
                           static_cast<int64_t>(count) * std::ssize(groups));
    }
  }
  if (!llvm::all_of(losses, [](double loss) { return std::isfinite(loss); })) {
    return Invalid("cannot quantize a model whose outputs are not finite; `gemcut verify` finds where that starts");
  }

  // A matrix that the few probes never reached, such as a rare expert's, must not be taken for worthless.
  const double least = 1e-4 * *llvm::max_element(losses) + 1e-30;
  std::vector<Demand> demands;
  for (const Matrix& matrix : matrices) {
    const auto group = llvm::find_if(groups, [&](const Group& names) { return names.contains(matrix.name); });
    const double loss = std::max(losses[group - groups.begin()], least);
    demands.push_back({matrix.weights(), loss / static_cast<double>(group->size())});
  }
  return demands;
}

}  // namespace gemcut::quantize
