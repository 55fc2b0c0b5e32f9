#include "tests/backends/cpu/kernel_test.h"

#include <bit>
#include <cmath>
#include <fstream>
#include <numeric>

#include "absl/strings/str_replace.h"
#include "ir/values.h"
#include "runtime/platform/process.h"
#include "tests/backends/cpu/jobs/job.h"
#include "tests/backends/support.h"
#include "tools/compile/compile_module.h"

namespace gemcut::cpu {
namespace {

namespace fs = std::filesystem;
using Floats = std::vector<float>;
using reference::Indices;

constexpr double kTolerance = 1e-5;
constexpr double kTieMargin = 1e-3;  // In steps of int8.

fs::path ArmBuild() { return fs::path(GEMCUT_SOURCE_DIR) / "build-arm"; }
fs::path ArmRunner() { return ArmBuild() / "bin/run-jobs"; }

std::string ProbeOf(const std::string& name) { return name + ", before rounding"; }

// The tiles of avx512 on this machine's own instructions, which tests them where there is no AVX-512.
Target WideTiles() {
  const Target host = Must(FindTarget("native"));
  Target wide = Must(FindTarget("avx512"));
  wide.architecture = host.architecture;
  wide.features = host.features;
  wide.has_fma = host.has_fma;
  wide.has_f16 = host.has_f16;
  wide.dot = DotInstruction::kPortable;
  return wide;
}

std::vector<std::string> TargetsWith(std::vector<std::string> targets) {
  llvm::append_values(targets, "avx2", "avxvnni", "avx512bw", "avx512", "portable");
  if (!RunsHere(Must(FindTarget("avx512bw")))) targets.emplace_back("wide_tiles");
  if (RunsHere(Must(FindTarget("neon"))) && !llvm::is_contained(targets, "neon")) targets.emplace_back("neon");
  return targets;
}

std::string NameOfTarget(const testing::TestParamInfo<std::string>& info) { return info.param; }

// Every row of every sequence, all wanted, taking `tokens` in a scrambled order.
reference::Batch WholeBatch(const Indices& tokens, const CaseOptions& options) {
  reference::Batch batch;
  for (int32_t sequence = 0; sequence < std::ssize(options.lengths); ++sequence) {
    for (int32_t i = 0; i < options.lengths[sequence]; ++i) {
      const size_t row = batch.tokens.size();
      batch.tokens.push_back(tokens[(row * 307 + row / tokens.size()) % tokens.size()]);
      batch.positions.push_back(i * options.position_step);
      batch.sequences.push_back(sequence);
      batch.wanted.push_back(row);
    }
  }
  return batch;
}

bool IsClearOfTies(std::span<const float> row) {
  for (size_t first = 0; first < row.size(); first += ir::kQ8BlockSize) {
    const auto block = row.subspan(first, ir::kQ8BlockSize);
    const double step = std::abs(std::ranges::max(block, {}, [](float x) { return std::abs(x); })) / 127.0;
    for (const float x : block) {
      if (std::abs(x / step - std::floor(x / step) - 0.5) < kTieMargin) return false;
    }
  }
  return true;
}

Indices UsableTokens(reference::Interpreter interpreter, const std::string& name, const CaseOptions& options) {
  Indices tokens(ModuleText::kTokens);
  std::iota(tokens.begin(), tokens.end(), 0);
  if (!options.rounded) return tokens;
  const Floats rows = Must(interpreter.Run(ProbeOf(name), {tokens, tokens, Indices(tokens.size()), tokens}));
  const int64_t width = options.rounded->width;
  std::erase_if(tokens, [&](int32_t token) { return !IsClearOfTies(std::span(rows).subspan(token * width, width)); });
  if (tokens.size() < ModuleText::kTokens / 3) throw std::runtime_error(name + " has too few rows clear of ties");
  return tokens;
}

// Runs the jobs on the runtime that `make arm` built.
std::vector<ResultRows> RunUnderQemu(const Target& target, const fs::path& artifact, const std::vector<Job>& jobs) {
  const fs::path jobs_file = artifact.parent_path() / "jobs";
  const fs::path results_file = artifact.parent_path() / "results";
  std::ofstream out(jobs_file, std::ios::binary);
  for (const Job& job : jobs) Write(out, job);
  out.close();
  const char* processor = target.dot == DotInstruction::kSmmla ? "max,sve=off,pauth=off" : "neoverse-n1";
  const ProcessEnd end =
      Must(RunProgram("/usr/bin/env", {"qemu-aarch64", "-cpu", processor, "-L", ArmBuild() / "sysroot", ArmRunner(),
                                       artifact, jobs_file, results_file}));
  std::ifstream in(results_file, std::ios::binary);
  std::vector<ResultRows> results(jobs.size());
  for (const auto [job, rows] : llvm::zip(jobs, results)) {
    if (Read(in, rows)) continue;
    throw std::runtime_error(
        Cat(job.entry, ", ", job.schedule.name, " ended with status ", end.exit_status, " and signal ", end.signal));
  }
  return results;
}

std::vector<ResultRows> RunJobs(const Target& target, const fs::path& path, const std::vector<Job>& jobs) {
  if (!RunsHere(target)) return RunUnderQemu(target, path, jobs);
  const auto artifact = Must(Artifact::Open(path));
  std::vector<ResultRows> results;
  results.reserve(jobs.size());
  for (const Job& job : jobs) results.push_back(Must(RunJob(artifact, job)));
  return results;
}

double RootMeanSquare(const Floats& values) {
  double sum = 0;
  for (const double value : values) sum += std::isfinite(value) ? value * value : 0;
  return std::sqrt(sum / values.size());
}

// Names the first of the results that `agree` rejects, and counts the rest.
template <typename Agree>
testing::AssertionResult Compare(const ResultRows& actual, const Floats& expected, Agree agree) {
  testing::Message first;
  int wrong = 0;
  for (const auto& [row, values] : actual) {
    for (size_t i = 0; i < values.size(); ++i) {
      const float target = expected[row * values.size() + i];
      if (agree(values[i], target) || (std::isnan(values[i]) && std::isnan(target))) continue;
      if (wrong++ == 0) first << "element " << i << " of row " << row << " is " << values[i] << ", not " << target;
    }
  }
  return wrong == 0 ? testing::AssertionSuccess() : testing::AssertionFailure() << wrong << " wrong; " << first;
}

// The first is compared with the reference, and the others with the first.
std::vector<Schedule> SchedulesFor(const CaseOptions& options) {
  const Schedule at_once = {"at once", {INT32_MAX}};
  if (options.whole_sequences) {
    return {at_once, {"one by one", {INT32_MAX}, 1, false, 1}, {"in pairs, on two threads", {INT32_MAX}, 2, false, 2}};
  }
  const std::vector<int32_t> ragged = {1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 17, 31, 33, 65};
  return {at_once,
          {"one by one", {1}},
          {"in chunks", ragged},
          {"in chunks, on two threads, with rows unwanted", ragged, 2, true}};
}

// `results` has those of each of the case's schedules.
void CheckCase(const std::string& name, const CaseOptions& options, const Floats& expected,
               std::span<const ResultRows> results) {
  const double floor = options.floor.value_or(RootMeanSquare(expected));
  ASSERT_GT(RootMeanSquare(expected), 0) << name << " computes nothing";
  Floats bits;
  for (const auto& [row, values] : results[0]) bits.insert(bits.end(), values.begin(), values.end());
  ASSERT_EQ(bits.size(), expected.size()) << name;

  const auto close = [&](double a, double b) {
    return a == b || (!options.exact && std::abs(a - b) <= kTolerance * (std::abs(b) + floor));
  };
  EXPECT_TRUE(Compare(results[0], expected, close)) << name;

  const auto same = [](float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); };
  const std::vector<Schedule> schedules = SchedulesFor(options);
  for (size_t i = 1; i < schedules.size(); ++i) {
    EXPECT_TRUE(Compare(results[i], bits, same)) << name << ", " << schedules[i].name;
  }
}

}  // namespace

