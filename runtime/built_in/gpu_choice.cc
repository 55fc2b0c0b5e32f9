#include "runtime/built_in/gpu_choice.h"

#include "absl/strings/str_format.h"
#include "runtime/built_in/files.h"
#include "runtime/built_in/self_test.h"
#include "runtime/platform/cache_file.h"
#include "runtime/platform/cpu.h"
#include "runtime/platform/options.h"

namespace gemcut {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ceilings, bytes, float_products, integer_products, matrix_products)

namespace {

double BestProducts(const Ceilings& most) {
  return std::max({most.float_products, most.integer_products, most.matrix_products});
}

// `subject` names the device and whatever else its rates depend on.
absl::StatusOr<Ceilings> MeasureOnce(const DeviceName& device, const std::string& subject, int threads,
                                     absl::FunctionRef<void()> announce) {
  const CacheFile file("rates", Cat(subject, "\n", GEMCUT_VERSION), ".json");
  if (const std::optional known = file.ReadJson<Ceilings>(); known && known->bytes > 0 && BestProducts(*known) > 0) {
    return *known;
  }
  announce();
  ASSIGN_OR_RETURN(const auto probes, built_in::OpenProbes());
  ASSIGN_OR_RETURN(const auto pool, StartThreads(threads));
  ASSIGN_OR_RETURN(const Ceilings measured, MeasureCeilings(probes, {.pool = pool, .devices = {.list = {device}}}));
  nlohmann::json contents = measured;
  contents["device"] = device.api;
  file.WriteJson(contents).IgnoreError();
  return measured;
}

absl::StatusOr<std::string> MeasureAndCompare(const GpuTraits& gpu, int threads, const DeviceOptions& options) {
  if (!gpu.has_clock) return "is not measured against the CPU, since gemcut cannot time its dispatches";
  bool is_announced = false;
  const auto announce = [&] {
    if (!std::exchange(is_announced, true)) options.Notify(Cat("measuring ", gpu.label(), " against the CPU, once"));
  };
  const absl::StatusOr<Ceilings> own = MeasureOnce({gpu.api, gpu.number}, gpu.cache_key(), 1, announce);
  const absl::StatusOr<Ceilings> cpu =
      own.ok() ? MeasureOnce({"cpu"}, Cat(HostCpuSignature(), "\n", threads), threads, announce) : own;
  if (absl::IsCancelled(cpu.status()) || absl::IsUnavailable(own.status())) return cpu.status();
  if (!cpu.ok()) return Cat("is not measured against the CPU, since ", CauseOf(cpu.status()));
  return CompareWithCpu(gpu.label(), *own, *cpu);
}

}  // namespace

absl::StatusOr<std::string> CompareWithCpu(const std::string& label, const Ceilings& gpu, const Ceilings& cpu) {
  const double products = BestProducts(gpu) / BestProducts(cpu), bytes = gpu.bytes / cpu.bytes;
  std::string ratios =
      absl::StrFormat("measured %.2f times the CPU's multiply-adds and %.2f times its bandwidth", products, bytes);
  if (products * bytes > 1) return ratios;
  return absl::FailedPreconditionError(
      Cat(label, " is slower, having ", ratios, "; name it with ", OptionName(Option::kDevice)));
}

GpuVetter VetByMeasuring(const std::function<void(const std::string& text)>& notice) {
  return [options = DeviceOptions{.notice = notice}](const GpuTraits& gpu, int threads) -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR(SelfTestOnce(gpu, options));
    if (!built_in::CheckPresent().ok()) return "is not measured against the CPU, since this gemcut has no probes";
    return MeasureAndCompare(gpu, threads, options);
  };
}

}  // namespace gemcut
