#include "runtime/built_in/ceilings.h"

#include <numeric>

namespace gemcut {
namespace {

constexpr int kTries = 5;  // The best counts: others only ever slow a probe down.
constexpr double kLeastSeconds = 0.02;
constexpr int64_t kMostRows = 1 << 14;

absl::StatusOr<double> Time(Stepper& stepper, const schema::EntryPoint& entry, int64_t rows) {
  const std::vector<int32_t> zeros(rows);
  RETURN_IF_ERROR(stepper.Run(entry, {zeros, zeros, zeros, {}}).status());
  return std::accumulate(stepper.seconds().begin(), stepper.seconds().end(), 1e-9);
}

absl::StatusOr<double> BestTime(Stepper& stepper, const schema::EntryPoint& entry, int64_t rows) {
  double best = INFINITY;
  for (int i = 0; i < kTries; ++i) {
    ASSIGN_OR_RETURN(const double seconds, Time(stepper, entry, rows));
    best = std::min(best, seconds);
  }
  return best;
}

absl::StatusOr<double> Bandwidth(Stepper& stepper) {
  ASSIGN_OR_RETURN(const schema::EntryPoint* fill, stepper.FindEntry("fill"));
  ASSIGN_OR_RETURN(const schema::EntryPoint* read, stepper.FindEntry("read"));
  RETURN_IF_ERROR(Time(stepper, *fill, 1).status());
  ASSIGN_OR_RETURN(const double seconds, BestTime(stepper, *read, 1));
  const schema::Buffer& each = *read->buffers()->Get(read->dispatches()->Get(0)->bindings()->Get(0)->index());
  return static_cast<double>(read->dispatches()->size() * each.bytes_per_row()) / seconds;
}

absl::StatusOr<double> Peak(Stepper& stepper, const char* name) {
  const absl::StatusOr<const schema::EntryPoint*> entry = stepper.FindEntry(name);
  if (!entry.ok()) return 0;
  RETURN_IF_ERROR(Time(stepper, **entry, 1).status());  // A driver may finish compiling a shader as it first runs.
  int64_t rows = 1;
  for (; rows < kMostRows; rows *= 2) {
    ASSIGN_OR_RETURN(const double seconds, Time(stepper, **entry, rows));
    if (seconds >= kLeastSeconds) break;
  }
  ASSIGN_OR_RETURN(const double seconds, BestTime(stepper, **entry, rows));
  return static_cast<double>(rows * (*entry)->dispatches()->Get(0)->products()) / seconds;
}

}  // namespace

absl::StatusOr<Ceilings> MeasureCeilings(std::shared_ptr<const Artifact> probes, StepOptions options) {
  options.sequences = options.context_size = 1;
  options.devices.tuning = TuningMode::kOff;
  ASSIGN_OR_RETURN(const auto stepper, Stepper::Create(std::move(probes), options));
  RETURN_IF_ERROR(stepper->StartTiming());
  Ceilings ceilings;
  ASSIGN_OR_RETURN(ceilings.bytes, Bandwidth(*stepper));
  ASSIGN_OR_RETURN(ceilings.float_products, Peak(*stepper, "floats"));
  ASSIGN_OR_RETURN(ceilings.integer_products, Peak(*stepper, "integers"));
  ASSIGN_OR_RETURN(ceilings.matrix_products, Peak(*stepper, "matrices"));
  return ceilings;
}

}  // namespace gemcut
