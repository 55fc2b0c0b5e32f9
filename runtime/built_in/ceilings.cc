#include "runtime/built_in/ceilings.h"

#include <numeric>

namespace gemcut {
namespace {

constexpr int kTries = 5;  // The best try counts, since other programs can only slow a probe down.
constexpr double kLeastSeconds = 0.02;
constexpr int64_t kMostRows = 1 << 14;

absl::StatusOr<double> Time(Executor& executor, const schema::EntryPoint& entry, int64_t rows) {
  const std::vector<int32_t> zeros(rows);
  RETURN_IF_ERROR(executor.Run(entry, {.positions = zeros, .sequences = zeros}).status());
  return std::accumulate(executor.seconds().begin(), executor.seconds().end(), 1e-9);
}

absl::StatusOr<double> BestTime(Executor& executor, const schema::EntryPoint& entry, int64_t rows) {
  double best = INFINITY;
  for (int i = 0; i < kTries; ++i) {
    ASSIGN_OR_RETURN(const double seconds, Time(executor, entry, rows));
    best = std::min(best, seconds);
  }
  return best;
}

absl::StatusOr<double> Bandwidth(Executor& executor) {
  ASSIGN_OR_RETURN(const schema::EntryPoint* fill, executor.FindEntry("fill"));
  ASSIGN_OR_RETURN(const schema::EntryPoint* read, executor.FindEntry("read"));
  RETURN_IF_ERROR(Time(executor, *fill, 1).status());
  ASSIGN_OR_RETURN(const double seconds, BestTime(executor, *read, 1));
  const schema::Buffer& each = *read->buffers()->Get(read->dispatches()->Get(0)->bindings()->Get(0)->index());
  return static_cast<double>(read->dispatches()->size() * each.bytes_per_row()) / seconds;
}

absl::StatusOr<double> Peak(Executor& executor, const char* name) {
  const absl::StatusOr<const schema::EntryPoint*> entry = executor.FindEntry(name);
  if (!entry.ok()) return 0;
  RETURN_IF_ERROR(Time(executor, **entry, 1).status());  // A driver may finish compiling a shader as it first runs.
  int64_t rows = 1;
  for (; rows < kMostRows; rows *= 2) {
    ASSIGN_OR_RETURN(const double seconds, Time(executor, **entry, rows));
    if (seconds >= kLeastSeconds) break;
  }
  ASSIGN_OR_RETURN(const double seconds, BestTime(executor, **entry, rows));
  return static_cast<double>(rows * (*entry)->dispatches()->Get(0)->products()) / seconds;
}

}  // namespace

absl::StatusOr<Ceilings> MeasureCeilings(std::shared_ptr<const Artifact> probes, StepOptions options) {
  options.sequences = options.context_size = 1;
  options.devices.tune = nullptr;
  ASSIGN_OR_RETURN(const auto executor, Executor::Create(std::move(probes), options));
  RETURN_IF_ERROR(executor->StartTiming());
  Ceilings ceilings;
  ASSIGN_OR_RETURN(ceilings.bytes, Bandwidth(*executor));
  ASSIGN_OR_RETURN(ceilings.float_products, Peak(*executor, "floats"));
  ASSIGN_OR_RETURN(ceilings.integer_products, Peak(*executor, "integers"));
  ASSIGN_OR_RETURN(ceilings.matrix_products, Peak(*executor, "matrices"));
  return ceilings;
}

}  // namespace gemcut
