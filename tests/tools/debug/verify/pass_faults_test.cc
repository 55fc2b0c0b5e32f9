// Each test compiles with one pass spoiled, and `verify` must find that pass among the others.
#include "ir/dialect/values.h"
#include "tests/support/testing.h"
#include "tools/debug/verify/verify.h"
#include "tools/driver/compile_checkpoint.h"

namespace gemcut {
namespace {

using passes::FuncOp;

template <typename Op>
Op Computing(FuncOp entry, const std::string& name) {
  Op found;
  entry.walk([&](Op op) {
    if (llvm::is_contained(ir::ResultNames(op), name)) found = op;
  });
  if (!found) throw std::runtime_error("there is no such op for " + name);
  return found;
}

nlohmann::json FaultWith(const std::string& model, std::string_view pass, void (*spoil)(FuncOp entry)) {
  static mlir::LogicalResult (*right)(FuncOp);
  static void (*wrong)(FuncOp);
  std::vector<passes::GraphPass> pipeline(passes::Pipeline().begin(), passes::Pipeline().end());
  wrong = spoil;
  right = std::exchange(std::ranges::find(pipeline, pass, &passes::GraphPass::name)->run, [](FuncOp entry) {
    const mlir::LogicalResult result = right(entry);
    wrong(entry);
    return result;
  });
  const ScratchFolder folder;
  const CompileRequest request = {
      .checkpoint = Fixture("models") / model, .output = folder.path() / "spoiled.gemcut", .pipeline = pipeline};
  EXPECT_OK(CompileCheckpoint(request, {}));
  const verify::Request run = {.artifact = request.output,
                               .checkpoint = request.checkpoint,
                               .prompt = {2, 17, 5, 80, 33},
                               .decoded = 2,
                               .threads = 1};
  nlohmann::json fault = Must(Verify(run, {.pipeline = pipeline}))["fault"];
  EXPECT_EQ(fault["kind"], "pass");
  EXPECT_EQ(fault["pass"], pass);
  return fault;
}

TEST(PassFaults, AFusionThatDropsAGain) {
  nlohmann::json fault = FaultWith("gemma3", "fuse-norms", [](FuncOp entry) {
    Computing<ir::RmsNormOp>(entry, "layer2.k_norm").getGainMutable().clear();
  });
  EXPECT_EQ(fault["value"], "layer2.k_norm");
  EXPECT_EQ(fault["op"], "rms_norm");
  EXPECT_EQ(fault["layer"], 2);
}

TEST(PassFaults, ACapThatIsLostInDecodeAlone) {
  nlohmann::json fault = FaultWith("gemma2", "fuse-attention", [](FuncOp entry) {
    if (entry.getName() == "decode") Computing<ir::AttentionOp>(entry, "layer1.attn.attention_values").removeCapAttr();
  });
  EXPECT_EQ(fault["op"], "attention");
  EXPECT_EQ(fault["layer"], 1);
  EXPECT_EQ(fault["entry"], "decode");
  EXPECT_GE(fault["position"], 5);
}

TEST(PassFaults, TwoRotaryTablesTakenForOne) {
  nlohmann::json fault = FaultWith("gemma3", "remove-duplicates", [](FuncOp entry) {
    const auto tables = llvm::to_vector(entry.getOps<ir::RopeAnglesOp>());
    tables.back()->replaceAllUsesWith(tables.front());
    tables.back()->erase();
  });
  EXPECT_EQ(fault["op"], "rope");
}

TEST(PassFaults, AMergeThatSwapsKeysAndValues) {
  nlohmann::json fault = FaultWith("llama", "merge-linears", [](FuncOp entry) {
    auto linear = Computing<ir::LinearOp>(entry, "layer0.k");
    const mlir::Value keys = linear.getWeights()[1], values = linear.getWeights()[2];
    linear->setOperand(2, values);
    linear->setOperand(3, keys);
  });
  EXPECT_EQ(fault["value"], "layer0.k");
}

TEST(PassFaults, AnEpilogueWithTheWrongActivation) {
  nlohmann::json fault = FaultWith("gemma", "fuse-epilogues", [](FuncOp entry) {
    auto gelu = Computing<ir::GeluTanhOp>(entry, "layer1.gate.gelu_tanh");
    mlir::IRRewriter rewriter(gelu);
    rewriter.replaceOpWithNewOp<ir::SiluOp>(gelu, gelu.getType(), gelu.getInput());
  });
  EXPECT_EQ(fault["op"], "silu");
  EXPECT_EQ(fault["layer"], 1);
}

TEST(PassFaults, ABufferThatIsReusedTooSoon) {
  nlohmann::json fault = FaultWith("llama", "plan-memory", [](FuncOp entry) {
    auto dispatch = Computing<ir::DispatchOp>(entry, "layer0.k");
    llvm::SmallVector<int64_t> buffers(*dispatch.getBuffers());
    buffers[1] = buffers[2];
    dispatch.setBuffers(buffers);
  });
  EXPECT_THAT(fault["cause"].get<std::string>(), testing::HasSubstr("whose buffer holds another"));
}

}  // namespace
}  // namespace gemcut
