// The conversions to SPIR-V that MLIR lacks, or does worse for drivers. They take precedence over its own.
#pragma once

#include "mlir/Transforms/DialectConversion.h"

namespace gemcut::gpu {

void AddSignedSums(mlir::TypeConverter& types);
void PopulateOwnPatterns(const mlir::TypeConverter& types, mlir::RewritePatternSet& patterns);

}  // namespace gemcut::gpu
