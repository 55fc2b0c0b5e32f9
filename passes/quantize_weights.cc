// linear(x, w)  =>  linear(x, encode(w)), for float matrices whose rows are whole blocks.
// The mix gives the token table and the head more bits, as they lose the most from fewer. Other tables stay float, and
// so do routers and adapters.
#include "ir/dialect/attributes.h"
#include "ir/encodings/mixes.h"
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

// The matrices with a row for each token: the embedding table, and those of the last linear.
llvm::SmallVector<mlir::Value> VocabularyMatrices(FuncOp entry) {
  llvm::SmallVector<mlir::Value> matrices;
  for (auto linear : entry.getOps<ir::LinearOp>()) matrices = linear.getWeights();
  for (auto gather : entry.getOps<ir::GatherOp>()) {
    if (ir::GathersTokens(gather)) matrices.push_back(gather.getTable());
  }
  return matrices;
}

bool IsBodyLinear(mlir::Operation* op) {
  return mlir::isa<ir::LinearOp>(op) && !ir::IsRouter(op) && !ir::IsAdapter(op);
}

}  // namespace

mlir::LogicalResult QuantizeWeights(FuncOp entry) {
  const auto requested = entry->getParentOp()->getAttrOfType<mlir::StringAttr>(ir::kQuantizeAttr);
  if (!requested) return mlir::success();
  const Mix* mix = FindMix(requested.getValue());
  if (mix == nullptr) return entry.emitError() << "cannot quantize to " << requested;

  const auto vocabulary = VocabularyMatrices(entry);
  const int64_t layers = CountLayers(entry->getParentOp());
  for (mlir::Operation* op : OpsOf(entry)) {
    const auto type = ir::IsWeightOp(op) ? mlir::dyn_cast<ir::MatrixType>(op->getResult(0).getType()) : nullptr;
    if (!type || type.isPacked() || type.getEncoding().quantized()) continue;
    mlir::Value matrix = op->getResult(0);
    const bool faces_vocabulary = llvm::is_contained(vocabulary, matrix);
    if (!faces_vocabulary && llvm::none_of(matrix.getUsers(), IsBodyLinear)) continue;
    auto load = mlir::dyn_cast<ir::LoadOp>(mlir::isa<ir::TransposeOp>(op) ? op->getOperand(0).getDefiningOp() : op);
    const llvm::StringRef name = load ? load.getWeight() : "";
    const Encoding* encoding =
        mix->EncodingFor({name, faces_vocabulary, ir::LayerOf(op).value_or(0), layers, type.getColumns()});
    if (encoding == nullptr) continue;

    mlir::OpBuilder builder(op->getNextNode());
    const ir::MatrixType encoded = type.withEncoding(encoding->name);
    const mlir::Location location = ir::NamedAfter(op->getLoc(), matrix, {".encoded"});
    auto encode = ir::EncodeOp::create(builder, location, encoded, matrix);
    ir::CopyPlacement(op, encode);
    matrix.replaceUsesWithIf(encode, [](mlir::OpOperand& use) { return !ir::IsWeightOp(use.getOwner()); });
  }
  return mlir::success();
}

}  // namespace gemcut::passes
