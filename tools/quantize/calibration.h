// Gathers each site's Hessians from the float model, a layer at a time, and rounds its matrices with them.
#pragma once

#include "backends/weights/weight_source.h"
#include "tools/quantize/progress.h"
#include "tools/quantize/rounded_weights.h"
#include "tools/quantize/sites.h"
#include "tools/quantize/tapped_model.h"

namespace gemcut::quantize {

// For each matrix that is multiplied, the variance of each output's error, in units of an encoding's RelativeError.
using OutputErrors = std::map<std::string, std::vector<float>, std::less<>>;

struct Calibration {
  TappedModel& model;
  std::span<const Site> sites;
  const WeightSource& weights;
  ThreadPool& pool;
  const Progress& progress;

  absl::StatusOr<OutputErrors> PredictErrors(std::span<const Sequence> text) const;

  // Writes the chosen matrices and their sites' scales.
  absl::Status Round(std::span<const Sequence> text, const Choices& choices, RoundedWeights& rounded) const;
};

}  // namespace gemcut::quantize
