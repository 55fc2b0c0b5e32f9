// Questions that passes and backends ask of the dialect's values.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/dialect/entry_points.h"
#include "ir/dialect/names.h"

namespace gemcut::ir {

inline constexpr int64_t kQ8BlockSize = 32;

// Whether the value is known at compile time.
bool IsWeight(mlir::Type type);
bool IsWeightOp(mlir::Operation* op);

// Whether the type has only the wanted rows, or the op computes only those.
bool IsWanted(mlir::Type type);
bool IsWanted(mlir::Operation* op);

// The type with only the wanted rows.
mlir::RankedTensorType WantedOnly(mlir::Type type);

// Whether the type is attention scores, whose last axis is the keys and has a dynamic size.
bool HasKeys(mlir::Type type);

int64_t LastAxis(mlir::Type type);

// The heads of a rank 3 tensor, and otherwise 1.
int64_t HeadCount(mlir::Type type);

// The product of all axes but the first.
int64_t RowElements(mlir::Type type);

// IsQuantized accepts rows of q8, q8_row or i8.
bool IsQuantized(mlir::Type type);
bool IsQ8Row(mlir::Type type);
bool IsI8(mlir::Type type);

// Whether the op is a hadamard that only `quantize` reads. A GPU does the two together.
bool IsRotationToQuantize(mlir::Operation* op);

// The readers of a matrix that quantizing treats apart. A router's small errors would choose other experts.
bool IsRouter(mlir::Operation* op);

// Whether it is one of a LoRA adapter's two linears, which choose among slots as others do among experts.
bool IsAdapter(mlir::Operation* op);
bool GathersTokens(GatherOp gather);

bool IsOnGpu(mlir::Operation* op);
void SetOnGpu(mlir::Operation* op, bool on_gpu);

// The model's layer that the op belongs to, from its `gemcut.layer`.
std::optional<int64_t> LayerOf(mlir::Operation* op);
void SetLayer(mlir::Operation* op, std::optional<int64_t> layer);

// Gives `to` the layer and the device of `from`. Every pass does this for the ops that it makes.
void CopyPlacement(mlir::Operation* from, mlir::Operation* to);

// The function that a dispatch runs. It is null only in a module that does not verify.
mlir::func::FuncOp KernelOf(DispatchOp dispatch);

// The type of the weight as the checkpoint stores it, which is a matrix even if it is loaded as a vector.
MatrixType StoredTypeOf(LoadOp load);

// The cache as it was before any cache_write in its block.
mlir::Value CacheBeforeWrites(mlir::Value cache);

// The value whose memory this one shares, looking through reshapes.
mlir::Value Unreshaped(mlir::Value value);

}  // namespace gemcut::ir
