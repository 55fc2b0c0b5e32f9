// Marks the ops that the GPU runs. That is all of them, unless the module's gemcut.gpu offloads only some layers. The
// CPU then keeps the later layers and the head, the experts of some offloaded layers, and the tables that the GPU would
// hold only for lookups.
//
// An op's layer is its gemcut.layer. An op without one goes with the last layer before it, or with the first of all.
#include "ir/dialect/attributes.h"
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

void PlaceLayers(FuncOp entry, int64_t layers, int64_t expert_layers) {
  const int64_t all_layers = CountLayers(entry->getParentOp());
  const bool is_draft = ir::KindOf(entry) == EntryKind::Draft;  // It goes with the last layer.
  int64_t layer = is_draft ? all_layers - 1 : 0;
  const MultipliedMatrices multiplied(entry->getParentOp());
  bool among_experts = false;
  for (mlir::Operation* op : OpsOf(entry)) {
    if (ir::IsWeightOp(op)) continue;
    if (!is_draft) layer = std::max(layer, ir::LayerOf(op).value_or(0));
    if (auto linear = mlir::dyn_cast<ir::LinearOp>(op); linear && linear.getChoices() && !ir::IsAdapter(op))
      among_experts = !is_draft;
    bool on_gpu = layer < (among_experts ? std::min(layers, expert_layers) : layers);
    if (auto gather = mlir::dyn_cast<ir::GatherOp>(op); gather && gather.hasOneIdPerRow()) {
      on_gpu = layers >= all_layers && multiplied.Contains(gather.getTable());
    }
    ir::SetOnGpu(op, on_gpu);
    if (mlir::isa<ir::SumHeadsOp>(op)) among_experts = false;
  }
}

// Whether every op that writes or reads this cache, or a later version of it, is on that device.
bool StaysOn(mlir::Value cache, bool on_gpu) {
  return llvm::all_of(cache.getUsers(), [&](mlir::Operation* user) {
    if (mlir::isa<mlir::func::ReturnOp>(user)) return true;
    return ir::IsOnGpu(user) == on_gpu && (!mlir::isa<ir::CacheWriteOp>(user) || StaysOn(user->getResult(0), on_gpu));
  });
}

}  // namespace

mlir::LogicalResult PlaceOps(FuncOp entry) {
  const auto offload = entry->getParentOp()->getAttrOfType<mlir::DictionaryAttr>(ir::kGpuAttr);
  if (!offload) return mlir::success();
  if (offload.empty()) {
    for (mlir::Operation* op : OpsOf(entry)) ir::SetOnGpu(op, !ir::IsWeightOp(op));
    return mlir::success();
  }
  const auto layers = offload.getAs<mlir::IntegerAttr>(ir::kGpuLayersKey);
  const auto expert_layers = offload.getAs<mlir::IntegerAttr>(ir::kGpuExpertLayersKey);
  if (!layers || !expert_layers) return entry.emitError("gemcut.gpu needs both `layers` and `expert_layers`");
  if (CountLayers(entry->getParentOp()) == 0) {
    return entry.emitError("offloading needs gemcut.layer on the ops of each layer, but no op has it");
  }
  PlaceLayers(entry, layers.getInt(), expert_layers.getInt());
  for (const mlir::Value cache : ir::CachesOf(entry)) {
    if (!StaysOn(cache, true) && !StaysOn(cache, false)) return entry.emitError("a cache is used on both devices");
  }
  return mlir::success();
}

}  // namespace gemcut::passes
