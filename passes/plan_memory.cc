// Gives each result of a dispatch a numbered buffer, and reuses a buffer once its last reader has run. The values that
// share a buffer have one size class, so its size is one formula in the rows and keys of a step.
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

constexpr int64_t kInPlace = -1;

// The last op that reads the value's memory, through any reshapes, or its definition if none does.
mlir::Operation* LastReader(mlir::Value value) {
  mlir::Operation* last = value.getDefiningOp();
  for (mlir::Operation* user : value.getUsers()) {
    mlir::Operation* reader = mlir::isa<ir::ReshapeOp>(user) ? LastReader(user->getResult(0)) : user;
    if (last == nullptr || last->isBeforeInBlock(reader)) last = reader;
  }
  return last;
}

// Types of the same size class take the same number of bytes.
mlir::Type SizeClass(mlir::Type type) {
  const auto tensor = mlir::cast<mlir::RankedTensorType>(type);
  if (tensor.getRank() < 3 || ir::HasKeys(type)) return type;
  return tensor.clone({mlir::ShapedType::kDynamic, ir::HeadCount(type) * ir::LastAxis(type)});
}

// A cache is written in place, so its older version is gone afterwards.
mlir::LogicalResult CheckCacheWrites(ir::DispatchOp dispatch) {
  if (llvm::none_of(dispatch.getResultTypes(), llvm::IsaPred<ir::CacheType>)) return mlir::success();
  for (const mlir::Value input : dispatch.getInputs()) {
    if (mlir::isa<ir::CacheType>(input.getType()) && LastReader(input) != dispatch) {
      return dispatch.emitOpError("overwrites a cache that is read later");
    }
  }
  return mlir::success();
}

}  // namespace

mlir::LogicalResult PlanMemory(FuncOp entry) {
  struct Buffer {
    mlir::Type size_class;
    mlir::Operation* last_reader;
  };
  std::vector<Buffer> buffers;
  for (auto dispatch : entry.getOps<ir::DispatchOp>()) {
    if (mlir::failed(CheckCacheWrites(dispatch))) return mlir::failure();
    llvm::SmallVector<int64_t> chosen;
    for (const mlir::Value result : dispatch.getResults()) {
      if (mlir::isa<ir::CacheType>(result.getType())) {
        chosen.push_back(kInPlace);
        continue;
      }
      const mlir::Type size_class = SizeClass(result.getType());
      const auto free = llvm::find_if(buffers, [&](const Buffer& buffer) {
        return buffer.size_class == size_class && buffer.last_reader->isBeforeInBlock(dispatch);
      });
      chosen.push_back(free - buffers.begin());
      (free == buffers.end() ? buffers.emplace_back() : *free) = {size_class, LastReader(result)};
    }
    dispatch.setBuffers(chosen);
  }
  return mlir::success();
}

}  // namespace gemcut::passes
