#include "runtime/built_in/self_test.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/str_format.h"
#include "runtime/built_in/bundle.h"
#include "runtime/built_in/files.h"
#include "runtime/executor/executor.h"
#include "runtime/platform/cache_file.h"
#include "runtime/platform/system.h"

namespace gemcut {
namespace {

constexpr int32_t kAskedTopK = 4;
// Errors are relative to the root mean square of the expected results.
constexpr double kTolerance = 1e-4;
constexpr double kHalvesTolerance = 1e-2;

// There is one step in each range of rows for which a GPU has schedules of its own. The later ones see more than two
// pages of keys.
struct Step {
  int32_t first, rows;
};
constexpr Step kSteps[] = {{0, 260}, {0, 130}, {130, 40}, {170, 20}, {190, 3}, {193, 1}};

// Returns the largest error, relative to the root mean square of `expected`. With `has_top_k`, a GPU may leave out any
// logit that is not among the top-k.
double ErrorOf(std::span<const float> actual, std::span<const float> expected, bool has_top_k) {
  const double scale = std::sqrt(std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0) /
                                 static_cast<double>(expected.size()));
  double most = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const auto is_higher = [&](float other) { return other > expected[i]; };
    if (has_top_k && actual[i] == -INFINITY && std::ranges::count_if(expected, is_higher) >= kAskedTopK) continue;
    const double error = std::abs(actual[i] - expected[i]) / scale;
    most = std::isnan(error) ? INFINITY : std::max(most, error);
  }
  return most;
}

bool RoundsToHalves(const Executor& executor, const schema::EntryPoint& entry, int64_t rows) {
  return std::any_of(entry.dispatches()->begin(), entry.dispatches()->end(), [&](const schema::Dispatch* dispatch) {
    return executor.RoundsToHalves(*dispatch, {rows, rows, 0, 0});
  });
}

absl::Status RunCase(Executor& executor, const nlohmann::json& known, std::span<const int32_t> tokens,
                     std::span<const float> expected, SelfTest& test) {
  const size_t width = expected.size() / tokens.size();
  ASSIGN_OR_RETURN(const schema::EntryPoint* entry, executor.FindEntry(known.at("entry").get<std::string>()));
  for (const auto [first, rows] : kSteps) {
    if (first == 0) executor.cache().Trim(0, 0, 0);
    Batch batch = ChunkAt(first, tokens.subspan(first, rows), /*wanted=*/rows);
    batch.top_k = rows == 1 ? kAskedTopK : 0;
    RETURN_IF_ERROR(executor.Run(*entry, batch).status());
    std::vector<float> results;
    for (const LogitsRow& row : executor.Logits(*entry, rows)) {
      for (int32_t id = 0; std::cmp_less(id, width); ++id) results.push_back(row.Find(id) ? *row.Find(id) : -INFINITY);
    }
    const double error = ErrorOf(results, expected.subspan(first * width, rows * width), rows == 1);
    const bool in_halves = known.at("may_round_to_halves").get<bool>() && RoundsToHalves(executor, *entry, rows);
    const double limit = in_halves ? kHalvesTolerance : kTolerance;
    const std::string name = Cat(known.at("kind").get<std::string>(), ", ", rows, rows == 1 ? " row" : " rows");
    test.report +=
        absl::StrFormat("%-6s %-42s error %.1e, limit %.0e\n", error <= limit ? "ok" : "WRONG", name, error, limit);
    if (error > limit) test.outcome.Update(absl::DataLossError(Cat("it gave wrong results for ", name)));
  }
  return absl::OkStatus();
}

absl::Status RunCases(const GpuTraits* gpu, SelfTest& test) {
  built_in::Files files;
  ASSIGN_OR_RETURN(const auto artifact, files.Open(built_in::kSelfTest));
  ASSIGN_OR_RETURN(const std::string_view text, files.Read(built_in::kSelfTestCases));
  ASSIGN_OR_RETURN(const std::string_view results, files.Read(built_in::kSelfTestResults));
  const nlohmann::json described = nlohmann::json::parse(text);
  const auto tokens = described.at("tokens").get<std::vector<int32_t>>();

  const DeviceName device = gpu == nullptr ? DeviceName{"cpu"} : DeviceName{gpu->api, gpu->number};
  ASSIGN_OR_RETURN(const auto pool, StartThreads(gpu == nullptr ? DefaultThreadCount() : 1));
  const StepOptions options = {
      .pool = pool, .sequences = 1, .context_size = std::ssize(tokens), .devices = {.list = {device}}};
  ASSIGN_OR_RETURN(const auto executor, Executor::Create(artifact, options));
  std::vector<float> expected(tokens.size() * artifact->manifest().model()->vocab_size());
  size_t offset = 0;
  for (const nlohmann::json& known : described.at("cases")) {
    offset += results.copy(reinterpret_cast<char*>(expected.data()), std::span(expected).size_bytes(), offset);
    RETURN_IF_ERROR(RunCase(*executor, known, tokens, expected, test));
  }
  return absl::OkStatus();
}

// Holds the message of the GPU's failure, and is empty if it passed.
CacheFile OutcomeFile(const GpuTraits& gpu) {
  const uint64_t build = Checksum(AsBytes(built_in::kBundle.compressed));
  return {"self-tests", Cat(gpu.cache_key(), "\n", GEMCUT_VERSION, "\n", build)};
}

}  // namespace

SelfTest RunSelfTest(const GpuTraits* gpu) {
  SelfTest test;
  if (const absl::Status status = RunCases(gpu, test); !status.ok()) {
    test.report += Cat("FAILED ", status.message(), "\n");
    test.outcome = absl::Status(status.code(), CauseOf(status));
  }
  // Too little memory, or a lost GPU, may not recur.
  const bool is_lasting = test.outcome.ok() || absl::IsDataLoss(test.outcome) || absl::IsInternal(test.outcome);
  if (gpu != nullptr && is_lasting) OutcomeFile(*gpu).Write(Cat(test.outcome.message())).IgnoreError();
  return test;
}

absl::Status SelfTestOnce(const GpuTraits& gpu, const DeviceOptions& options) {
  absl::Status outcome;
  if (const absl::Status present = built_in::CheckPresent(); !present.ok()) {
    options.Notify(Cat(gpu.label(), " is untested: ", CauseOf(present)));
  } else if (const absl::StatusOr<std::string> known = OutcomeFile(gpu).Read(); !known.ok()) {
    options.Notify(Cat("testing ", gpu.label(), ", once for its driver"));
    outcome = RunSelfTest(&gpu).outcome;
  } else if (!known->empty()) {
    outcome = absl::DataLossError(*known);
  }
  if (outcome.ok() || absl::IsCancelled(outcome)) return outcome;
  return absl::FailedPreconditionError(Cat("warning: ", gpu.label(), " failed `gemcut devices --self-test`, as ",
                                           outcome.message(), "; please report it"));
}

}  // namespace gemcut
