// Questions that passes and backends ask of the dialect's values.
#pragma once

#include <string>
#include <vector>

#include "ir/dialect/names.h"

namespace gemcut::ir {

// An entry point's first arguments, of which only `draft` has the last two. Its caches follow.
enum EntryArgument : unsigned { kTokens, kPositions, kSequences, kWanted, kStates, kRotaryPositions };

// Its first results, before those caches: the logits or embeddings; in a module with `draft`, the states that it takes;
// and where `draft` scores only some tokens, their ids.
enum EntryResult : unsigned { kLogits, kNextStates, kScoredTokens };

// The arguments that are caches.
llvm::ArrayRef<mlir::BlockArgument> CachesOf(mlir::func::FuncOp entry);

inline constexpr int64_t kQ8BlockSize = 32;

// Whether the value is known at compile time.
bool IsWeight(mlir::Type type);
bool IsWeightOp(mlir::Operation* op);

// Whether the type has only the wanted rows, or the op computes only those.
bool IsWanted(mlir::Type type);
bool IsWanted(mlir::Operation* op);

// The type with only the wanted rows.
mlir::RankedTensorType WantedOnly(mlir::Type type);

// Whether its last axis is the keys, whose number is dynamic.
bool HasKeys(mlir::Type type);

int64_t LastAxis(mlir::Type type);

// How many runs of the last axis make a row: the heads of a rank 3 tensor, and otherwise 1.
int64_t HeadCount(mlir::Type type);

// Whether it is rows of q8 or of i8, and whether of i8.
bool IsQuantized(mlir::Type type);
bool IsWhole(mlir::Type type);

bool IsOnGpu(mlir::Operation* op);
void SetOnGpu(mlir::Operation* op, bool on_gpu);

// The value whose memory this one shares, looking through reshapes.
mlir::Value Unreshaped(mlir::Value value);

// The public functions. The private ones are kernels.
std::vector<mlir::func::FuncOp> EntryPoints(mlir::ModuleOp module);

}  // namespace gemcut::ir
