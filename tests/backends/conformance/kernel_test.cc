#include "tests/backends/conformance/kernel_test.h"

#include <cmath>
#include <numeric>

#include "ir/dialect/values.h"
#include "runtime/artifact/step_constants.h"
#include "tests/backends/conformance/jobs/rounds.h"
#include "tests/backends/conformance/saved_cases.h"
#include "tests/support/compiler/support.h"
#include "tools/driver/run_passes.h"

namespace gemcut::conformance {
namespace {

using Floats = std::vector<float>;
using reference::Indices;

constexpr double kTieMargin = 1e-3;  // In steps of int8.

std::string ProbeOf(const std::string& name) { return name + ", before rounding"; }

bool MultipliesBlocks(mlir::ModuleOp module, const std::string& entry) {
  return llvm::any_of(module.lookupSymbol<mlir::func::FuncOp>(entry).getOps<ir::LinearOp>(), [](ir::LinearOp linear) {
    return ir::IsQuantized(linear.getInput().getType()) && !ir::IsI8(linear.getInput().getType());
  });
}

std::string NameOfDevice(const testing::TestParamInfo<std::string>& info) { return info.param; }

// Every row of every sequence, all wanted, taking `tokens` in a scrambled order.
Batch WholeBatch(const Indices& tokens, const CaseOptions& options) {
  Batch batch;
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

bool IsClearOfTies(std::span<const float> row, size_t block_size) {
  for (size_t first = 0; first < row.size(); first += block_size) {
    const auto block = row.subspan(first, block_size);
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
  std::erase_if(tokens, [&](int32_t token) {
    const auto row = std::span(rows).subspan(token * width, width);
    return !IsClearOfTies(row, ir::kQ8BlockSize) || (options.has_one_scale && !IsClearOfTies(row, width));
  });
  if (tokens.size() < ModuleText::kTokens / 3) throw std::runtime_error(name + " has too few rows clear of ties");
  return tokens;
}

double RootMeanSquare(const Floats& values) {
  double sum = 0;
  for (const double value : values) sum += std::isfinite(value) ? value * value : 0;
  return std::sqrt(sum / values.size());
}

int64_t MostRows(const Job& job, const CaseOptions& options) {
  int64_t rows = 0;
  for (const int32_t length : options.lengths) rows += std::min(length, std::ranges::max(job.chunks));
  return rows;
}

// The first wants every row. A GPU has no threads to vary, and has other kernels for a few rows.
std::vector<Job> JobsFor(const CaseOptions& options, const Device& device) {
  const Job at_once = {"at once", {INT32_MAX}};
  if (options.whole_sequences) {
    return {at_once, {"one by one", {INT32_MAX}, 1, false, 1}, {"in pairs, on two threads", {INT32_MAX}, 2, false, 2}};
  }
  const std::vector<int32_t> ragged = {1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 17, 31, 33, 65};
  if (!device.is_gpu()) {
    return {at_once,
            {"one by one", {1}},
            {"in chunks", ragged},
            {"in chunks, on two threads, with rows unwanted", ragged, 2, true}};
  }
  // Each step is slow on a GPU that software plays.
  const auto most = static_cast<int32_t>(kFewRows / options.lengths.size());
  return {{"a few at a time", {2, 3, 4, 5, most}},
          {.name = "one by one, for a while", .chunks = {1}, .steps = 20},
          at_once,
          {"in chunks, with rows unwanted", ragged, 1, true}};
}

Case CaseOf(const std::string& name, const CaseOptions& options, mlir::ModuleOp plain, const WeightSource& weights,
            const Device& device) {
  reference::Interpreter interpreter(plain, weights);
  Batch whole = WholeBatch(UsableTokens(interpreter, name, options), options);
  whole.inputs.insert(options.floats.begin(), options.floats.end());
  Case known = {
      .entry = name, .whole = whole, .expected = Must(interpreter.Run(name, whole)), .jobs = JobsFor(options, device)};
  const double magnitude = RootMeanSquare(known.expected);
  EXPECT_GT(magnitude, 0) << name << " computes nothing";
  known.bounds = {.floor = options.floor.value_or(magnitude),
                  .exact = options.exact,
                  .may_round_to_halves = MultipliesBlocks(plain, name),
                  .magnifies = options.magnifies};
  for (Job& job : known.jobs) job.batch_invariant = !device.is_gpu() || MostRows(job, options) <= kFewRows;
  return known;
}

}  // namespace

void Kernels::SetUp() {
  if (const std::string obstacle = device_.Obstacle(); !obstacle.empty()) GTEST_SKIP() << obstacle;
  if (device_.Machines("").empty()) GTEST_SKIP() << "$TEST_GPUS names no GPU with " << GetParam();
  if (IsSavingCases()) ShrinkInputs(m);
}

void Kernels::Add(const std::string& name, const Term& result, const CaseOptions& options) {
  m.Return(name, result, options.attributes);
  if (options.rounded) m.Return(ProbeOf(name), *options.rounded, options.attributes);
  cases_.emplace_back(name, options);
}

void Kernels::CheckAll(const std::string& gpu) {
  const std::string text = m.text();
  const Module compiled = Parse(text);
  for (const auto& [name, options] : cases_) {
    if (options.rounded) compiled.get().lookupSymbol(ProbeOf(name))->erase();
  }
  const ScratchFolder folder;
  const ArtifactContents contents = SyntheticContents("cases", m.weights());
  ASSERT_OK(CompileModule(*compiled, contents, device_.Options(folder.path() / "cases.gemcut")));
  for (auto entry : ir::EntryPoints(*compiled)) {
    for (auto dispatch : entry.getOps<ir::DispatchOp>()) {
      kernels_[entry.getName().str()].push_back(dispatch.getKernel().rtrim("_0123456789").str());
    }
  }

  const Module plain = ReferenceGraph(*Parse(text));
  std::vector<Case> cases;
  size_t jobs = 0;
  for (const auto& [name, options] : cases_)
    jobs += cases.emplace_back(CaseOf(name, options, *plain, m.weights(), device_)).jobs.size();
  if (IsSavingCases()) return SaveCases(folder.path() / "cases.gemcut", std::move(cases));

  std::string absent;
  for (const std::string& machine : device_.Machines(gpu)) {
    const auto report = device_.Check(machine, folder.path() / "cases.gemcut", cases);
    if (!report) {
      absent += Cat(" ", machine);
      continue;
    }
    EXPECT_GE(report->size(), jobs) << "on " << machine;
    for (const std::string& line : *report) {
      if (!line.ends_with(kPassed)) ADD_FAILURE() << "on " << machine << ", " << line;
    }
  }
  if (!absent.empty()) GTEST_SKIP() << "these GPUs are not installed:" << absent << "; see docs/test-platforms.md";
}

testing::AssertionResult Kernels::Ran(const std::string& name, const std::string& kernel,
                                      const std::string& on_gpu) const {
  if (llvm::is_contained(kernels_.at(name), is_gpu() && !on_gpu.empty() ? on_gpu : kernel))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << name << " ran " << testing::PrintToString(kernels_.at(name));
}

INSTANTIATE_TEST_SUITE_P(, Kernels, testing::ValuesIn(Device::NamesWith({"vulkan", "metal", "neon"})), NameOfDevice);
INSTANTIATE_TEST_SUITE_P(, DotKernels, testing::ValuesIn(Device::NamesWith({"vulkan", "metal", "neon", "neon_i8mm"})),
                         NameOfDevice);
INSTANTIATE_TEST_SUITE_P(, LargeKernels, testing::ValuesIn(Device::NamesWith({"vulkan", "metal"})), NameOfDevice);
INSTANTIATE_TEST_SUITE_P(, CpuKernels, testing::ValuesIn(Device::NamesWith({})), NameOfDevice);

}  // namespace gemcut::conformance
