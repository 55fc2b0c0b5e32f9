#include "tools/cli/self_test.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "absl/strings/str_format.h"
#include "runtime/engine/stepper.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/shared_files.h"
#include "runtime/platform/system.h"
#include "runtime/platform/temporary_folder.h"
#include "tools/cli/compiler.h"
#include "tools/cli/console.h"

namespace gemcut::cli {
namespace {

namespace fs = std::filesystem;

constexpr int32_t kAskedLeaders = 4;
constexpr size_t kMostFileBytes = 1 << 24;

// The largest, in the root mean square of `expected`. Of the logits that a GPU may leave out, only a leader counts.
double ErrorOf(std::span<const float> actual, std::span<const float> expected, bool has_leaders) {
  const double scale = std::sqrt(std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0) /
                                 static_cast<double>(expected.size()));
  double most = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const auto is_higher = [&](float other) { return other > expected[i]; };
    if (has_leaders && actual[i] == -INFINITY && std::ranges::count_if(expected, is_higher) >= kAskedLeaders) continue;
    const double error = std::abs(actual[i] - expected[i]) / scale;
    most = std::isnan(error) ? INFINITY : std::max(most, error);
  }
  return most;
}

// The rows go in three steps, since a GPU has kernels for many rows, for a few and for one.
absl::Status RunCase(Stepper& stepper, const nlohmann::json& known, int64_t width, SelfTest& test) {
  const auto expected = known.at("results").get<std::vector<float>>();
  const auto kind = known.at("kind").get<std::string>();
  ASSIGN_OR_RETURN(const schema::EntryPoint* entry, stepper.FindEntry(known.at("entry").get<std::string>()));
  stepper.cache().Trim(0, 0, 0);
  int32_t first = 0;
  for (const int32_t rows : {static_cast<int32_t>(std::ssize(expected) / width - 4), 3, 1}) {
    Batch batch = {.sequences = std::vector<int32_t>(rows), .leaders = rows == 1 ? kAskedLeaders : 0};
    for (int32_t row = 0; row < rows; ++row) {
      batch.tokens.push_back(first + row);
      batch.wanted.push_back(row);
    }
    batch.positions = batch.tokens;
    ASSIGN_OR_RETURN(const float* results, stepper.Run(*entry, batch));
    const double error =
        ErrorOf(std::span(results, rows * width), std::span(expected).subspan(first * width, rows * width), rows == 1);
    const auto limit = known.at("tolerance").get<double>();
    const std::string name = Cat(kind, ", ", rows, rows == 1 ? " row" : " rows");
    test.report +=
        absl::StrFormat("%-6s %-42s error %.1e, limit %.0e\n", error <= limit ? "ok" : "WRONG", name, error, limit);
    if (error > limit) test.outcome.Update(absl::DataLossError(Cat("it gave wrong results for ", name)));
    first += rows;
  }
  return absl::OkStatus();
}

absl::Status RunCases(const GpuTraits* gpu, SelfTest& test) {
  ASSIGN_OR_RETURN(const auto scratch, TemporaryFolder::Create());
  const TemporaryFolder& folder = *scratch;
  const DeviceName device = gpu == nullptr ? DeviceName{"cpu"} : DeviceName{gpu->api, gpu->number};
  RETURN_IF_ERROR(CompileSelfTest(device.api, folder / "cases.gemcut"));
  ASSIGN_OR_RETURN(const auto artifact, Artifact::Open(folder / "cases.gemcut"));
  ASSIGN_OR_RETURN(const std::string text, ReadFile(folder / "cases.gemcut.json", kMostFileBytes));
  const nlohmann::json cases = nlohmann::json::parse(text);
  const int64_t width = artifact->manifest().model()->vocab_size();
  ASSIGN_OR_RETURN(const auto pool, StartThreads(DefaultThreadCount()));
  const int64_t rows = std::ssize(cases.front().at("results")) / width;
  ASSIGN_OR_RETURN(
      const auto stepper,
      Stepper::Create(artifact, {.pool = pool, .sequences = 1, .context_size = rows, .devices = {.list = {device}}}));
  for (const nlohmann::json& known : cases) RETURN_IF_ERROR(RunCase(*stepper, known, width, test));
  return absl::OkStatus();
}

// The file is empty if the GPU passed. The path is, if there is nowhere to keep it or no compiler.
fs::path OutcomeFile(const GpuTraits& gpu) {
  const absl::StatusOr<std::string> build = CompilerIdentity({});
  if (!build.ok() || UserCacheFolder().empty()) return {};
  const std::string key = Cat(gpu.api, "\n", gpu.name, "\n", gpu.driver, "\n", *build);
  return UserCacheFolder() / "gemcut/self-tests" / absl::StrFormat("%016x", Checksum(AsBytes(key)));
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
  if (const fs::path file = gpu != nullptr && is_lasting ? OutcomeFile(*gpu) : "";
      !file.empty() && MakeFolder(file.parent_path()).ok()) {
    WriteFile(file, AsBytes(std::string(test.outcome.message()))).IgnoreError();
  }
  return test;
}

absl::Status VetGpu(const GpuTraits& gpu) {
  if (!CompilerIdentity({}).ok()) return absl::OkStatus();
  absl::Status outcome;
  if (const absl::StatusOr<std::string> known = ReadFile(OutcomeFile(gpu), kMostFileBytes); !known.ok()) {
    Notice(Cat("testing ", gpu.label(), ", once for its driver"));
    outcome = RunSelfTest(&gpu).outcome;
  } else if (!known->empty()) {
    outcome = absl::DataLossError(*known);
  }
  if (outcome.ok() || absl::IsCancelled(outcome)) return outcome;
  return absl::FailedPreconditionError(Cat("warning: ", gpu.label(), " failed `gemcut devices --self-test`, as ",
                                           outcome.message(), "; please report it"));
}

}  // namespace gemcut::cli
