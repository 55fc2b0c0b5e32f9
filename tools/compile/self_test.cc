#include "tools/compile/self_test.h"

#include <nlohmann/json.hpp>
#include <numeric>

#include "backends/reference/interpreter.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "passes/passes.h"
#include "tools/compile/cases/module_text.h"
#include "tools/compile/compile_module.h"

namespace gemcut {
namespace {

constexpr int64_t kWidth = 64;  // Of every result, which is the artifact's vocabulary.
constexpr int kRows = 134;      // Past two pages of keys, so that some tile sees one whole.

struct Case {
  std::string entry, kind;
  double tolerance = 1e-4;
};

Term Attention(ModuleText& m, const ModuleText::Attention& shape) {
  const Term queries = m.Reshape(m.Input(kWidth), shape.group);
  const Term keys = m.Reshape(m.Input(shape.head_size), 1);
  const Term values = m.Reshape(m.Input(shape.head_size), 1);
  return m.Reshape(m.Attend(queries, keys, values, shape), 0);
}

std::vector<Case> AddCases(ModuleText& m) {
  constexpr double kThroughHalves = 1e-2;
  std::vector<Case> cases;
  const auto add = [&](Case described, const Term& result) {
    m.Return(cases.emplace_back(std::move(described)).entry, result);
    m.Clear();
  };
  Term x = m.Gather(m.Matrix("q6_k", ModuleText::kTokens, 256), 256);
  x = m.Reshape(m.RmsNorm(x, m.Vector(m.Uniform(256))), 4);
  add({"decode", "lookup, norm, RoPE and leaders"},
      m.SumHeads(m.Rope(x, m.Angles(m.Uniform(kWidth / 2, 0.01, 1)), false)));

  x = m.Input(96);
  add({"floats", "linear of floats"}, m.Unary("gelu_tanh", m.Linear(x, m.Matrix("bf16", kWidth, 96))));

  x = m.InputClearOfTies(256);
  add({"blocks", "linear of blocks", kThroughHalves}, m.Linear(x, m.Matrix("q4_k", kWidth, 256)));

  const auto [choices, shares] = m.Route(m.Input(4), 2);
  x = m.InputClearOfTies(64);
  x = m.Linear(x, m.Stack("q4_0", 4, kWidth, 64), choices);
  add({"experts", "experts", kThroughHalves}, m.SumHeads(m.Binary("mul", x, shares)));

  add({"attention", "attention"}, Attention(m, {1, 2, kWidth / 2, 0, "f16"}));
  return cases;
}

}  // namespace

absl::Status CompileSelfTest(const std::vector<std::string>& devices, const std::filesystem::path& output) {
  ModuleText m;
  const std::vector<Case> cases = AddCases(m);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<ir::GemcutDialect, mlir::func::FuncDialect>();
  const auto module = mlir::parseSourceString<mlir::ModuleOp>(m.text(), &context);
  GEMCUT_CHECK(module.get() != nullptr);

  // The reference runs the primitives, with only the pass that changes their results.
  const mlir::OwningOpRef<mlir::ModuleOp> plain = module.get().clone();
  mlir::PassManager manager(&context);
  manager.addPass(std::ranges::find(passes::Pipeline(), "quantize-activations", &passes::GraphPass::name)->Create());
  GEMCUT_CHECK(mlir::succeeded(manager.run(*plain)));
  reference::Indices rows(kRows);
  std::iota(rows.begin(), rows.end(), 0);
  nlohmann::json known;
  for (const auto& [entry, kind, tolerance] : cases) {
    reference::Interpreter interpreter(*plain, m.weights());
    ASSIGN_OR_RETURN(const std::vector<float> results,
                     interpreter.Run(entry, {rows, rows, reference::Indices(kRows), rows}));
    known.push_back({{"entry", entry}, {"kind", kind}, {"tolerance", tolerance}, {"results", results}});
  }
  RETURN_IF_ERROR(WriteFile(Cat(output, ".json"), AsBytes(known.dump())));

  ArtifactContents contents{.weights = m.weights(), .profile = "{}"};
  contents.model.name = contents.model.family = contents.model.fingerprint = "self-test";
  contents.model.vocab_size = kWidth;
  ASSIGN_OR_RETURN(const std::vector<cpu::Target> targets, cpu::FindTargets("native"));
  return CompileModule(*module, contents, {.targets = targets, .devices = devices, .output = output});
}

}  // namespace gemcut
