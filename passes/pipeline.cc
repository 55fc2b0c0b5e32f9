#include <array>

#include "ir/dialect/attributes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

constexpr auto kPipeline = std::to_array<GraphPass>({
    // First: the fusions compare inputs by identity.
    {"remove-duplicates", "Computes equal values once", RemoveDuplicates},
    {"quantize-weights", "Rounds float matrices to the module's gemcut.quantize", QuantizeWeights},
    {"fuse-norms", "Recognises RMS and layer norms", FuseNorms, "norms"},
    {"fuse-attention", "Recognises attention, to run it without storing scores", FuseAttention, "attention"},
    // Before merging: the last layer needs K and V for every row, but Q only for the wanted ones.
    {"prune-rows", "Removes work that no wanted row needs", PruneRows},
    // Before any pass that groups ops or lays out their data, which depends on the device.
    {"place-ops", "Marks the ops that the GPU runs", PlaceOps, {}, /*needs_gpu=*/true},
    // After pruning, which shows where even a prompt has few rows.
    {"split-keys", "Shares each row's keys among threads", SplitKeys},
    {"merge-linears", "Joins linears that read one input", MergeLinears, "linears"},
    {"quantize-activations", "Rounds the inputs of quantized linears to int8", QuantizeActivations},
    {"choose-layouts", "Packs matrices into panels, lines or planes", ChooseLayouts},
    // Before prologues, which would take the same ops and send their inputs through memory.
    {"fuse-epilogues", "Finishes a linear's outputs inside its kernel", FuseEpilogues, "epilogues"},
    {"fuse-prologues", "Joins the row-by-row ops that prepare a linear or an attention", FusePrologues, "prologues"},
    {"join-prologues", "Lets a GPU's linear prepare its own input", JoinPrologues, "prologues", /*needs_gpu=*/true},
    {"form-dispatches", "Outlines kernels, equal ones once", FormDispatches},
    // Last: lifetimes are final only once dispatches are.
    {"plan-memory", "Gives each result a buffer, reusing dead ones", PlanMemory},
});

class EntryPointPass : public mlir::PassWrapper<EntryPointPass, mlir::OperationPass<mlir::ModuleOp>> {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EntryPointPass)

  explicit EntryPointPass(const GraphPass& pass) : pass_(pass), flag_("gemcut-" + std::string(pass.name)) {}

  llvm::StringRef getName() const override { return pass_.name; }
  llvm::StringRef getArgument() const override { return flag_; }
  llvm::StringRef getDescription() const override { return pass_.summary; }
  void getDependentDialects(mlir::DialectRegistry& registry) const override { registry.insert<ir::GemcutDialect>(); }

 protected:
  void runOnOperation() override {
    for (const FuncOp entry : ir::EntryPoints(getOperation())) {
      if (entry->getRegion(0).empty()) continue;
      if (!Allows(entry, pass_.fusion)) {
        Note(entry, /*fused=*/false, "the profile turns off fuse_" + std::string(pass_.fusion));
      } else if (mlir::failed(pass_.run(entry))) {
        return signalPassFailure();
      }
    }
    if (!getOperation()->hasAttr(ir::kStageAttr)) return;
    getOperation()->setAttr(ir::kStageAttr, mlir::StringAttr::get(&getContext(), pass_.name));
  }

 private:
  GraphPass pass_;
  std::string flag_;
};

}  // namespace

bool Allows(FuncOp entry, std::string_view fusion) {
  const auto allowed = entry->getAttrOfType<mlir::ArrayAttr>(ir::kFusionsAttr);
  return fusion.empty() || !allowed || llvm::is_contained(allowed, mlir::StringAttr::get(entry.getContext(), fusion));
}

std::unique_ptr<mlir::Pass> GraphPass::Create() const { return std::make_unique<EntryPointPass>(*this); }

std::span<const GraphPass> Pipeline() { return kPipeline; }

void RegisterPasses() {
  for (const GraphPass& pass : kPipeline) mlir::registerPass([&pass] { return pass.Create(); });
  mlir::PassPipelineRegistration<>("gemcut-pipeline", "Every graph pass, in order", [](mlir::OpPassManager& manager) {
    for (const GraphPass& pass : kPipeline) manager.addPass(pass.Create());
  });
}

}  // namespace gemcut::passes
