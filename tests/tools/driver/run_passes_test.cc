#include "tools/driver/run_passes.h"

#include "tests/support/compiler/support.h"
#include "tools/driver/cases/module_text.h"
#include "tools/driver/graph_reader.h"

namespace gemcut {
namespace {

using testing::Contains;
using testing::HasSubstr;

TEST(RunPasses, ACrashLeavesTheGraphThatThePassWasGiven) {
  ModuleText m;
  m.Return("decode", m.Unary("silu", m.Input(32)));
  const Module module = Parse(m.text());
  const ScratchFolder folder;
  const std::array pipeline = {passes::GraphPass{"crash", "", [](passes::FuncOp entry) -> mlir::LogicalResult {
                                                   entry.setName("half-done");
                                                   std::abort();
                                                 }}};
  const auto keep = [&](const std::string& text) { return folder.Write("reproducer.mlir", text).string(); };
  EXPECT_THAT(ErrorOf(RunPasses(*module, {.pipeline = pipeline, .keep_reproducer = keep})),
              HasSubstr("the pass crash failed (it crashed)"));
  const Module kept = Must(ReadGraph(folder.path() / "reproducer.mlir", *TestContext())).module;
  EXPECT_NE(kept.get().lookupSymbol("decode"), nullptr);
}

std::vector<std::string> ReasonsToDecline(ModuleText& m, const Term& result) {
  m.Return("decode", result);
  std::vector<std::string> reasons;
  const auto note = [&](const Decision& decision) {
    if (!decision.fused) reasons.push_back(Cat(decision.pass, ": ", decision.text));
  };
  EXPECT_OK(RunPasses(*Parse(m.text()), {.on_decision = note}));
  return reasons;
}

TEST(Decisions, ANormWhoseMeanIsReadTwice) {
  ModuleText m;
  const Term x = m.Input(32), mean = m.Mean(m.Binary("mul", x, x));
  const Term norm = m.Binary("mul", x, m.Unary("rsqrt", m.By("shift", mean, 1e-6)));
  EXPECT_THAT(ReasonsToDecline(m, m.Binary("add", norm, mean)),
              Contains("fuse-norms: not a norm, or an intermediate is needed elsewhere"));
}

TEST(Decisions, LinearsOfFloatsAndOfBlocks) {
  ModuleText m;
  const Term x = m.Input(32), floats = m.Linear(x, m.Matrix("f16", 32, 32)),
             blocks = m.Linear(x, m.Matrix("q4_0", 32, 32));
  const std::vector<std::string> reasons = ReasonsToDecline(m, m.Binary("mul", floats, blocks));
  EXPECT_THAT(reasons, Contains("merge-linears: its weights want the input in another form than the first linear's"));
  EXPECT_THAT(reasons, Contains("fuse-epilogues: its other operand is computed after the linear"));
}

TEST(Decisions, NothingIsDeclinedWhereAllFuses) {
  ModuleText m;
  const Term x = m.Input(32);
  EXPECT_THAT(ReasonsToDecline(m, m.Unary("silu", m.Linear(x, m.Matrix("f16", 32, 32)))),
              testing::Not(Contains(HasSubstr("fuse-epilogues"))));
}

}  // namespace
}  // namespace gemcut
