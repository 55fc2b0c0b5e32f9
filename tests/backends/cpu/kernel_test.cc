#include "tests/backends/cpu/kernel_test.h"

#include <bit>
#include <cmath>
#include <deque>
#include <numeric>

#include "ir/values.h"
#include "runtime/engine/stepper.h"
#include "runtime/platform/cpu.h"
#include "tests/backends/support.h"
#include "tools/compile/compile_module.h"

namespace gemcut::cpu {
namespace {

using Floats = std::vector<float>;
using reference::Indices;

constexpr double kTolerance = 1e-5;
constexpr double kTieMargin = 1e-3;  // In steps of int8.

std::string ProbeOf(const std::string& name) { return name + ", before rounding"; }

// The tiles of avx512 on this machine's own instructions, which tests them on any machine.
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

// How to cut a batch into steps.
struct Schedule {
  std::string_view name;
  std::vector<int32_t> chunks;  // The rows that each step takes of every sequence. The last repeats.
  int threads = 1;
  bool skips_rows = false;  // Every third row is not wanted.
  int sequences = INT_MAX;  // The most in a step.
};

// The results by row of `whole`, from fresh caches that give their old pages back as the engine does.
std::map<int32_t, Floats> RunCompiled(const std::shared_ptr<const Artifact>& artifact, const std::string& name,
                                      const reference::Batch& whole, size_t width, const Schedule& schedule) {
  const auto stepper = Must(Stepper::Create(
      artifact, {schedule.threads, std::ranges::max(whole.sequences) + 1, std::ranges::max(whole.positions) + 1}));
  const schema::EntryPoint& entry = *Must(stepper->FindEntry(name));
  std::map<int32_t, std::deque<int32_t>, std::greater<>> waiting;  // By sequence, the last first.
  for (const int32_t row : whole.wanted) waiting[whole.sequences[row]].push_back(row);

  std::map<int32_t, Floats> results;
  for (size_t step = 0; !waiting.empty(); ++step) {
    Batch batch;
    Indices wanted_rows;
    int room = schedule.sequences;
    for (auto& [sequence, rows] : waiting) {
      if (room-- == 0) break;
      for (int32_t left = schedule.chunks[std::min(step, schedule.chunks.size() - 1)]; left > 0 && !rows.empty();
           --left, rows.pop_front()) {
        if (!schedule.skips_rows || rows.front() % 3 != 0) {
          batch.wanted.push_back(batch.tokens.size());
          wanted_rows.push_back(rows.front());
        }
        batch.tokens.push_back(whole.tokens[rows.front()]);
        batch.positions.push_back(whole.positions[rows.front()]);
        batch.sequences.push_back(sequence);
      }
    }
    const float* logits = Must(stepper->Run(entry, batch));
    for (size_t i = 0; i < wanted_rows.size(); ++i)
      results[wanted_rows[i]].assign(logits + i * width, logits + (i + 1) * width);
    std::erase_if(waiting, [](const auto& sequence) { return sequence.second.empty(); });
    for (const auto& [sequence, rows] : waiting) stepper->cache().Trim(sequence, whole.positions[rows.front()], 0);
  }
  return results;
}

double RootMeanSquare(const Floats& values) {
  double sum = 0;
  for (const double value : values) sum += std::isfinite(value) ? value * value : 0;
  return std::sqrt(sum / values.size());
}

// Names the first of the results that `agree` rejects, and counts the rest.
template <typename Agree>
testing::AssertionResult Compare(const std::map<int32_t, Floats>& actual, const Floats& expected, Agree agree) {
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

std::vector<Schedule> OtherSchedules(const CaseOptions& options) {
  if (options.whole_sequences) {
    return {{"one by one", {INT32_MAX}, 1, false, 1}, {"in pairs, on two threads", {INT32_MAX}, 2, false, 2}};
  }
  const std::vector<int32_t> ragged = {1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 17, 31, 33, 65};
  return {
      {"one by one", {1}}, {"in chunks", ragged}, {"in chunks, on two threads, with rows unwanted", ragged, 2, true}};
}

void CheckCase(const std::shared_ptr<const Artifact>& artifact, reference::Interpreter interpreter,
               const std::string& name, const CaseOptions& options) {
  const reference::Batch whole = WholeBatch(UsableTokens(interpreter, name, options), options);
  const Floats expected = Must(interpreter.Run(name, whole));
  const size_t width = expected.size() / whole.wanted.size();
  const double floor = options.floor.value_or(RootMeanSquare(expected));
  ASSERT_GT(RootMeanSquare(expected), 0) << name << " computes nothing";

  const auto at_once = RunCompiled(artifact, name, whole, width, {"at once", {INT32_MAX}});
  const auto close = [&](double a, double b) {
    return a == b || (!options.exact && std::abs(a - b) <= kTolerance * (std::abs(b) + floor));
  };
  EXPECT_TRUE(Compare(at_once, expected, close)) << name;

  Floats bits;
  for (const auto& [row, values] : at_once) bits.insert(bits.end(), values.begin(), values.end());
  const auto same = [](float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); };
  for (const Schedule& schedule : OtherSchedules(options)) {
    EXPECT_TRUE(Compare(RunCompiled(artifact, name, whole, width, schedule), bits, same))
        << name << ", " << schedule.name;
  }
}

}  // namespace

void Kernels::SetUp() {
  target_ = GetParam() == "wide_tiles" ? WideTiles() : Must(FindTarget(GetParam()));
  if (target_.architecture != HostArchitecture() || !std::ranges::all_of(target_.features, HostHasFeature)) {
    GTEST_SKIP() << "this processor cannot run " << GetParam();
  }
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
  const auto artifact = Must(Artifact::Open(folder.path() / "cases.gemcut"));
  for (auto entry : ir::EntryPoints(*compiled)) {
    for (auto dispatch : entry.getOps<ir::DispatchOp>()) {
      kernels_[entry.getName().str()].push_back(dispatch.getKernel().rtrim("_0123456789").str());
    }
  }

  // The reference runs the primitives, with only the pass that changes their results.
  const Module plain = Parse(text);
  RunPass(*plain, "quantize-activations");
  for (const auto& [name, options] : cases_) CheckCase(artifact, {*plain, m.weights()}, name, options);
}

testing::AssertionResult Kernels::Ran(const std::string& name, const std::string& kernel) const {
  if (llvm::is_contained(kernels_.at(name), kernel)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << name << " ran " << testing::PrintToString(kernels_.at(name));
}

INSTANTIATE_TEST_SUITE_P(, Kernels, testing::Values("avx2", "avxvnni", "avx512", "portable", "wide_tiles"),
                         [](const auto& info) { return info.param; });

}  // namespace gemcut::cpu