void Kernels::SetUp() {
  target_ = GetParam() == "wide_tiles" ? WideTiles() : Must(FindTarget(absl::StrReplaceAll(GetParam(), {{"_", "-"}})));
  if (RunsHere(target_)) return;
  if (target_.architecture != "aarch64") GTEST_SKIP() << "this processor cannot run " << GetParam();
  if (!fs::exists(ArmRunner())) GTEST_SKIP() << "there is no runtime for Arm; run `make arm`";
}

void Kernels::Add(const std::string& name, const Term& result, const CaseOptions& options) {
  m.Return(name, result, options.attributes);
  if (options.rounded) m.Return(ProbeOf(name), *options.rounded, options.attributes);
  cases_.emplace_back(name, options);
}

void Kernels::CheckAll() {
  const std::string text = m.text();
  const Module compiled = Parse(text);
  for (const auto& [name, options] : cases_) {
    if (options.rounded) compiled.get().lookupSymbol(ProbeOf(name))->erase();
  }
  const ScratchFolder folder;
  ArtifactContents contents{.weights = m.weights(), .profile = "{}"};
  contents.model.name = contents.model.family = contents.model.fingerprint = "cases";
  ASSERT_OK(CompileModule(*compiled, contents, {.targets = {target_}, .output = folder.path() / "cases.gemcut"}));
  for (auto entry : ir::EntryPoints(*compiled)) {
    for (auto dispatch : entry.getOps<ir::DispatchOp>()) {
      kernels_[entry.getName().str()].push_back(dispatch.getKernel().rtrim("_0123456789").str());
    }
  }

  // The reference runs the primitives, with only the pass that changes their results.
  const Module plain = Parse(text);
  RunPass(*plain, "quantize-activations");
  std::vector<Job> jobs;
  std::map<std::string, Floats> expected;
  for (const auto& [name, options] : cases_) {
    reference::Interpreter interpreter(*plain, m.weights());
    const reference::Batch whole = WholeBatch(UsableTokens(interpreter, name, options), options);
    expected[name] = Must(interpreter.Run(name, whole));
    for (const Schedule& schedule : SchedulesFor(options)) {
      jobs.push_back({name,
                      {whole.tokens, whole.positions, whole.sequences, whole.wanted},
                      expected[name].size() / whole.wanted.size(),
                      schedule});
    }
  }
  const std::vector<ResultRows> results = RunJobs(target_, folder.path() / "cases.gemcut", jobs);
  std::span<const ResultRows> unchecked = results;
  for (const auto& [name, options] : cases_) {
    CheckCase(name, options, expected[name], unchecked);
    unchecked = unchecked.subspan(SchedulesFor(options).size());
  }
}

testing::AssertionResult Kernels::Ran(const std::string& name, const std::string& kernel) const {
  if (llvm::is_contained(kernels_.at(name), kernel)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << name << " ran " << testing::PrintToString(kernels_.at(name));
}

INSTANTIATE_TEST_SUITE_P(, Kernels, testing::ValuesIn(TargetsWith({"neon"})), NameOfTarget);
INSTANTIATE_TEST_SUITE_P(, DotKernels, testing::ValuesIn(TargetsWith({"neon", "neon_i8mm"})), NameOfTarget);
INSTANTIATE_TEST_SUITE_P(, LargeKernels, testing::ValuesIn(TargetsWith({})), NameOfTarget);

}  // namespace gemcut::cpu
