#include "tools/gemcut-compile/self_test.h"

#include <nlohmann/json.hpp>
#include <numeric>

#include "backends/reference/interpreter.h"
#include "mlir/Parser/Parser.h"
#include "tools/driver/cases/module_text.h"
#include "tools/driver/checkpoint_module.h"
#include "tools/driver/compile_module.h"
#include "tools/driver/run_passes.h"

namespace gemcut {
namespace {

constexpr int64_t kWidth = 64;     // The width of every result, and so the artifact's vocabulary.
constexpr int kRows = 260;         // A GPU has other schedules for more than 256.
constexpr int kDistinctRows = 23;  // Inputs repeat after this many rows, so that they and most results compress well.

struct Case {
  std::string entry, kind;
  bool may_round_to_halves = false;
};

// Two heads, as wide as cooperative matrices need, on one head of the cache.
Term Attention(ModuleText& m) {
  const Term queries = m.Reshape(m.Input(2 * kWidth), 2);
  const Term keys = m.Reshape(m.Input(kWidth), 1);
  const Term values = m.Reshape(m.Input(kWidth), 1);
  return m.SumHeads(m.Attend(queries, keys, values, {1, 2, kWidth, 0, "f16"}));
}

std::vector<Case> AddCases(ModuleText& m) {
  std::vector<Case> cases;
  const auto add = [&](Case described, const Term& result, EntryKind kind = EntryKind::Custom) {
    m.Return(cases.emplace_back(std::move(described)).entry, result, KindAttribute(kind));
    m.Clear();
  };
  Term x = m.Gather(m.Matrix("q6_k", kDistinctRows, 256), 256);
  x = m.Reshape(m.RmsNorm(x, m.Vector(m.Uniform(256))), 4);
  add({"rows", "lookup, norm, RoPE and leaders"},
      m.SumHeads(m.Rope(x, m.Angles(m.Uniform(kWidth / 2, 0.01, 1)), false)), EntryKind::Decode);

  x = m.Input(96);
  add({"floats", "linear of floats"}, m.Unary("gelu_tanh", m.Linear(x, m.Matrix("bf16", kWidth, 96))));

  x = m.InputClearOfTies(256);
  add({"blocks", "linear of blocks", true}, m.Linear(x, m.Matrix("q4_k", kWidth, 256)));

  const auto [choices, shares] = m.Route(m.Input(4), 2);
  x = m.InputClearOfTies(64);
  x = m.Linear(x, m.Stack("q4_0", 4, kWidth, 64), choices);
  add({"experts", "experts", true}, m.SumHeads(m.Binary("mul", x, shares)));

  add({"attention", "attention"}, Attention(m));

  // Attention stays unsplit only in prefill, and only in a layer before the last. A window of 1 gives back the value
  // just stored.
  x = m.Reshape(Attention(m), 1);
  add({"prompt", "attention of a prompt"}, m.Reshape(m.Attend(x, x, x, {1, 1, kWidth, 1, "f32"}), 0),
      EntryKind::Prefill);
  return cases;
}

}  // namespace

absl::StatusOr<KnownResults> CompileSelfTest(const std::vector<cpu::Target>& cpus,
                                             const std::filesystem::path& output) {
  ModuleText m;
  m.RepeatInputsAfter(kDistinctRows);
  const std::vector<Case> cases = AddCases(m);
  const std::unique_ptr<mlir::MLIRContext> context = MakeContext();
  const auto module = mlir::parseSourceString<mlir::ModuleOp>(m.text(), context.get());
  GEMCUT_CHECK(module.get() != nullptr);

  const mlir::OwningOpRef<mlir::ModuleOp> plain = ReferenceGraph(*module);
  reference::Indices rows(kRows);
  std::iota(rows.begin(), rows.end(), 0);
  reference::Indices tokens = rows;
  for (int32_t& token : tokens) token %= kDistinctRows;
  KnownResults known;
  nlohmann::json described;
  for (const auto& [entry, kind, may_round_to_halves] : cases) {
    reference::Interpreter interpreter(*plain, m.weights());
    ASSIGN_OR_RETURN(const std::vector<float> results,
                     interpreter.Run(entry, {tokens, rows, reference::Indices(kRows), rows}));
    llvm::append_range(known.results, results);
    described.push_back({{"entry", entry}, {"kind", kind}, {"may_round_to_halves", may_round_to_halves}});
  }
  known.cases = nlohmann::json({{"tokens", tokens}, {"cases", described}}).dump();

  ArtifactContents contents = SyntheticContents("self-test", m.weights());
  contents.model.vocab_size = kWidth;
  RETURN_IF_ERROR(
      CompileModule(*module, contents, {.targets = cpus, .devices = {"vulkan", "metal", "cpu"}, .output = output}));
  return known;
}

}  // namespace gemcut
