#include "tests/backends/conformance/kernel_test.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "backends/gpu/variants.h"
#include "ir/values.h"
#include "tests/backends/support.h"

namespace gemcut::conformance {
namespace {

using Floats = std::vector<float>;
using reference::Indices;

constexpr double kTolerance = 1e-5;
// Cooperative matrices take quantized factors as f16, which puts each product off by up to 2^-10 of itself.
constexpr double kHalfTolerance = 2 * 0x1p-10;
constexpr double kTieMargin = 1e-3;  // In steps of int8.

std::string ProbeOf(const std::string& name) { return name + ", before rounding"; }

bool MultipliesBlocks(mlir::ModuleOp module, const std::string& entry) {
  return llvm::any_of(module.lookupSymbol<mlir::func::FuncOp>(entry).getOps<ir::LinearOp>(), [](ir::LinearOp linear) {
    return ir::IsQuantized(linear.getInput().getType()) && !ir::IsWhole(linear.getInput().getType());
  });
}

std::string NameOfDevice(const testing::TestParamInfo<std::string>& info) { return info.param; }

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

double RootMeanSquare(const Floats& values) {
  double sum = 0;
  for (const double value : values) sum += std::isfinite(value) ? value * value : 0;
  return std::sqrt(sum / values.size());
}

// As a root mean square.
double ErrorOverAll(const ResultRows& actual, const Floats& expected) {
  double squares = 0, count = 0;
  for (const auto& [row, values] : actual) {
    for (size_t i = 0; i < values.size(); ++i, ++count)
      squares += std::pow(values[i] - expected[row * values.size() + i], 2);
  }
  return std::sqrt(squares / count);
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

int64_t MostRows(const Schedule& schedule, const CaseOptions& options) {
  int64_t rows = 0;
  for (const int32_t length : options.lengths) rows += std::min(length, std::ranges::max(schedule.chunks));
  return rows;
}

// The first wants every row. A GPU has no threads to vary, and has other kernels for a few rows.
std::vector<Schedule> SchedulesFor(const CaseOptions& options, const Device& device) {
  const Schedule at_once = {"at once", {INT32_MAX}};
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
  const auto most = static_cast<int32_t>(gpu::kFewRows / options.lengths.size());
  return {{"a few at a time", {2, 3, 4, 5, most}},
          {.name = "one by one, for a while", .chunks = {1}, .steps = 20},
          at_once,
          {"in chunks, with rows unwanted", ragged, 1, true}};
}

// `results` has those of each schedule. The first is compared with the reference, and the others with the first, but
// for a GPU's steps of many rows.
void CheckCase(const std::string& name, const CaseOptions& options, const Floats& expected, const Device& device,
               const std::string& machine, bool multiplies_blocks, std::span<const ResultRows> results) {
  const double floor = options.floor.value_or(RootMeanSquare(expected));
  ASSERT_GT(RootMeanSquare(expected), 0) << name << " computes nothing";
  Floats bits;
  for (const auto& [row, values] : results[0]) bits.insert(bits.end(), values.begin(), values.end());
  ASSERT_EQ(bits.size(), expected.size()) << name;

  const auto same = [](float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); };
  for (const auto [i, schedule] : llvm::enumerate(SchedulesFor(options, device))) {
    const bool in_tiles = device.is_gpu() && MostRows(schedule, options) > gpu::kFewRows;
    const bool in_halves = in_tiles && (machine == "matrices" || machine == "installed") && multiplies_blocks;
    const auto close = [&](double a, double b) {
      return a == b ||
             (!options.exact && std::abs(a - b) <= (in_halves ? kHalfTolerance : kTolerance) * (std::abs(b) + floor));
    };
    if (in_halves && options.magnifies) {
      EXPECT_LE(ErrorOverAll(results[i], expected), kHalfTolerance * floor) << name << ", " << schedule.name;
      continue;
    }
    EXPECT_TRUE(i == 0 || in_tiles ? Compare(results[i], expected, close) : Compare(results[i], bits, same))
        << name << ", " << schedule.name << ", on " << machine;
  }
}

}  // namespace

void Kernels::SetUp() {
  if (const std::string obstacle = device_.Obstacle(); !obstacle.empty()) GTEST_SKIP() << obstacle;
  if (device_.Machines("").empty()) GTEST_SKIP() << "$TEST_GPUS names no GPU with " << GetParam();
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
  ArtifactContents contents{.weights = m.weights(), .profile = "{}"};
  contents.model.name = contents.model.family = contents.model.fingerprint = "cases";
  ASSERT_OK(CompileModule(*compiled, contents, device_.Options(folder.path() / "cases.gemcut")));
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
    for (const Schedule& schedule : SchedulesFor(options, device_)) {
      jobs.push_back({name,
                      {whole.tokens, whole.positions, whole.sequences, whole.wanted},
                      expected[name].size() / whole.wanted.size(),
                      schedule});
    }
  }
  std::string absent;
  for (const std::string& machine : device_.Machines(gpu)) {
    const std::optional<std::vector<ResultRows>> results = device_.Run(machine, folder.path() / "cases.gemcut", jobs);
    if (!results) {
      absent += Cat(" ", machine);
      continue;
    }
    std::span<const ResultRows> unchecked = *results;
    for (const auto& [name, options] : cases_) {
      CheckCase(name, options, expected[name], device_, machine, MultipliesBlocks(*plain, name), unchecked);
      unchecked = unchecked.subspan(SchedulesFor(options, device_).size());
    }
  }
  if (!absent.empty()) GTEST_SKIP() << "these GPUs are not installed:" << absent << "; see docs/development.md";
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
